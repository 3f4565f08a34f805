"""What a sweep tries, what it has found, and how that is ranked. `engine/ray/tuning.py` runs the trials."""
