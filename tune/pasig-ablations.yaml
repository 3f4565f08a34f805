# PaSIG, Table 1: without BERT, without fine-tuning, and without the graph.
data: [data/mr, data/ohsumed, data/r8, data/r52, data/20ng]
settings:
  preset: paper
space:
  - {}
  - {words.vectors: data/glove.6B.300d.txt}
  - {finetune.enabled: false}
  - {graph.enabled: false}
seeds: [0, 1, 2, 3, 4]
study: true
