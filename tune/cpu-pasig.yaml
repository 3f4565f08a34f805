# Sampling sizes and depth with the default settings, small enough for a CPU. docs/sweeps.md has the results.
data: [data/mr, data/ohsumed]
space:
  - {model: pasig-s, gnn.k1: [1, 5, 20], gnn.k2: [1, 5, 20]}
  - {model: pasig, gnn.depth: [1, 2, 3]}
seeds: [0, 1]
study: true
