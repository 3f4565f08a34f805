# PaSIG, Figure 3: four kinds of layer, on the whole graph and the sampled one.
data: [data/mr, data/ohsumed, data/r8, data/r52, data/20ng]
settings:
  preset: paper
space:
  model: [pasig, pasig-s]
  gnn.layer: [gfus, gcn, gin, sage]
seeds: [0, 1, 2, 3, 4]
study: true
