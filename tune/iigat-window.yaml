# IIGAT, Figure 4: the sliding window's length.
data: [data/mr, data/ohsumed]
settings:
  model: iigat
  preset: paper
  words.vectors: data/glove.6B.300d.txt
space:
  iigat.window: [2, 3, 5, 7, 9]
seeds: [0, 1, 2]
study: true
