"""`aia eval`: a model's frontier on labelled rows, beside the baselines and the reference."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
import pyarrow as pa

from aia.core.amounts import Amount
from aia.core.arrays import Floats
from aia.core.decisions import VERY_MANY_PARTS
from aia.core.loop import Outcome, Paths, record
from aia.core.objective import Objective
from aia.core.parts import Batch
from aia.core.replay import keep_buying
from aia.core.wording import option
from aia.data.sources import open_sources
from aia.evaluation.accumulator import Accumulator
from aia.evaluation.anytime_curve import AnytimeCurve
from aia.evaluation.batches import labelled_rows, rebatched, rows_at_once, through_account
from aia.evaluation.diagnostics import Diagnostics
from aia.evaluation.examples import Example, ExampleSample
from aia.evaluation.paired import Estimate, PairedSums
from aia.evaluation.purchases import PurchaseCounts
from aia.evaluation.results import SCHEMA, ConstantAnswer, EvaluationResult, Gain, Point, as_curve
from aia.evaluation.scoring import REFERENCE, ModelScores, PointScore, ScoredRows
from aia.frontier.holdings import Holdings
from aia.frontier.points import LEARNED, STATIC, THRESHOLD, Frontier, OperatingPoint
from aia.frontier.runs import Runs
from aia.model.choice import Choice, other_spends, point_at_cost
from aia.model.fitted import Fitted
from aia.model.notices import announce
from aia.options.model_use import EvaluateOptions
from aia.policies.families import Plan
from aia.policies.long_paths import LongPaths
from aia.policies.reference import Reference, best_in_hindsight
from aia.runtime.executor import Executor, executing, serial_linear_algebra
from aia.runtime.progress import stage
from aia.serving.allowances import BatchAccount, allowance_alone
from aia.serving.answers import field_column
from aia.serving.batches import rows_in_a_chunk
from aia.serving.rationing import affordable, rationed
from aia.serving.spending import Reread, over_shards_within_spend, rereading
from aia.tasks.reader import Chunk, Reader
from aia.training.grouping import trained_group

# A point's policy and setting.
PointKey = tuple[str, float | None]
_CHOSEN, _FULL, _CONSTANT = ("chosen", None), ("full", None), ("constant", None)
_CURVES_TO_BEAT = (LEARNED, STATIC, THRESHOLD, "random")
_REFERENCE_LAMBDAS = (1e-6, *np.geomspace(0.5, 500, 13).round(2).tolist())
_REFERENCE_PATIENCE = 12
_REFERENCE_SHORTLIST = 24


def evaluate(
    model: Fitted, choice: Choice, data: Any, options: EvaluateOptions
) -> tuple[EvaluationResult, list[Example]]:
    """Measures a model on labelled data. Returns the result, and as many explained rows as --examples asks for."""
    options = model.with_reading(options)
    reader = Reader.labelled(model.task, options, model.label_column, model.target.kind)
    reader.most_rows = rows_in_a_chunk(model)
    empty = Evaluator(model, choice, options.get("diagnostics", False), options.get("examples", 0))
    jobs = 1 if model.training.own_code else options.get("jobs")
    with (
        executing(jobs, options.get("scheduler")) as executor,
        open_sources(data, options, split="test") as sources,
        serial_linear_algebra(),
    ):
        reader.extra = trained_group(model.training.group, sources)
        reread = None if executor.cluster else rereading(reader, data, sources, executor)
        job = partial(empty.of_shard, executor, reread)
        total, account = over_shards_within_spend(model, choice.spend, reader, sources, executor, job)
        if not total.rows:
            raise reader.nothing_usable(sources)
        announce(model, choice)
        account.announce(model.task.unit)
        total.announce()
        return total.result(reader, account.bill.moved), total.examples.explained(choice)


class Evaluator(Accumulator):
    """Accumulates every statistic of an evaluation. Each batch and shard gets its own, and those are summed."""

    def __init__(self, model: Fitted, choice: Choice, diagnostics: bool, examples: int) -> None:
        self._model, self._choice, self._example_count = model, choice, examples
        self.diagnostics = Diagnostics(model, choice) if diagnostics else None
        self._curves = _curve_keys(model, choice)
        # On a curve, the chosen point runs on its own, without the account.
        on_curves = {
            key: choice if key == _key(choice.point) else choice.for_rival(OperatingPoint(*key, 0, 0))
            for keys in self._curves.values()
            for key in keys
        }
        self.scores = ModelScores(model, choice, on_curves)
        self.reference = {
            lam: PointScore(model, choice.for_rival(OperatingPoint(REFERENCE, lam, 0, 0)))
            for lam in (own * model.frontier.span for own in _REFERENCE_LAMBDAS)
        }
        self._spend_choices = _other_spends(model, choice)
        self.spends = {spend: PointScore(model, own) for spend, own in self._spend_choices.items()}
        self.gains = _Gains(model, choice, self._curves)
        self.purchases = PurchaseCounts(model.task.part_names)
        self.anytime = AnytimeCurve()
        # At the chosen point, by the codes of the true label and of the answer.
        self.confusion: Counter[tuple[int, int]] = Counter()
        self.examples = ExampleSample(model, examples)

    @property
    def rows(self) -> int:
        return self.scores.full.rows

    def of_shard(
        self, executor: Executor, reread: Reread | None, account: BatchAccount, _: int, rows: Iterator[Chunk]
    ) -> "Evaluator":
        """Returns a new evaluator that has scored a shard's rows."""
        model, total = self._model, self._fresh()
        chunks = through_account(model, self._choice, account, rows, reread)
        batches = rebatched((labelled_rows(model.task, chunk) for chunk in chunks), rows_at_once(model))
        with stage("Evaluating") as advance:
            for part in executor.overlap(self._of_batch, batches):
                total.absorb(part)
                advance(part.rows)
        return total

    def announce(self) -> None:
        """Warns of anything about the rows that makes the figures misleading."""
        self.scores.warn_of_unseen_labels()
        self.purchases.announce_gaps()
        self.scores.overlap.warn_of_figures()

    def result(self, reader: Reader, moved: int) -> EvaluationResult:
        model, choice, scores = self._model, self._choice, self.scores
        curves = {name: [scores.others[key] for key in keys] for name, keys in self._curves.items()}
        curves[REFERENCE] = list(self.reference.values())
        confusion: dict[str, dict[str, int]] = {}
        for (label, answer), count in sorted(self.confusion.items()):
            confusion.setdefault(model.target.names[label], {})[model.target.names[answer]] = count
        result: EvaluationResult = {
            "schema": SCHEMA,
            "rows": self.rows,
            "skipped": reader.skips.counts,
            "filtered": reader.filtered,
            "unseen_labels": dict(scores.unseen_labels),
            "seen_share": scores.overlap.share,
            "target": model.target.kind,
            "loss": model.target.loss.name,
            "unit": model.task.unit,
            "promised_accuracy": choice.promised.get("accuracy"),
            "promised_coverage": choice.promised.get("coverage"),
            "positive": None if choice.positive is None else model.target.values[choice.positive],
            "promised_recall": choice.promised.get("recall"),
            "full": scores.full.result(),
            "chosen": scores.chosen.result(),
            "moved": moved,
            "gains": self.gains.of_chosen_point(),
            "constant": self.gains.constant_answer(),
            "other_spends": [cast(Point, {**own.result(), "spend": s}) for s, own in self.spends.items()],
            "curves": {name: as_curve([score.result() for score in own]) for name, own in curves.items()},
            "anytime": self.anytime.summary(),
            "purchases": self.purchases.purchases(),
            "lacking": self.purchases.gaps(),
            "confusion": confusion,
        }
        if self.diagnostics:
            result["diagnostics"] = self.diagnostics.summary()
        return result

    def _fresh(self) -> "Evaluator":
        return Evaluator(self._model, self._choice, self.diagnostics is not None, self._example_count)

    def _of_batch(self, table: pa.Table) -> "Evaluator":
        part = self._fresh()
        part.examples.add(table)
        for scored in part.scores.add(table):
            part._add(scored)
        return part

    def _add(self, scored: ScoredRows[PointKey]) -> None:
        model, batch, runs, paths = self._model, scored.batch, scored.runs, scored.paths
        self.gains.add(scored)
        self.purchases.add(batch.items, paths)
        errors = scored.choice.target(model).errors(paths.beliefs, batch.labels[paths.episodes])
        self.anytime.add(paths, errors, self._horizons(runs, paths))
        belief = paths.outcome().belief
        deciding = scored.choice.target_for(model, belief, scored.holdings)
        self.confusion.update(deciding.confusions(belief, batch.labels))
        for spend, score in self.spends.items():
            _score_within_spend(model, self._spend_choices[spend], score, batch, runs)
        # To the reference, a label that the model cannot give is as good as any other.
        known = model.target.nearest_known(batch.labels)
        objective = Objective(model.target, 0.0, known, np.full(len(batch), model.frontier.full_cost))
        reference = _reference_paths(runs, objective, self._model.frontier)
        for lam, score in self.reference.items():
            score.add(batch, best_in_hindsight(reference, replace(objective, lam=lam)))
        if self.diagnostics:
            self.diagnostics.add(batch)

    def _horizons(self, runs: Runs, paths: Paths) -> Floats:
        """Returns the cost up to which each row's anytime curve runs: the cap, the trained budget or the full cost."""
        if runs.budgets is not None:
            return runs.budgets
        frontier, point = self._model.frontier, self._choice.point
        if frontier.is_anytime and point == frontier.default():
            return np.full(len(paths.counts), point.setting)
        return runs.items.full_costs


class _Gains(Accumulator):
    """Accumulates the chosen point's paired gains over buying everything, the baselines and a constant answer."""

    def __init__(self, model: Fitted, choice: Choice, curves: Mapping[str, Sequence[PointKey]]) -> None:
        self._target = model.target
        self._curves = {name: curves[name] for name in _CURVES_TO_BEAT}
        self._keys = list(dict.fromkeys(key for keys in self._curves.values() for key in keys))
        self.compared = PairedSums([_CHOSEN, _FULL, *self._keys])
        # A constant answer is never hedged, so it is compared by the plain loss.
        self.plain = PairedSums([_CHOSEN, _FULL, _CONSTANT])
        self._belief = model.target.prior[None]
        if "recall" in choice.promised:
            # The commonest label would not keep the promise. Calling every row positive does.
            self._belief = (np.arange(self._belief.size) == choice.positive)[None].astype(float)
        self.constant = model.target.tally()

    def add(self, scored: ScoredRows[PointKey]) -> None:
        batch, chosen, full = scored.batch, scored.chosen, scored.full
        points = [chosen, full, *(scored.others[key] for key in self._keys)]
        self.compared.add([own.compared for own in points], [own.costs for own in points], batch.groups)
        beliefs, free = self._belief.repeat(len(batch), axis=0), np.zeros(len(batch))
        constant = self.constant.add(batch.labels, beliefs, free, batch.items.full_costs)
        self.plain.add([chosen.losses, full.losses, constant], [chosen.costs, full.costs, free], batch.groups)

    def of_chosen_point(self) -> dict[str, Gain]:
        rivals = {"everything": self.compared.loss(_FULL)}
        rivals |= {name: self.compared.loss_at_cost_of(_CHOSEN, keys) for name, keys in self._curves.items()}
        gains = {name: self._gain(self.compared, _CHOSEN, rival) for name, rival in rivals.items()}
        return gains | {"constant": self._gain(self.plain, _CHOSEN, self.plain.loss(_CONSTANT))}

    def constant_answer(self) -> ConstantAnswer:
        metrics = self.constant.metrics()
        return {
            "answer": field_column(self._target.answer_fields(self._belief)["label"], 1)[0].as_py(),
            "accuracy": metrics["accuracy"],
            "loss": metrics["loss"],
            "rmse": cast(float | None, metrics.get("rmse")),
            "mae": cast(float | None, metrics.get("mae")),
            "gain_of_everything": self._gain(self.plain, _FULL, self.plain.loss(_CONSTANT)),
        }

    def _gain(self, sums: PairedSums, own: PointKey, rival: Estimate) -> Gain:
        scale = self._target.loss_fields(1.0)["loss"]
        gain, margin = (scale * figure for figure in sums.difference(rival, sums.loss(own)))
        return {"gain": gain, "interval": [gain - margin, gain + margin]}


def _score_within_spend(model: Fitted, asked: Choice, score: PointScore, batch: Batch, runs: Runs) -> None:
    """Scores an alternative --spend value, rationed as `predict` would if these rows were the whole batch."""
    outcome, holdings = score.run(runs)
    choice, items = affordable(model, asked, batch.items), batch.items
    allowance = allowance_alone(choice.spend, items.full_costs)
    if choice is not asked or not allowance.covers(outcome.spent.sum()):
        ended, _ = rationed(model, choice, items, allowance)
        outcome = Outcome(ended.belief, ended.spent, ended.counts - len(items.free_parts))
        holdings = Holdings(ended.parts, ended.counts, ended.strayed, items)
    score.add(batch, outcome, holdings, choice)


def _reference_paths(runs: Runs, objective: Objective, frontier: Frontier) -> Paths:
    """Returns the paths along which the reference, which sees the label, picks its best stop."""
    if runs.order.slots == 1:
        return runs.paths(Plan(keep_buying))
    environment = runs.environment(Plan(keep_buying))
    greedy = Reference(environment, replace(objective, lam=1e-3 * objective.loss.span), _REFERENCE_PATIENCE)
    fixed = frontier.baselines[STATIC].plan(1).chooser
    if runs.order.slots >= VERY_MANY_PARTS and isinstance(fixed, LongPaths):
        # Trying every part at every step would take many times as long as the rest of the evaluation.
        shortlist = np.isin(np.arange(runs.order.slots), fixed.order.slots[:_REFERENCE_SHORTLIST])
        greedy = replace(greedy, shortlist=shortlist)
    return record(environment, greedy, environment.start(np.arange(len(objective.labels))))


def _key(point: OperatingPoint) -> PointKey:
    return point.policy, point.setting


def _other_spends(model: Fitted, choice: Choice) -> dict[str, Choice]:
    """Returns the few other --spend values that the summary offers, each with the point that it picks."""
    if choice.budget is not None and model.order.slots > 1:
        return {}  # There --spend changes the policy, so these points would not be what it runs.
    spends = other_spends(model, choice.point, choice.positive if "recall" in choice.promised else None)
    return {
        spend: replace(choice.for_rival(point), spend=Amount.parse(spend, option("spend")))
        for spend, point in spends.items()
    }


def _curve_keys(model: Fitted, choice: Choice) -> dict[str, list[PointKey]]:
    """Chooses the points of each curve. The curve "aia" has those that `predict` runs, whatever their policy."""
    frontier, positive = model.frontier, choice.positive if "recall" in choice.promised else None
    everything, nothing = _key(frontier.everything), (STATIC, 0.0)
    picked = [_key(point_at_cost(model, cost, positive)) for cost in frontier.shown_costs()]
    picked.append(_key(choice.point))
    # A baseline that the model runs must not look worse on its own curve for want of that very point.
    curves = {
        name: [(name, setting) for setting in frontier.shown_settings(name)]
        + [key for key in picked if key[0] == name]
        for name in (LEARNED, *frontier.baselines)
    }
    return {
        "aia": [*picked, everything],
        **curves,
        # These buy at least one part, so they borrow the point that buys nothing, to be compared below that.
        LEARNED: [nothing, *curves[LEARNED], everything],
        THRESHOLD: [nothing, *curves[THRESHOLD]],
    }
