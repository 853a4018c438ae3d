"""What every benchmark takes: the folder of data, and the cases to run."""

import argparse
import os
from collections.abc import Collection
from pathlib import Path


def benchmark_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "words",
        nargs="*",
        metavar="[DATA] CASE",
        help="DATA is laid out as datasets/README.md says. Default: the folder that AIA_DATA names",
    )
    return parser


def parse(parser: argparse.ArgumentParser, cases: Collection[str]) -> argparse.Namespace:
    """The options, with `data` and the `cases` that were named. A first word that is no case is the folder."""
    given = parser.parse_intermixed_args()
    given.cases, folder = given.words, os.environ.get("AIA_DATA")
    if given.words and given.words[0] not in cases and (Path(given.words[0]).is_dir() or not folder):
        folder, *given.cases = given.words
    if unknown := set(given.cases) - set(cases):
        parser.error(f"{min(unknown)} is no folder and no case; the cases are {', '.join(cases) or 'none'}")
    if not folder or not Path(folder).is_dir():
        parser.error("name the folder of data first, or in AIA_DATA; datasets/README.md has its layout")
    given.data = Path(folder).resolve()
    return given
