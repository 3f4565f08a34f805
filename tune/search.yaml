# A start for your own data: docsieve tune tune/search.yaml --data tickets.csv --out out/search
data: [data/mr]
search: optuna
points: 30
settings:
  model: pasig-s
space:
  gnn.learning_rate: {low: 0.0003, high: 0.03, log: true}
  gnn.dropout: {low: 0.0, high: 0.7}
  gnn.k1: {low: 2, high: 40, log: true}
  gnn.hidden: [64, 256]
seeds: [0, 1]
