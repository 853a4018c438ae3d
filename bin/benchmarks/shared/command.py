"""The command line of every benchmark.

A benchmark is a module of `benchmarks`. The first line of its docstring lists it, and all of it is its help.
The module defines:

- `CASES`: by name, a function that takes the `Job` and prints figures.
- `OPTIONS`, if it takes any: the default of each of the `SHARED_OPTIONS` that applies to it.
- `main(job)`, if its cases share work or a summary. It then runs them itself, and `CASES` may hold anything.
"""

import argparse
import ast
import logging
import os
import sys
import warnings
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

import aia

FOLDER = Path(__file__).resolve().parents[1]
SHARED_OPTIONS = {
    "--against": {"metavar": "REV", "required": True, "help": "the git revision to compare with"},
    "--seeds": {"type": int, "help": "how many seeds to run"},
    "--first-seed": {"type": int, "help": "the seed to start from"},
    "--draws": {"type": int, "help": "how many random draws of the rows"},
    "--runs": {"type": int, "help": "how many times to time each command"},
    "--rows": {"type": int, "help": "how many rows to train on"},
    "--test-rows": {"type": int, "help": "how many rows to test on"},
    "--keep": {"type": Path, "metavar": "DIR", "help": "keep the files that it makes in this folder"},
    "--device": {"choices": ("auto", "cpu", "cuda", "mps"), "help": "where the encoders run"},
    "--encoder": {"metavar": "NAME", "help": "the encoder of the local model, or none"},
    "--free-order": {"action": "store_true", "help": "also train with --order free"},
}


class Job(argparse.Namespace):
    """One call of a benchmark: its options as attributes, its `cases`, and a `folder` for its own files."""

    benchmark: ModuleType
    cases: list[str]
    folder: Path
    data_folder: str | None
    keep: Path | None = None

    @property
    def data(self) -> Path:
        """The folder of real data. Cases on made-up data never ask for it."""
        if not self.data_folder or not Path(self.data_folder).is_dir():
            sys.exit(
                "Error: name the folder of data with --data or AIA_DATA. datasets/README.md has its layout."
            )
        return Path(self.data_folder).resolve()


def summaries() -> dict[str, str]:
    """Returns the first line of each benchmark's docstring, by name, without importing any of them."""
    return {
        path.stem.replace("_", "-"): ast.get_docstring(ast.parse(path.read_text())).splitlines()[0]
        for path in sorted(FOLDER.glob("[a-z]*.py"))
    }


def parse(name: str, arguments: list[str]) -> Job:
    if name not in summaries():
        sys.exit(f"Error: there is no benchmark {name}. Choose from {', '.join(summaries())}.")
    benchmark = import_module(f"benchmarks.{name.replace('-', '_')}")
    parser = argparse.ArgumentParser(
        f"bin/benchmark {name}",
        description=benchmark.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    cases = ", ".join(benchmark.CASES)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"default: all of {cases}")
    parser.add_argument(
        "--data",
        dest="data_folder",
        metavar="DATA",
        default=os.environ.get("AIA_DATA"),
        help="a folder laid out as datasets/README.md says (default: AIA_DATA)",
    )
    for flag, default in getattr(benchmark, "OPTIONS", {}).items():
        option = parser.add_argument(flag, default=default, **SHARED_OPTIONS[flag])
        option.help += f" (default: {default})" if default else ""
    job = parser.parse_intermixed_args(arguments, Job(benchmark=benchmark))
    if unknown := set(job.cases) - set(benchmark.CASES):
        parser.error(f"there is no case {min(unknown)}; choose from {cases}")
    job.cases = job.cases or list(benchmark.CASES)
    return job


def run_cases(job: Job) -> None:
    for name in job.cases:
        job.benchmark.CASES[name](job)


def main(arguments: list[str]) -> None:
    if not arguments or arguments[0] in ("-h", "--help"):
        print("Usage: bin/benchmark NAME [CASE...] [OPTIONS]. bin/benchmark NAME --help says more.\n")
        print(*(f"  {name:12}{summary}" for name, summary in summaries().items()), sep="\n")
        return
    job = parse(arguments[0], arguments[1:])
    # Hundreds of models would each repeat their warnings.
    logging.getLogger("aia").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", "Drift: ")
    with TemporaryDirectory(prefix="aia-") as scratch:
        job.folder = job.keep or Path(scratch)
        job.folder.mkdir(parents=True, exist_ok=True)
        try:
            getattr(job.benchmark, "main", run_cases)(job)
        except aia.AiaError as error:
            sys.exit(f"Error: {error}")
        except FileNotFoundError as error:
            sys.exit(f"Error: {error}. datasets/README.md says where to get the data.")
        except ModuleNotFoundError as error:
            sys.exit(f"Error: this case needs {error.name}. See bin/benchmark {arguments[0]} --help.")
