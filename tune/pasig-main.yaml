# PaSIG, Table 1: the whole graph and the sampled one.
data: [data/mr, data/ohsumed, data/r8, data/r52, data/20ng]
settings:
  preset: paper
  encoder.seed: null  # Each seed fine-tunes its own encoder, so the spread covers that too.
space:
  model: [pasig, pasig-s]
seeds: [0, 1, 2, 3, 4]
study: true
