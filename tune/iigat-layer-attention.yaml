# IIGAT, Table 3: with and without the attention over layers, at three depths.
data: [data/mr, data/r8, data/r52, data/ohsumed]
settings:
  model: iigat
  preset: paper
  words.vectors: data/glove.6B.300d.txt
space:
  iigat.depth: [2, 4, 6]
  iigat.layer_attention: [outputs, none]
seeds: [0, 1, 2]
study: true
