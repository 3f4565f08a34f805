"""PaSIG: one graph of words and texts, over an encoder."""
