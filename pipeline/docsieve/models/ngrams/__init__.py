"""A linear SVM on words, their parts and word pairs."""
