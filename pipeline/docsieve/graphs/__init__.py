"""The text-word graph, its sampler, its extra edges, and per-document graphs."""
