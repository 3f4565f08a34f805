import numpy as np
import pytest

import toy


@pytest.fixture(scope="session")
def word_vectors(tmp_path_factory):
    """A GloVe file in which each topic's words lie together. It lacks two of the filler words."""
    random = np.random.default_rng(0)
    centres = {word: np.eye(8)[number] for number, words in enumerate(toy.TOPICS.values()) for word in words}
    centres |= dict.fromkeys(toy.FILLER[2:], np.zeros(8))
    file = tmp_path_factory.mktemp("vectors") / "glove.txt"
    lines = (" ".join([word, *map(str, random.normal(centre, 0.1).round(4))]) for word, centre in centres.items())
    file.write_text("\n".join(lines))
    return file
