"""Train a document classifier from a labelled file, then classify millions of documents with it."""
