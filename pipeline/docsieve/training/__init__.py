"""Training loops and metrics. A loop is a plain function that every worker runs."""
