# IIGAT, Figure 3: the number of layers.
data: [data/mr, data/ohsumed]
settings:
  model: iigat
  preset: paper
  words.vectors: data/glove.6B.300d.txt
space:
  iigat.depth: [1, 2, 3, 4, 5, 6, 7, 8]
seeds: [0, 1, 2]
study: true
