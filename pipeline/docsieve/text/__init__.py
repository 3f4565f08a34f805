"""Words, vocabulary and TF-IDF."""
