"""An episode as questions and answers at a terminal. Only the final answer goes to stdout."""

import re
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import wcwidth

from aia.core.errors import AiaError
from aia.core.quoting import brief
from aia.core.units import CURRENCIES, amount, is_counted
from aia.data.columns.gaps import mark_missing_value
from aia.model.fitted import Fitted
from aia.report.explanation import answer_in_words
from aia.runtime.progress import log
from aia.serving.episode import Episode
from aia.tasks.question import NO_RESULT, Question
from aia.tasks.series import questions as series
from aia.tasks.table import questions as table

_WIDTH = 80
_KEEP = "/keep"
_MAY_END = {"text": "the text has no more sentences", "series": "the series has no more steps"}


class Dialogue:
    """Asks for each wanted part at a prompt. `currency` replaces the model's currency symbol in prices."""

    def __init__(self, model: Fitted, episode: Episode, currency: str | None) -> None:
        self.model, self.episode, unit = model, episode, model.task.unit
        # What prices count, such as words. Prices that count nothing have the currency before them.
        self.unit, self.currency = unit if is_counted(unit) else "", unit if currency is None else currency
        # A script's next line is the next part's value, so only a person is asked to confirm one.
        self._with_a_person = sys.stdin.isatty()
        # The last image, which Enter gives again for its next part, and the last note that was shown.
        self._image = self._note = ""

    def hold(self) -> None:
        """Runs the episode to its end, and prints the answer."""
        if self.episode.next_part() is not None:
            self._explain()
        ending = "The model has enough to answer."
        while (part := self.episode.next_part()) is not None:
            ending = self._ask(question(self.model, part)) or ending
        answer = self.episode.answer()
        _say("")
        _say(ending)
        click.echo(f"Answer: {self._answer_so_far()}.")
        if answer.full_cost and (answer.cost or 0) < answer.full_cost:
            _say(f"Buying everything would have cost {self._cost(answer.full_cost)}.")

    def _explain(self) -> None:
        meanings = {
            "?": "you paid for it, but it gave no result",
            "/skip": "it is not available, and costs nothing",
            "/end": _MAY_END.get(self.model.task.name),
            "/stop": "stop, and give the answer so far",
        }
        _say("Type each value, or:")
        for word, meaning in meanings.items():
            if meaning:
                _say(f"  {word:7}{meaning}")

    def _ask(self, asked: Question) -> str | None:
        """Prompts until the wanted part is dealt with. If the person ends the episode, returns a line on how."""
        episode, unconfirmed = self.episode, None
        if episode.price != 0:
            _say("")
            _say(f"So far: {self._answer_so_far()}.")
        if asked.note not in ("", self._note):
            _say(asked.note)
        self._note = asked.note
        while (line := _read(self._prompt(asked))) not in (None, "/end", "/stop"):
            line = unconfirmed if unconfirmed and line == _KEEP else line or self._image
            if line == "/skip":
                episode.unavailable()
                return None
            if not line or (self._with_a_person and re.fullmatch("/[a-z]+", line)):
                self._explain()
                continue
            try:
                value = asked.value(line)
                doubt = None if line == unconfirmed else asked.doubt(value)
                if doubt and self._with_a_person:
                    _say(doubt)
                    _say(f"Type the right value, or {_KEEP} if this one is right.")
                    unconfirmed = line
                    continue
                episode.observe(value)
            except AiaError as error:
                _say(f"{error.message} Try again.")
                continue
            if doubt:
                log.warning(f"{doubt} It is used as given.")
            if self._with_a_person and self.model.task.name == "image" and value is not None:
                self._image = line
            return None
        if line == "/stop":
            episode.stop()
            return "Stopped."
        episode.end()
        return "There is no more to read." if line else "The input has ended."

    def _prompt(self, asked: Question) -> str:
        hint, price = "Enter for the same image" if self._image else asked.hint, self.episode.price
        named = f"{asked.name} ({hint})" if hint else asked.name
        goes_without_saying = self.unit and (price == 1 or self.unit == "steps")
        if price is None or (price and goes_without_saying):
            return f"{named} > "
        return f"{named}, {self._cost(price) if price else 'free'} > "

    def _answer_so_far(self) -> str:
        answer = self.episode.answer()
        hedged = f", or more coarsely {brief(answer.node)}" if answer.node else ""
        return f"{answer_in_words(answer)}{hedged}, for {self._cost(answer.cost or 0)}"

    def _cost(self, cost: float) -> str:
        if self.unit or self.currency in CURRENCIES:
            return amount(cost, self.unit or self.currency)
        return f"{self.currency}{amount(cost)}"


def _say(text: str) -> None:
    lines = wcwidth.wrap(text, _WIDTH, line_break="ascii", break_long_words=False, break_on_hyphens=False)
    click.echo("\n".join(lines), err=True)


def _read(prompt: str) -> str | None:
    """Prompts for a line, and returns None at the end of the input."""
    click.echo(prompt, nl=False, err=True)
    line = sys.stdin.buffer.readline()
    if not (line and sys.stdin.isatty()):  # a terminal has echoed the Enter key
        click.echo(err=True)
    return line.decode("utf-8-sig", errors="replace").strip() if line else None


def question(model: Fitted, part: int | str) -> Question:
    """Returns the prompt, parser and range check for a part, given by name or number as `Episode` gives it."""
    names = model.task.part_names
    own = _BY_TASK[model.task.name](model.task, names.index(str(part)) if names else int(part))
    missing = model.reading.get("missing")
    return replace(
        own,
        value=lambda line: None if line == NO_RESULT else own.value(line),
        doubt=lambda value: None if value is None else own.doubt(mark_missing_value(value, missing)),
    )


def typed_values(model: Fitted, lines: dict[str, str]) -> dict[str, Any]:
    """Parses the text typed for each part. Other entries, such as prices, are passed on unparsed."""
    values: dict[str, Any] = {name: None if line == NO_RESULT else line for name, line in lines.items()}
    for part in (name for name in lines if _is_part(model, name)):
        asked = question(model, part)
        values[part] = asked.value(lines[part])
        if doubt := asked.doubt(values[part]):
            log.warning(f"{doubt} It is used as given.")
    return values


def _is_part(model: Fitted, name: str) -> bool:
    names, layout = model.task.part_names, model.task.layout
    if names:
        return name in names
    return bool(re.fullmatch("[0-9]{1,9}", name)) and (layout is None or int(name) < layout.parts)


def _path(line: str) -> str:
    """Reads the name of a file, which comes in quotes if it was dragged into the terminal."""
    path = line[1:-1] if line[:1] == line[-1:] and line.startswith(("'", '"')) else line
    return str(Path(path).expanduser()) if path.startswith("~/") else path


_BY_TASK: dict[str, Callable[[Any, int], Question]] = {
    "table": table.question,
    "series": series.question,
    "text": lambda task, part: Question(f"sentence {part}", "", str),
    "image": lambda task, part: Question(brief(task.part_names[part]), "the whole image's file", _path),
}
