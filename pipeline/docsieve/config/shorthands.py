"""The settings that have a flag of their own in `docsieve train`, and a keyword of the same name in Python."""

SHORTHANDS = {
    "model": "model",
    "preset": "preset",
    "seed": "seed",
    "encoder": "encoder.name",
    "multilingual": "encoder.multilingual",
    "word_vectors": "words.vectors",
}
