"""Training and evaluating from Python, on files and on frames."""
