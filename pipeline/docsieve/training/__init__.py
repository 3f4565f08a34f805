"""What every trained part shares: the run, the one loop and its loss."""
