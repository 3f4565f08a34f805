# IIGAT, Table 4: what an edge carries.
data: [data/mr, data/r8, data/r52, data/ohsumed]
settings:
  model: iigat
  preset: paper
  words.vectors: data/glove.6B.300d.txt
space:
  iigat.edges: [binary, ppmi, trained-ppmi, vectors]
seeds: [0, 1, 2]
study: true
