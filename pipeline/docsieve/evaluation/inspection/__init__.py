"""What is wrong with a labelled corpus, and how long training on it will take."""
