"""The text of `aia explain`, and the words for one answer."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from aia.core.quoting import brief
from aia.core.units import amount, is_counted
from aia.report.text import (
    SCREEN_COLUMNS,
    WHOLE_TEXTS,
    clipped,
    cost_cell,
    number,
    shortened,
    table,
    width,
    wrap,
)
from aia.serving.answers import Answer
from aia.serving.single import Belief, Step, Trace

_LINES_OF_A_VALUE = 3
_LINES_OF_A_LIST = 4
_LONGEST_NAME = 20
# A longer path shows a few steps at either end, and those between that moved the answer most.
_MOST_STEPS, _AT_EITHER_END = 25, 5
_HEADINGS = {"text": ("#", "sentence"), "series": ("part", "values"), "image": ("part", "")}


class StatedAnswer(NamedTuple):
    label: str
    # The confidence or the interval, as `heading` says.
    certainty: str
    heading: str


def stated(answer: Answer | Belief) -> StatedAnswer:
    """Formats an answer and its certainty. A number gets as many digits as the width of its interval justifies."""
    if answer.interval is None:
        return StatedAnswer(brief(str(answer.label), 30), f"{answer.confidence or 0:.0%}", "confidence")
    low, high = answer.interval
    size = max(abs(low), abs(high))
    digits = 3 + min(6, max(0, math.floor(math.log10(size / (high - low))))) if high > low else 6
    label, *ends = (number(float(value or 0), digits) for value in (answer.label, low, high))
    return StatedAnswer(label, " to ".join(ends), "interval")


def render_explanation(explanation: Trace) -> str:
    free = _listed("Free", explanation.known)
    if free and explanation.task == "text":
        free = ["All the words are read free of charge. Each step embeds one sentence."]
    lines = [*free, *_steps(explanation), "", *_outcome(explanation)]
    return "\n".join([*lines, *_unbought(explanation)])


def answer_in_words(answer: Answer | Belief) -> str:
    said = stated(answer)
    certainty = said.certainty.replace("100%", "over 99%")
    return f"{said.label} ({certainty}{' sure' * (answer.interval is None)})"


def _steps(explanation: Trace) -> list[str]:
    """Lays out the steps as a table. Each row has what was bought, and then the answer that followed."""
    steps, unit = explanation.steps, explanation.unit
    part, value = ("#", "text") if unit == WHOLE_TEXTS else _HEADINGS.get(explanation.task, ("part", "value"))
    counted = is_counted(unit)
    shown = {place: steps[place] for place in _shown_steps(explanation)}
    rows = {
        place: [_cell(str(step.part), _LONGEST_NAME), "", cost_cell(step.price, unit), *_belief(step.belief)]
        for place, step in shown.items()
    }
    head = [part, value, unit if counted else "price", "answer", stated(explanation.start).heading]
    start = ["", "(nothing bought)", "", *_belief(explanation.start)]
    priced = not counted or any(step.price != 1 for step in steps)
    columns = [column for column in range(len(head)) if column != 2 or priced]
    others = (
        max(width(row[column]) for row in (head, start, *rows.values())) for column in columns if column != 1
    )
    room = max(SCREEN_COLUMNS - 2 - sum(own + 2 for own in others), len(start[1]))

    laid_out, next_place = [head, start], 0
    for place, (name, _, *result) in rows.items():
        if place > next_place:
            laid_out.append(["", f"({place - next_place:,} more)", "", "", ""])
        pieces = _wrapped(steps[place].content, room, _LINES_OF_A_VALUE)
        laid_out += [["", piece, "", "", ""] for piece in pieces]
        laid_out[-len(pieces)][0], laid_out[-1][2:], next_place = name, result, place + 1
    return table([[row[column] for column in columns] for row in laid_out], left=(0, 1, columns.index(3)))


def _shown_steps(explanation: Trace) -> list[int]:
    steps = explanation.steps
    before = [explanation.start, *(step.belief for step in steps)]
    places = range(len(steps))
    if len(steps) <= _MOST_STEPS:
        return list(places)
    between = sorted(places[_AT_EITHER_END:-_AT_EITHER_END], key=lambda at: -_move(before[at], steps[at]))
    kept = {*places[:_AT_EITHER_END], *between[:_AT_EITHER_END], *places[-_AT_EITHER_END:]}
    return [place for place in places if place in kept or {place - 1, place + 1} <= kept]


def _move(before: Belief, step: Step) -> float:
    """Returns how much a step changed the predicted number, or the largest change in any class's probability."""
    if before.probabilities is None or step.belief.probabilities is None:
        return abs(float(step.belief.label) - float(before.label))
    return max(abs(share - before.probabilities[name]) for name, share in step.belief.probabilities.items())


def _outcome(explanation: Trace) -> list[str]:
    cost, everything, unit = explanation.cost, explanation.full_cost, explanation.unit
    spent = f", for {cost_cell(cost, unit)} of {amount(everything, unit)}"
    spent += f" ({cost / everything:.0%})" if everything else ""
    said = [f"Answer: {answer_in_words(explanation.final)}{spent * (unit != WHOLE_TEXTS)}."]
    if explanation.node is not None:
        said.append(f"The coarser answer that keeps the promised accuracy is {explanation.node}.")
    if explanation.true_label is not None:
        said.append(f"True label: {_judged(explanation.true_label, explanation.final)}.")
    return [line for sentence in said for line in _wrapped(sentence, SCREEN_COLUMNS, _LINES_OF_A_LIST)]


def _judged(label: int | float | str, answer: Belief) -> str:
    if answer.interval is None:
        return f"{brief(str(label), 30)}, so the answer is {'right' if label == answer.label else 'wrong'}"
    low, high = answer.interval
    return f"{number(float(label))}, which is {'inside' if low <= float(label) <= high else 'outside'} the interval"


def _unbought(explanation: Trace) -> list[str]:
    unbought = explanation.unbought
    if explanation.task == "table" or not unbought:
        return _listed("Not bought", unbought)
    if explanation.task != "text":
        return _listed("Not bought", dict.fromkeys(unbought, ""))
    text = " ".join(list(unbought.values())[:SCREEN_COLUMNS])
    count = amount(len(unbought), "sentences")
    # Where the words are a free part, the other parts are embeddings.
    verb = "embedded" if explanation.known else "read"
    return _wrapped(f"Not {verb} ({count}): {text}", SCREEN_COLUMNS, _LINES_OF_A_LIST, "  ")


def _listed(title: str, contents: Mapping[int | str, str]) -> list[str]:
    """Returns a few lines that list as many of the parts as fit, without splitting an entry across lines."""
    lines = [f"{title}:"] if contents else []
    for place, (part, content) in enumerate(contents.items()):
        shown = f"({content})" if "=" in content else content
        entry = " " + _cell(str(part), 30) + (f" = {_cell(shown, 24)}" if content else "")
        entry += "." if place == len(contents) - 1 else ","
        rest = f" and {len(contents) - place:,} more."
        is_last_line = len(lines) == _LINES_OF_A_LIST
        if width(lines[-1] + entry) + is_last_line * entry.endswith(",") * len(rest) <= SCREEN_COLUMNS:
            lines[-1] += entry
        elif is_last_line:
            return [*lines[:-1], lines[-1].removesuffix(",") + rest]
        else:
            lines.append(f" {entry}")
    return lines


def _belief(belief: Belief) -> tuple[str, str]:
    said = stated(belief)
    return _cell(said.label, _LONGEST_NAME), said.certainty.replace("100%", ">99%")


def _cell(text: str, columns: int) -> str:
    return shortened(brief(text, columns + 1), columns)


def _wrapped(text: str, columns: int, most_lines: int, indent: str = "") -> list[str]:
    lines = wrap(" ".join(brief(text, 2 * columns * most_lines).split()), columns, indent=indent) or [""]
    if len(lines) > most_lines:
        lines[most_lines - 1 :] = [clipped(lines[most_lines - 1], columns - 4) + "..."]
    return lines
