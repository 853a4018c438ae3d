"""One item, acquired live: the model names the part that it wants, and the caller supplies it."""

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from aia.core.errors import AiaError, UsageError, nearest
from aia.core.quoting import brief
from aia.core.state import NOTHING
from aia.core.unavailable import UNAVAILABLE
from aia.core.wording import message
from aia.data.columns.gaps import mark_missing_value
from aia.data.limits import MAX_PARTS
from aia.frontier.holdings import is_blank
from aia.model.choice import Choice
from aia.model.fitted import Fitted
from aia.runtime.progress import log
from aia.serving.answers import Answer, answer_fields, range_check, row_of
from aia.serving.driver import Driver, QuotingDriver
from aia.tasks.base import LiveTask, Task
from aia.tasks.live import LiveBatch, LiveItem
from aia.tasks.table.task import TableTask

Part = int | str
# Values, by the names or the numbers of their parts.
Parts = Mapping[Any, Any]


class Episode:
    """One item, acquired part by part. Get one from `Model.start`.

    Nothing is fetched until it is wanted, and `answer` is valid at any moment.
    """

    def __init__(
        self, model: Fitted, choice: Choice, known: Parts, bought: Parts, total_parts: int | None = None
    ) -> None:
        self._model, self._choice = model, choice
        self._item, known = _live_item(model.task, known)
        self._total = _total_parts(model, self._item, total_parts)
        size = self._total or self._item.most_parts or MAX_PARTS
        batch = LiveBatch(self._item, size, self._cost_for_budget())
        driver = QuotingDriver if self._item.priced_by_content else Driver
        self._driver = driver(model, choice, batch, np.zeros((1, size), bool))
        # The parts without a result, which tell the predictor nothing.
        self._blank: set[int] = set()
        self._start(known, bought)

    def next_part(self) -> Part | None:
        """Returns the wanted part, or None once the answer is final. It stays the same until it is dealt with."""
        part = self._driver.wants.item()
        return None if part == NOTHING else self._name(part)

    @property
    def price(self) -> float | None:
        """The price of the wanted part. It is None if no part is wanted, or if the price depends on the content."""
        driver, part = self._driver, self._driver.wants.item()
        is_unquoted = isinstance(driver, QuotingDriver) and part not in driver.declined
        return None if part == NOTHING or is_unquoted else float(driver.prices[0])

    def observe(self, value: Any) -> None:
        """Supplies the wanted part. None means that it was bought but is missing. A bad value changes nothing."""
        self._supply(self._wanted(), value)
        self._driver.resume()

    def unavailable(self) -> None:
        """Says that the wanted part cannot be had. It is not charged, and the policy goes on without it."""
        self.observe(UNAVAILABLE)

    def end(self) -> None:
        """Says that the text or series has no more parts."""
        ends_here = self._total is None and self.next_part() is not None
        if ends_here:
            self._total = self._wanted()
        self._driver.stop(early=not ends_here)

    def stop(self) -> None:
        """Ends the episode with the answer so far."""
        self._driver.stop()

    def answer(self) -> Answer:
        """Returns the answer from the parts so far."""
        ended = self._driver.endings()
        parts = ended.parts.tolist()
        if len(usable := [part for part in parts if part not in self._blank]) < len(parts):
            counts, strayed = np.array([len(usable)]), np.array([True])
            ended = replace(ended, parts=np.array(usable, np.int64), counts=counts, strayed=strayed)
        names: list[Any] = list(map(self._name, parts))
        return Answer(
            **row_of(answer_fields(self._model, self._choice, ended), 0),
            parts=names,
            total_parts=self._total,
            full_cost=self._full_cost(),
            doubt=self._doubt(parts),
        )

    def run(self, fetch: Mapping[Any, Callable[[], Any]], deadline: float | None = None) -> Answer:
        """Calls each wanted part's function, and returns the answer. A part without a function is unavailable.

        After `deadline` seconds nothing more is asked for. A call that has begun is not cut short.
        """
        functions = {self._position(name): function for name, function in fetch.items()}
        began = time.monotonic()
        while self.next_part() is not None:
            if deadline is not None and time.monotonic() - began >= deadline:
                self.stop()
            elif (part := self._wanted()) in functions:
                self.observe(functions[part]())
            elif self._total is None and part > max(functions, default=-1):
                self.end()
            else:
                self.unavailable()
        return self.answer()

    def _start(self, known: Parts, bought: Parts) -> None:
        driver, is_paid = self._driver, dict[int, bool]()
        for paid, given in ((False, known), (True, bought)):
            for name, value in given.items():
                if (part := self._position(name)) in is_paid or driver.unavailable[0, part]:
                    raise UsageError(
                        f'"{brief(str(name))}" is given twice. A part is either known or bought.'
                    )
                self._supply(part, value)
                if value is not UNAVAILABLE:
                    is_paid[part] = paid
        # Bought parts resume a case, so only a known one can be a part that the policy did not ask for.
        off_path = any(not paid and part not in self._item.free_parts for part, paid in is_paid.items())
        parts, charged = np.array([list(is_paid)], np.int64), np.array(list(is_paid.values()), bool)
        if driver.start(np.arange(1), parts, charged, off_path).offer.room[0] < 0:
            overspent = message("More than {--budget} is spent already", budget=self._choice.budget)
            log.warning(overspent + ", so nothing more is bought.")

    def _wanted(self) -> int:
        if (part := int(self._driver.wants[0])) == NOTHING:
            raise AiaError("The episode is over, so no part is wanted. Take its answer, or start another.")
        return part

    def _supply(self, part: int, value: Any) -> None:
        if value is UNAVAILABLE:
            self._driver.unavailable[0, part] = True
            return
        task = self._model.task
        missing = self._model.reading.get("missing") if task.layout else None
        self._item.supply(part, mark_missing_value(value, missing))
        self._driver.at_hand[0, part] = True
        if isinstance(task, TableTask) and is_blank(task.layout, part, self._item.content(part)):
            self._blank.add(part)

    def _doubt(self, parts: list[int]) -> str | None:
        if (check := range_check(self._model, self._choice)) is None:
            return None
        values = np.full((1, check.task.layout.columns), np.nan, np.float32)
        for part in parts:
            values[:, check.task.layout.columns_of_part[part]] = self._item.content(part)
        return check.doubts(values)[0]

    def _full_cost(self) -> float | None:
        return None if self._total is None else self._item.full_cost(self._total)

    def _cost_for_budget(self) -> float:
        """Returns the item's full cost if the budget is a share of it. Nothing else has to know that cost."""
        budget = self._choice.budget
        if budget is None or not budget.is_share:
            return 0.0
        if (full_cost := self._full_cost()) is None:
            raise UsageError.of(
                "{--budget} is a share of the item's full cost, which is not known yet. Give an amount instead.",
                budget=budget,
            )
        return full_cost

    def _name(self, part: int) -> Part:
        names = self._model.task.part_names
        return names[part] if names else part

    def _position(self, name: Any) -> int:
        names = self._model.task.part_names
        if names and name in names:
            return names.index(name)
        if names:
            raise AiaError(
                f'The model has no part "{brief(str(name))}". The nearest is "{nearest(str(name), names)}".'
            )
        if not str(name).isdecimal() or float(name) >= self._driver.at_hand.shape[1]:
            raise AiaError(f'There is no part "{brief(str(name))}". Parts are numbered from 0.')
        return int(float(name))  # `int` refuses a string of thousands of digits, even of zeros


def _live_item(task: Task, known: Parts) -> tuple[LiveItem, Parts]:
    """Returns an empty item, with any per-item prices that `known` gives, and the other entries of `known`."""
    if not isinstance(task, LiveTask):
        raise UsageError(f"A {task.name} model cannot run live.")
    if not isinstance(task, TableTask) or not task.cost_columns:
        return task.live(), known
    parts = {name: value for name, value in known.items() if name not in task.cost_columns.values()}
    return task.live_at_prices(known), parts


def _total_parts(model: Fitted, item: LiveItem, given: int | None) -> int | None:
    """Returns the item's number of parts, or None if that shows only when it ends."""
    if given is None:
        if item.most_parts is None and model.order.slots > 1:
            raise UsageError(
                "This model reads sentences in any order, so it needs to know how many there are. Give total_parts."
            )
        return None if item.may_end else item.most_parts
    if not item.may_end:
        raise UsageError("Every item of this model has the same parts, so total_parts does not apply.")
    if not isinstance(given, int | np.integer) or isinstance(given, bool) or not 1 <= given <= MAX_PARTS:
        raise UsageError(f"total_parts cannot be {given!r}. Give a whole number from 1 to {MAX_PARTS:,}.")
    return int(min(given, item.most_parts or given))


_SIGNALS = {"unavailable": Episode.unavailable, "end": Episode.end, "stop": Episode.stop}
_KEYS = ("start", "value", *_SIGNALS)


class LineProtocol:
    """Runs one episode after another from the JSON lines of `aia ask --json`, as docs/live.md describes them."""

    def __init__(self, model: Fitted, choice: Choice) -> None:
        self._model, self._choice = model, choice
        self._episode: Episode | None = None

    def reply(self, line: bytes) -> dict[str, Any]:
        """Applies a line, and returns the reply. A bad line gets an error, and leaves the episode as it was."""
        try:
            return _status(self._apply(*_key_and_value(line)))
        except AiaError as error:
            return {"error": error.message}

    def _apply(self, key: str, value: Any) -> Episode:
        if key == "start":
            self._episode = self._start(value)
        elif self._episode is None or self._episode.next_part() is None:
            raise AiaError('No episode is running. Send {"start": {}} first.')
        elif key == "value":
            self._episode.observe(value)
        elif value is True:
            _SIGNALS[key](self._episode)
        else:
            raise AiaError(f'Write {{"{key}": true}}.')
        return self._episode

    def _start(self, settings: Any) -> Episode:
        if not isinstance(settings, dict) or settings.keys() - {"known", "bought", "total_parts"}:
            raise AiaError('"start" takes an object with any of "known", "bought" and "total_parts".')
        for key in ("known", "bought"):
            if not isinstance(settings.setdefault(key, {}), dict):
                raise AiaError(f'"{key}" must be an object that maps each part to its value.')
        return Episode(self._model, self._choice, **settings)


def _status(episode: Episode) -> dict[str, Any]:
    part, answer = episode.next_part(), episode.answer()
    fields = {name: getattr(answer, name) for name in ("label", "interval", "confidence", "node", "doubt")}
    belief = {name: value for name, value in fields.items() if value or name in ("label", "confidence")}
    if part is None:
        return {"done": True, **belief, "parts": answer.parts, "cost": answer.cost}
    return {"want": part, "price": episode.price, **belief, "cost": answer.cost}


def _key_and_value(line: bytes) -> tuple[str, Any]:
    try:
        sent = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise AiaError("The line is not valid JSON. Send one object on each line.") from error
    if not isinstance(sent, dict) or len(sent) != 1 or next(iter(sent)) not in _KEYS:
        raise AiaError(f"A message is an object with one of these keys: {', '.join(_KEYS)}.")
    [(key, value)] = sent.items()
    return key, value
