# IIGAT, Table 2.
data: [data/mr, data/r8, data/r52, data/ohsumed]
settings:
  model: iigat
  preset: paper
  words.vectors: data/glove.6B.300d.txt
space: {}
seeds: [0, 1, 2, 3, 4]
study: true
