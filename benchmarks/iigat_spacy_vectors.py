"""Write a spaCy model's word vectors in GloVe's text format, commonest word first. Needs spaCy, not docsieve.

python benchmarks/iigat_spacy_vectors.py en_core_web_lg vectors.txt
"""

import sys

import spacy


def main(model: str, path: str) -> None:
    vocab = spacy.load(model).vocab
    rows = {vocab.strings[key]: row for key, row in vocab.vectors.key2row.items()}
    numbers = " %.4g" * vocab.vectors.shape[1]
    with open(path, "w", encoding="utf-8") as file:
        for word in sorted(rows, key=rows.__getitem__):
            # docsieve's words are in lower case, so it would never read `The` beside `the`.
            if word.split() == [word] and (word == word.lower() or word.lower() not in rows):
                file.write(word + numbers % tuple(vocab.vectors.data[rows[word]].tolist()) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
