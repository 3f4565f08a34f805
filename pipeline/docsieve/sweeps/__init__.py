"""Which trials a sweep runs, what it keeps of them, and how it ranks them. `stages.tuning` runs them on Ray Tune."""
