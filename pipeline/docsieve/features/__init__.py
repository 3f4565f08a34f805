"""Words, vocabulary, TF-IDF, the encoder and word vectors."""
