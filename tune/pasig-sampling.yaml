# PaSIG, Figure 5: the neighbours sampled for a text (k1) and for a word (k2).
data: [data/mr, data/ohsumed, data/r52, data/20ng]
settings:
  preset: paper
  model: pasig-s
space:
  gnn.k1: [1, 3, 5, 10, 20]
  gnn.k2: [1, 3, 5, 10, 20]
seeds: [0, 1, 2]
study: true
