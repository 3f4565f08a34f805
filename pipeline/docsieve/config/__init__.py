"""One tree of settings behind presets, YAML files, `--set` and sweeps."""
