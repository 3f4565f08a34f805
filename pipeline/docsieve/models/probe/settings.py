"""The probe has no settings or presets of its own: `encoder`, `evidence` and `split.unlabelled` apply to it."""
