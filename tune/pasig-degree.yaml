# PaSIG, Table 2: normalising by in-degree or out-degree.
data: [data/mr, data/ohsumed, data/r8, data/r52, data/20ng]
settings:
  preset: paper
space:
  gnn.layer: [gfus, gcn, gin]
  graph.degree: [in, out]
seeds: [0, 1, 2, 3, 4]
study: true
