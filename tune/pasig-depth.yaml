# The number of layers in PaSIG, which its paper fixes at two.
data: [data/mr, data/ohsumed]
settings:
  preset: paper
space:
  gnn.depth: [1, 2, 3, 4]
seeds: [0, 1, 2]
study: true
