"""What each preset changes in the default settings. A family may have presets of its own in place of these."""

from typing import Any

PRESETS: dict[str, dict[str, Any]] = {
    "fast": {"encoder": {"max_tokens": 128}, "finetune": {"enabled": False}},
    "balanced": {},
    "best": {
        "encoder": {"max_tokens": 512},
        "finetune": {"window": 512, "exit_weight": 0.1},
    },
    "paper": {
        "encoder": {"name": "google-bert/bert-base-uncased", "max_tokens": 512, "passages": 1, "pooling": "cls"},
        "finetune": {
            "epochs": 30,
            "learning_rate": 5e-6,
            "batch_size": 8,
            "window": None,
            "exit_weight": 0,
            "quick_heads": False,
            "patience": None,
            "schedule": "constant",
            "embeddings": True,
            "attention_dropout": True,
            "precision": "fp32",
        },
        "words": {"nodes": "tokens", "min_count": 5, "max_words": 1_000_000, "stop_words": "english"},
        "graph": {"degree": "in"},
        "word_edges": {"neighbours": None},
        "text_edges": {"encoder": "sentence-transformers/all-mpnet-base-v2", "learning_rate": 2e-5},
        "gnn": {"learning_rate": 1e-3, "epochs": 100, "patience": None},
        "evidence": {"enabled": False},
    },
}
