# The window of a small IIGAT, on two corpora of short texts. docs/sweeps.md has the results.
data: [data/mr, data/sst2]
settings: {model: iigat, preset: fast, iigat.epochs: 3, iigat.hidden: 64}
space:
  iigat.window: [2, 5, 9]
seeds: [0, 1]
study: true
