"""The saved model: write, load and predict."""
