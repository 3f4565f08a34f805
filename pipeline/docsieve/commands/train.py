"""Train a classifier on labelled documents."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from docsieve.commands.evaluate import score_rows
from docsieve.commands.options import add_engine_flags, add_reading_flags, reading_flags, run_options
from docsieve.commands.outcome import Outcome

_SHORTHANDS = {
    "model": "model",
    "preset": "preset",
    "seed": "seed",
    "encoder": "encoder.name",
    "word_vectors": "words.vectors",
}


def add_arguments(parser: ArgumentParser, *, job_defaults: bool = False) -> None:
    parser.add_argument(
        "data",
        metavar="DATA",
        nargs="?" if job_defaults else None,
        help="a labelled file, or a folder with train.* and, if you have them, validation.* and test.*",
    )
    parser.add_argument("--out", metavar="MODEL", required=not job_defaults, help="the folder to save the model in")
    parser.add_argument("--model", choices=["pasig", "pasig-s", "iigat"], help="default: pasig")
    parser.add_argument(
        "--preset",
        choices=["fast", "balanced", "best", "paper"],
        help="fast: minutes on a CPU; balanced (default): fine-tunes a small encoder; best: for a GPU; "
        "paper: as published",
    )
    parser.add_argument("--encoder", metavar="NAME_OR_FOLDER", help="any BERT-like Hugging Face model")
    parser.add_argument("--word-vectors", metavar="FILE", help="GloVe or word2vec text, in place of the encoder")
    parser.add_argument("--seed", type=int, help="default: 0")
    parser.add_argument("--config", metavar="FILE.yaml", help="settings on top of the preset")
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="one setting, such as gnn.k1=10"
    )
    parser.add_argument("--group-column", metavar="NAME", help="rows with the same value stay in one split")
    add_reading_flags(parser, labelled=True)
    add_engine_flags(parser, training=True)


def run(args: Namespace) -> Outcome:
    from docsieve.config.loading import parse_assignment, read_yaml, resolve
    from docsieve.store.location import Location

    settings = resolve(
        getattr(args, "job_settings", {}),
        {} if args.data else {"preset": "fast"},
        read_yaml(Location.of(args.config)) if args.config else {},
        {key: value for flag, key in _SHORTHANDS.items() if (value := getattr(args, flag)) is not None},
        {"data": reading_flags(args)},
        *map(parse_assignment, args.set),
    )
    options, out = run_options(args), Location.of(args.out)
    from docsieve.corpus.training_data import TrainingData
    from docsieve.workflows.train import train

    result = train(TrainingData(() if args.data is None else (Location.of(args.data),)), out, settings, options)
    rows = score_rows({"validation": result.validation, "test": result.test}, result.several_labels)
    return Outcome({"model": str(out), **asdict(result)}, rows, f"Saved {out} after {result.seconds:.0f} s.")
