"""Named sources of logits, their mix, early exits and abstention."""
