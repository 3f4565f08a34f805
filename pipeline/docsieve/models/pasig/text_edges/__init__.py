"""Edges into each text from its most similar training texts (PaSIG's Appendix G)."""
