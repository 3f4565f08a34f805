"""Files to validated Arrow batches; splits; public corpora; the demo corpus."""
