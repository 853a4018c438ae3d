"""The conditions under which promises are measured: a grid of caps and settings, and parts that cannot be had."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np

from aia.core.amounts import Amount
from aia.core.arrays import Bools, Floats, Ints, owners, places_within
from aia.core.decisions import MANY_PARTS
from aia.core.environment import ROUNDING
from aia.core.loop import Paths, finish_with_parts
from aia.core.parts import Items, TaskPredictor
from aia.core.replay import keep_buying
from aia.core.state import NOTHING
from aia.core.storage import storable
from aia.frontier.holdings import Holdings, blank_parts
from aia.frontier.points import EVERYTHING, Frontier, OperatingPoint
from aia.frontier.runs import HeldOutRows, Runs, labels_of
from aia.policies.families import Plan
from aia.runtime.progress import stage

UNCAPPED = "none"
# The last cap of every grid.
NO_CAP = 1e15
# Promises are measured for each class only up to so many classes.
MOST_CLASSES = 20
_FEW_PARTS = 4
_CHEAPEST_PARTS = 3
_DECIMALS = 12
_WITHHELD_ALONE = 3
# The chances that a part cannot be had, one of which is drawn for each random run.
_CHANCES_OF_LACKING = np.array([0, 0, 0.1, 0.25, 0.5])
_SWEPT_SETTINGS = 5
_SWEPT_SHARES = np.array([0, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1])
# A sweep shares so many rows among the classes, but takes at least so many of each.
_SWEPT_ROWS, _FEWEST_OF_A_CLASS = 1500, 300


def cap_key(budget: Amount | None, dearest_item: float = math.inf) -> str:
    """Returns the key under which measurements for this cap are stored. A cap that never binds counts as none."""
    never_binds = budget is None or (budget.value == 1 if budget.is_share else budget.value >= dearest_item)
    return UNCAPPED if never_binds else str(budget)


def settings_and_plans(
    frontier: Frontier, families: tuple[str, ...], most: int, points: Sequence[OperatingPoint] = ()
) -> tuple[dict[str, Floats], dict[str, list[Plan]]]:
    """Returns up to `most` increasing settings of each family, and their plans, plus those of buying everything.

    The settings of `points` are added too, since a bound can jump between two measured settings.
    """

    def settings_of(name: str) -> Floats:
        shown = np.unique(frontier.shown_settings(name))
        thinned = shown[np.linspace(0, len(shown) - 1, most).round().astype(int)]
        return np.union1d(thinned, [point.setting or 0 for point in points if point.policy == name])

    settings = {name: settings_of(name) for name in families}
    plans = {name: [frontier.family(name).plan(setting) for setting in own] for name, own in settings.items()}
    return settings | {EVERYTHING: np.zeros(1)}, plans | {EVERYTHING: [frontier.learned.everything()]}


@storable("cap-table")
@dataclass(frozen=True)
class CapTable:
    """Measurements for each cap and each policy setting of a `CapGrid`."""

    caps: Floats
    # For each family: its rising settings, and the entries by kind of cap, cap and setting.
    settings: dict[str, Floats]
    values: dict[str, np.ndarray]

    def around(self, point: OperatingPoint, budget: Amount | None, or_lower: bool = False) -> np.ndarray:
        """Returns the entries for the measured caps and settings that bracket `budget` and the point's setting.

        With `or_lower`, the entries of all lower caps are included.
        """
        table, kind = self.values[point.policy], int(budget is not None and budget.is_share)
        caps = _around(self.caps[kind], NO_CAP if budget is None else budget.value)
        settings = _around(self.settings[point.policy], point.setting or 0)
        return table[min(kind, len(table) - 1), 0 if or_lower else caps.start : caps.stop, settings]


def _around(rising: Floats, value: float) -> slice:
    """Selects the entry that equals the value, or else the two on either side of it."""
    place = round(float(np.interp(value, rising, np.arange(len(rising)))), 14)
    return slice(math.floor(place), math.ceil(place) + 1)


@dataclass(frozen=True)
class CapGrid:
    """Plans, and the caps to run each of them under."""

    # A row of amounts, and a row of shares of each item's cost. Each rises, and ends with no cap.
    caps: Floats
    # How many of those rows are run. Where all items cost the same, an amount and a share are one kind.
    kinds: int
    settings: dict[str, Floats]
    # One for each setting, family after family.
    plans: list[Plan]

    @staticmethod
    def of(
        items: Items, shares: Floats, settings: dict[str, Floats], plans: dict[str, list[Plan]]
    ) -> "CapGrid":
        """Builds a grid with caps at `shares` of the mean full cost, and at sums of the parts' prices.

        A sum of prices is where a cap starts to allow another part. With few parts, the caps are all such sums.
        Otherwise the sums of the cheapest parts are added, since one expensive part can put them all below the
        smallest share.
        """
        full_cost, prices = float(items.full_costs.mean()), np.sort(_first_prices(items))
        amounts, costs_differ = shares * full_cost, bool(np.ptp(items.full_costs))
        if not costs_differ and len(prices) <= _FEW_PARTS:
            amounts = np.array(list(product([0, 1], repeat=len(prices)))) @ prices
        elif not costs_differ:
            amounts = np.append(amounts, prices.cumsum()[:_CHEAPEST_PARTS])
        amounts = np.unique(amounts.round(_DECIMALS))
        caps = np.array([[*amounts, NO_CAP], [*amounts / full_cost, NO_CAP]])
        return CapGrid(caps, 1 + costs_differ, settings, list(chain(*plans.values())))

    def budgets(self, items: Items) -> list[Floats]:
        """Lists the items' budgets under each cap of each kind."""
        scales = np.ones(len(items.sizes)), items.full_costs
        return [cap * scales[kind] for kind in range(self.kinds) for cap in self.caps[kind]]

    def table(self, results: np.ndarray) -> CapTable:
        """Returns a `CapTable` of `results`, which are indexed by cap (in the order of `budgets`) and by plan."""
        by_kind = results.reshape(self.kinds, -1, *results.shape[1:])
        ends = np.cumsum(list(map(len, self.settings.values())))[:-1]
        pieces = map(np.ascontiguousarray, np.split(by_kind, ends, axis=2))
        return CapTable(self.caps, self.settings, dict(zip(self.settings, pieces, strict=True)))


def _first_prices(items: Items) -> Floats:
    """Returns the prices of the first item's priced parts, before any is bought."""
    size, widest = int(items.sizes[0]), int(items.sizes.max())
    [prices] = items.prices(np.zeros(1, np.int64), np.arange(size)[None], np.zeros((1, widest), bool))
    priced: Floats = prices[prices > 0]
    return priced


@dataclass(frozen=True)
class Reruns:
    """Runs some held-out rows again as they may run in use: under a cap, or with parts that cannot be had."""

    held_out: HeldOutRows
    # The rows to run. They may repeat.
    rows: Ints

    def under_caps(self, plans: Sequence[Plan], caps: Sequence[Floats]) -> Iterator[list[Floats]]:
        """Yields the final beliefs of each plan, for each cap. A cap has a budget for every held-out row."""
        runs, only_cut = self.held_out.runs, self._caps_only_cut(plans)
        outcomes = [runs.outcome(plan) for plan in plans]
        orders = {_order_of(plan): Plan(keep_buying, plan.chooser, plan.predictor) for plan in plans}
        whole = {order: runs.decisions(plan) for order, plan in orders.items() if only_cut}
        for budgets in caps:
            room = budgets * (1 + ROUNDING)
            if (room >= self.held_out.batch.items.full_costs).all():
                yield [own.belief[self.rows] for own in outcomes]
            elif only_cut:
                cut = {order: _last_within(paths, room)[self.rows] for order, paths in whole.items()}
                yield [
                    np.where(
                        (own.spent <= room)[self.rows, None], own.belief[self.rows], cut[_order_of(plan)]
                    )
                    for plan, own in zip(plans, outcomes, strict=True)
                ]
            else:
                capped = self._runs(budgets[self.rows], self._unavailable)
                yield [capped.outcome(plan).belief for plan in plans]

    def parts_to_withhold(self, plan: Plan) -> list[Bools]:
        """Returns masks of parts to make unavailable: each of the plan's earliest purchases, and all of those.

        Returns none if the parts are many or come in a given order, since lacking one is then no worse than a cap.
        """
        parts = int(self._sizes.max())
        if self.held_out.order.slots != parts or not 1 < parts < MANY_PARTS:
            return []
        paths = self._runs(None, None).paths(plan)
        earliness = np.bincount(paths.bought(), 0.5 ** places_within(paths.counts), parts)
        leading = np.argsort(-earliness, kind="stable")[: min(_WITHHELD_ALONE, np.count_nonzero(earliness))]
        return list(np.unique([np.isin(range(parts), own) for own in (*leading, leading)], axis=0))

    def without_parts(self, plans: Sequence[Plan], withheld: Sequence[Bools]) -> Iterator[list[Floats]]:
        """Yields the final beliefs of each plan, for each set of parts that cannot be had."""
        for unavailable in withheld:
            runs = self._runs(None, np.tile(unavailable, (len(self.rows), 1)))
            yield [runs.outcome(plan).belief for plan in plans]

    def at_random(self, plan: Plan, rng: np.random.Generator) -> tuple[Floats, Holdings]:
        """Runs each row under a random cap, and without some random parts. Returns the final beliefs and parts."""
        items, count = self.held_out.batch.items, len(self.rows)
        chances = rng.choice(_CHANCES_OF_LACKING, count)[:, None]
        unavailable = rng.random((count, self._sizes.max())) < chances
        if (blank := blank_parts(items)) is not None:
            unavailable |= blank[self.rows]
        budgets = rng.uniform(0, 1.25, count) * items.full_costs[self.rows]
        environment = self._runs(budgets, unavailable).environment(plan)
        free = np.where(unavailable[:, items.free_parts], NOTHING, items.free_parts)
        start = environment.start(np.arange(count), free)
        outcome, bought, _ = finish_with_parts(environment, plan.policy, start)
        holders = np.append(np.nonzero(free != NOTHING)[0], owners(outcome.count))
        parts = np.append(free[free != NOTHING], bought)[np.argsort(holders, kind="stable")]
        return outcome.belief, Holdings(parts, np.bincount(holders, minlength=count), np.ones(count, bool))

    def _caps_only_cut(self, plans: Sequence[Plan]) -> bool:
        """Tells whether a cap only truncates each path, so that the uncapped paths can be reused.

        That is exact for parts in a given order, and nearly so for many parts of one price.
        """
        if self.held_out.order.slots == 1:
            return True
        if self._sizes.max() < MANY_PARTS or any(plan.chooser is None for plan in plans):
            return False
        return bool(np.ptp(_first_prices(self.held_out.batch.items)) == 0)

    @cached_property
    def _sizes(self) -> Ints:
        return self.held_out.batch.items.sizes[self.rows]

    @cached_property
    def _unavailable(self) -> Bools | None:
        unavailable = self.held_out.batch.items.unavailable
        return None if unavailable is None else unavailable[self.rows]

    def _runs(self, budgets: Floats | None, unavailable: Bools | None) -> Runs:
        whole = self.held_out.batch.items
        items = _SomeItems(
            whole, self.rows, self._sizes, whole.full_costs[self.rows], whole.free_parts, unavailable
        )
        predictors = tuple(_ForSomeItems(predictor, self.rows) for predictor in self.held_out.predictors)
        return Runs(items, self.held_out.order, predictors, budgets, self.held_out.out_of_fold)


def _order_of(plan: Plan) -> tuple[int, int]:
    """Returns a key that plans share if they buy in the same order."""
    return plan.predictor, id(plan.chooser)


def _last_within(paths: Paths, room: Floats) -> Floats:
    """Returns the belief at each path's last state that its budget covers."""
    states = np.add.reduceat(paths.spent <= room[paths.episodes], paths.offsets[:-1], dtype=np.int64)
    return paths.outcome(states - 1).belief


@dataclass(frozen=True)
class _SomeItems:
    whole: Items
    rows: Ints
    sizes: Ints
    full_costs: Floats
    free_parts: Ints
    unavailable: Bools | None

    def prices(self, rows: Ints, parts: Ints, acquired: Bools) -> Floats:
        return self.whole.prices(self.rows[rows], parts, acquired)

    def content(self, rows: Ints, parts: Ints) -> Any:
        return self.whole.content(self.rows[rows], parts)


@dataclass(frozen=True)
class _ForSomeItems:
    """Wraps a predictor for `_SomeItems`, mapping rows back to the indices that an out-of-fold predictor needs."""

    whole: TaskPredictor
    rows: Ints

    def blank(self, rows: Ints) -> Floats:
        return self.whole.blank(self.rows[rows])

    def observe(self, evidence: Floats, parts: Ints, content: Any) -> Floats:
        return self.whole.observe(evidence, parts, content)

    def belief(self, evidence: Floats) -> Floats:
        return self.whole.belief(evidence)


class Scored(NamedTuple):
    """How one run ended for each row: the probability of its true class, and whether that class is the answer."""

    probability: Floats
    right: Bools


@dataclass(frozen=True)
class ClassSweep:
    """Runs a limited number of the held-out rows of each class, with every plan of a grid."""

    held_out: Sequence[HeldOutRows]
    grid: CapGrid
    most_of_a_class: int

    @staticmethod
    def of(held_out: Sequence[HeldOutRows], frontier: Frontier, classes: int) -> "ClassSweep":
        families = settings_and_plans(frontier, tuple(frontier.curves), _SWEPT_SETTINGS, [frontier.default()])
        grid = CapGrid.of(held_out[0].batch.items, _SWEPT_SHARES, *families)
        return ClassSweep(held_out, grid, max(_SWEPT_ROWS // classes, _FEWEST_OF_A_CLASS))

    @cached_property
    def labels(self) -> Ints:
        """The labels of the rows that are run."""
        return np.concatenate([own.held_out.batch.labels[own.rows] for own in self._reruns])

    @cached_property
    def under_caps(self) -> list[list[Scored]]:
        """The results for each of the grid's budgets and plans."""
        grid = self.grid
        return self._scored(lambda own: own.under_caps(grid.plans, grid.budgets(own.held_out.batch.items)))

    def without_parts(self, everything: Plan) -> list[list[Scored]]:
        """Returns the results with early parts unavailable, for each set from `parts_to_withhold` and each plan."""
        withheld = self._reruns[0].parts_to_withhold(everything)
        return self._scored(lambda own: own.without_parts(self.grid.plans, withheld))

    def _scored(self, run: Callable[[Reruns], Iterator[list[Floats]]]) -> list[list[Scored]]:
        loss, truths, results = self.held_out[0].loss, (np.arange(len(self.labels)), self.labels), []
        with stage("Measuring the recall under caps") as advance:
            for pieces in zip(*map(run, self._reruns), strict=True):
                beliefs = map(np.concatenate, zip(*pieces, strict=True))
                results.append([Scored(own[truths], loss.answers(own) == self.labels) for own in beliefs])
                advance(1)
        return results

    @cached_property
    def _reruns(self) -> list[Reruns]:
        labels, most = labels_of(self.held_out), self.most_of_a_class
        by_class = [
            spread_over_groups(labels == code, independent_rows_of(self.held_out, code), most)
            for code in np.unique(labels)
        ]
        taken = np.isin(np.arange(len(labels)), np.concatenate(by_class))
        pieces = np.split(taken, np.cumsum([len(own.batch) for own in self.held_out])[:-1])
        pairs = zip(self.held_out, pieces, strict=True)
        return [Reruns(own, np.flatnonzero(piece)) for own, piece in pairs if piece.any()]


def independent_rows_of(held_out: Sequence[HeldOutRows], code: int) -> int:
    """Returns the effective sample size of the rows of one class."""
    return sum(own.batch.effective_size(own.batch.labels == code) for own in held_out)


def spread_over_groups(marked: Bools, independent: int, most: int) -> Ints:
    """Returns the indices of up to `most` rows of a mask, spaced so that they tend to be in different groups."""
    rows = np.flatnonzero(marked)
    step = max(len(rows) / max(independent, most), 1)
    return rows[(step * np.arange(min(most, len(rows)))).astype(np.int64)]
