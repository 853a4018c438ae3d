"""The README's samples: its `console` blocks, in which a line that starts with `$ ` is a command.

`python -m tests.manual.samples` runs them, and rewrites their output and the plot. It needs the demo extra.
A sample that starts with `...` shows as many of the output's last lines as it has.
"""

import math
import re
import shutil
import tempfile
from pathlib import Path

from tests.manual.pages import blocks
from tests.support import ROOT, run_shell

CUT = "..."
_NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?")


def run_samples(folder):
    """For each command, in order: itself, the output that is shown, and today's."""
    run_shell("aia examples .", folder)
    for _, block in blocks("README.md", "console"):
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
            lines = run_shell(f"exec 2>&1; {command}", folder).splitlines(keepends=True)
            if shown.startswith(CUT):
                lines = [f"{CUT}\n", *lines[1 - shown.count("\n") :]]
            yield command, shown, "".join(lines)


def alike(shown, output):
    """The same words, and nearly the same numbers: another CPU rounds otherwise, and may stop a few rows elsewhere."""
    words = [_NUMBER.sub("0", text).split() for text in (shown, output)]
    numbers = ([float(found.replace(",", "")) for found in _NUMBER.findall(text)] for text in (shown, output))
    return words[0] == words[1] and all(
        math.isclose(one, other, rel_tol=0.15, abs_tol=1.5) for one, other in zip(*numbers, strict=True)
    )


def main():
    page = (ROOT / "README.md").read_text()
    with tempfile.TemporaryDirectory() as folder:
        for command, shown, output in run_samples(folder):
            page = page.replace(f"$ {command}\n{shown}", f"$ {command}\n{output}")
        shutil.copy(Path(folder, "frontier.png"), ROOT / "docs")
    (ROOT / "README.md").write_text(page)


if __name__ == "__main__":
    main()
