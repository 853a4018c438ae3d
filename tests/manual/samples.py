"""The README's samples: its `console` blocks, in which a line that starts with `$ ` is a command.

`python -m tests.manual.samples` runs them, and rewrites their output and the plot. It needs the demo extra.
A sample with `...` is an excerpt: as many lines as it has, from where the output is most like it.
"""

import math
import os
import re
import shutil
import tempfile
from difflib import SequenceMatcher
from pathlib import Path

from tests.manual.pages import blocks
from tests.support import ROOT, run_shell

CUT = "...\n"
_NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?%?")


def run_samples(folder):
    """For each command, in order: itself, the output that is shown, and today's."""
    run_shell("aia examples .", folder)
    for _, block in blocks("README.md", "console"):
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
            output = run_shell(f"exec 2>&1; {command}", folder)
            yield command, shown, excerpt(output, shown) if CUT in shown.splitlines(keepends=True) else output


def excerpt(output, shown):
    lines, wanted = output.splitlines(keepends=True), [line for line in shown.splitlines(True) if line != CUT]

    def likeness(start):
        return SequenceMatcher(
            None, _words("".join(wanted)), _words("".join(lines[start:][: len(wanted)]))
        ).ratio()

    start = max(range(len(lines)), key=likeness)
    end = start + len(wanted)
    return CUT * (start > 0) + "".join(lines[start:end]) + CUT * (end < len(lines))


def _words(text):
    """Whether lines were cut before or after can depend on how long a run takes, since it shows its progress."""
    return [word for word in _NUMBER.sub("0", text).split() if word != CUT.strip()]


def alike(shown, output):
    """The same words, and nearly the same numbers: another CPU rounds otherwise, and so draws another audit."""
    pairs = zip(_NUMBER.findall(shown), _NUMBER.findall(output), strict=True)
    return _words(shown) == _words(output) and all(_near(*pair) for pair in pairs)


def _near(*numbers):
    one, other = (float(number.rstrip("%").replace(",", "")) for number in numbers)
    if numbers[0].endswith("%"):
        return abs(one - other) <= 6
    return math.isclose(one, other, rel_tol=0.25, abs_tol=1.5)


def main():
    page = (ROOT / "README.md").read_text()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = str(Path(folder, ".state"))  # so that no journal is there already
        os.environ["AIA_ENCODER"] = "none"  # as after bin/quickstart, which installs no encoder
        for command, shown, output in run_samples(folder):
            page = page.replace(f"$ {command}\n{shown}", f"$ {command}\n{output}")
        shutil.copy(Path(folder, "frontier.png"), ROOT / "docs")
    (ROOT / "README.md").write_text(page)


if __name__ == "__main__":
    main()
