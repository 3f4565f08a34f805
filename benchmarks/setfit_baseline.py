"""SetFit (Tunstall et al., 2022) through its own package, for few_labels.py to time in a process of its own."""

import argparse

import pyarrow.parquet as pq
from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("encoder")
    parser.add_argument("action", choices=["train", "score"])
    parser.add_argument("file")
    parser.add_argument("--iterations", type=int, default=20)
    args = parser.parse_args()
    rows = pq.read_table(args.file).to_pydict()
    prefix = "query: " if "/e5-" in args.encoder else ""  # As its model card asks, and as docsieve does.
    texts, labels = [prefix + text for text in rows["text"]], rows["label"]
    if args.action == "train":
        model = SetFitModel.from_pretrained(args.encoder)
        options = TrainingArguments(
            args.folder, num_iterations=args.iterations, save_strategy="no", report_to="none", show_progress_bar=False
        )
        Trainer(model, options, Dataset.from_dict({"text": texts, "label": labels})).train()
        model.save_pretrained(args.folder)
    else:
        answers = SetFitModel.from_pretrained(args.folder).predict(texts)
        print(100 * sum(answer == label for answer, label in zip(answers, labels, strict=True)) / len(labels))


if __name__ == "__main__":
    main()
