"""aia train"""

from typing import Any

import click

from aia.cli import options as shared
from aia.cli.options import Command, choice, option, section
from aia.cli.terminal import reporting


@click.command(cls=Command, short_help="Learn a predictor and its whole cost-accuracy frontier.")
@click.argument("data", nargs=-1, required=True)
@section("Output", option("-o", "--output", required=True, metavar="MODEL", help="The model file to write."))
@section(
    "Data",
    shared.TASK,
    shared.LABEL,
    option("--group", metavar="COL", help="Rows with one value here, such as a patient's, stay in one role."),
    shared.MIN_PARTS,
    shared.MAX_PARTS,
    shared.STRICT,
    shared.MAX_SKIPPED,
)
@section(
    "Text",
    shared.TEXT,
    shared.SPLITTER,
    choice("cost_unit", "What a sentence is priced by.", "parts"),
    option(
        "--tokenizer", metavar="NAME", help="For --cost-unit tokens: a Hugging Face name or a tokenizer.json."
    ),
)
@section(
    "Tables, series and images",
    shared.COSTS,
    shared.WINDOW,
)
@section(
    "Images and encoders",
    option(
        "--encoder",
        metavar="NAME|DIR",
        help="A timm model for images, or a sentence-transformers model for text.",
    ),
    shared.PART_TYPE,
    shared.GRID,
    choice("tune", "How much of the patch network is trained.", "last-layer"),
    shared.IMAGE_SET,
)
@section(
    "Objective",
    option(
        "--loss",
        metavar="NAME|FILE.csv",
        default="zero-one",
        show_default=True,
        help="zero-one, balanced, absolute, squared, log, or a file of true,predicted,loss.",
    ),
    option("--hierarchy", metavar="FILE.csv", help="A tree of node,parent over the labels, for --accuracy."),
    option(
        "--lambda",
        "lam",
        type=float,
        multiple=True,
        metavar="L",
        help="Repeatable.  [default: a sweep of twelve]",
    ),
)
@section(
    "Method",
    choice(
        "order", "Whether the policy may pick the next part.", "sequential for text and series, else free"
    ),
    choice("method", "How the policy is learned.", "l2s when sequential, two-stage when free"),
    option(
        "--predictor",
        metavar="NAME",
        help="Tables: trees, linear, logistic and others. Images: pooled. Series: kernel.  [default: by task]",
    ),
    choice("engine", "Feed VW's csoaa directly, or run inside VW's own search.", "csoaa"),
    choice(
        "rollin", "The policy that reaches a state: the learned one, or a mix with the reference.", "learn"
    ),
    choice("rollout", "The policy that finishes after a deviation.", "learn"),
    option(
        "--paper", is_flag=True, help="Every setting as published, with no simple rule in the policy's place."
    ),
)
@section(
    "With --method anytime",
    option("--budget", metavar="AMOUNT", help="The cap on each item's cost that the policy is trained for."),
    option("--gamma", type=float, metavar="G", help="Look-ahead, from 0 (greedy) to 1.  [default: 1]"),
    choice("state", "Whether the policy sees the values that it has bought.", "dynamic"),
    choice("exploration", "As the paper describes it, or as its authors ran it.", "softmax"),
    option(
        "--setup-cost", type=float, metavar="COST", help="No answer is wanted before this cost.  [default: 0]"
    ),
)
@section(
    "Other",
    option(
        "--seed",
        type=int,
        default=0,
        show_default=True,
        metavar="N",
        help="The same seed gives the same model.",
    ),
    shared.JOBS,
    shared.SCHEDULER,
    option(
        "--cache-dir",
        metavar="DIR",
        help="Where the rows are kept during training.  [default: the temp folder]",
    ),
    option("--resume", is_flag=True, help="Go on from where the same command was stopped."),
    shared.QUIET,
)
def train(data: tuple[str, ...], output: str, quiet: bool, **options: Any) -> None:
    """Learn a predictor and its whole cost-accuracy frontier from DATA: files, folders, globs or -.

    \b
    aia train reviews.jsonl.gz -o reviews.aia
    aia train patients.csv --label diagnosis --costs prices.csv -o tests.aia
    """
    from aia.cli.models import check_model_output, save_and_show
    from aia.model.options import TrainOptions
    from aia.model.training import fit

    settings = TrainOptions.of(options)
    check_model_output(output, data, settings.files())
    with reporting(quiet):
        save_and_show(fit(data, settings), output)
