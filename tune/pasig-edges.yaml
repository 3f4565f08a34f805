# PaSIG, Tables 7 and 9: adding word-word edges, or text-text edges.
data: [data/mr, data/ohsumed, data/r8, data/r52, data/20ng]
settings:
  preset: paper
space:
  - {}
  - {word_edges.enabled: true}
  - {text_edges.enabled: true}
seeds: [0, 1, 2, 3, 4]
study: true
