"""The pages of the manual, and running the code that they show."""

import re
import sys

import pyarrow.csv

from tests.support import ROOT, run_shell

PAGES = [
    "README.md",
    "CHANGELOG.md",
    "datasets/README.md",
    *sorted(str(page.relative_to(ROOT)) for page in (ROOT / "docs").rglob("*.md")),
]
# These install, take minutes, or need data that is not here. test_names.py checks their options and cases.
NOT_RUN = re.compile(
    r"^(pip |\. \.venv|bin/(quickstart|check|benchmark)|aia reproduce)|\$AIA_DATA", re.MULTILINE
)


def blocks(page, *languages):
    """The language and the code of each block in one of these."""
    found = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    return [(language, code) for language, code in found if language in languages]


def runnable(page):
    return [(language, code) for language, code in blocks(page, "sh", "python") if not NOT_RUN.search(code)]


def write_tables(folder, tables):
    for name, table in tables.items():
        pyarrow.csv.write_csv(table, folder / f"{name}.csv")


def follow(page, folder, prelude=""):
    """Runs each block, and gives its output. The prelude defines what the page's Python leaves to the reader."""
    return [
        run_shell(code, folder)
        if language == "sh"
        else run_shell(f"{prelude}\n{code}", folder, shell=(sys.executable, "-c"))
        for language, code in runnable(page)
    ]
