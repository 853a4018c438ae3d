"""Reading what a command prints, as its user does."""

import re
import shlex
from dataclasses import dataclass

from aia.cli.main import run
from tests.fixtures.answers import FIXTURES

# Each has another word in docs/terms.md. Options, such as --records, keep their released names.
OTHER_WORDS = re.compile(
    r"(?<![-_\w])(?:(?<!aia )examples?|records?|instances?|features?|pieces?|full(?! cost)|all (?:the )?parts"
    r"|complete|curves?"
    r"|trade-?offs?|operating|selectors?|static|oracle|predictions?(?! intervals?)|held-out"
    r"|acquir\w+|one-more|until-sure|cheap-first|simple rules?"
    r"|(?<!confidence )thresholds?|(?<=\d )points)\b(?!_)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Screen:
    out: str
    err: str

    @property
    def height(self):
        return sum(max(1, -(-len(line) // 80)) for line in (self.out + self.err).splitlines())

    @property
    def prose(self):
        return " ".join(self.out.split())

    @property
    def points(self):
        """The cells of each row of the table of points, by its first."""
        rows = (re.split(r"\s{2,}", line.strip()) for line in self.out.splitlines())
        named = re.compile(r"--spend [\d.]+%|\(default\)|this point|everything")
        return {name: cells for name, *cells in rows if cells and named.fullmatch(name)}

    @property
    def next_command(self):
        program, *arguments = shlex.split(self.out.splitlines()[-1])
        assert program == "aia"
        return arguments


def screen_of(capsys, *arguments):
    capsys.readouterr()
    code = run(list(map(str, arguments)))
    shown = Screen(*capsys.readouterr())
    assert code == 0, shown.err
    return shown


def kept(name):
    return min(FIXTURES.glob(f"format-*/{name}.aia"))


def other_words(text):
    """A heading on two lines puts "threshold" under "confidence"."""
    return OTHER_WORDS.findall(re.sub(r"(confidence.*\n.*)threshold", r"\1", text))
