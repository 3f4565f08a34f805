# Sampling sizes, depth and window, on two small data sets cut from SciPy's docstrings.
data:
  solvers: demo:integrate,interpolate,linalg
  arrays: demo:ndimage,sparse,spatial
settings:
  preset: fast
space:
  - {model: pasig-s, gnn.k1: [2, 10], gnn.k2: [2, 10]}
  - {model: pasig, gnn.depth: [1, 2, 3]}
  - {model: iigat, iigat.window: [2, 5]}
seeds: [0, 1]
