"""IIGAT: graph attention over the words of each text."""
