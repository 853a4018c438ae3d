"""What holds for every task, predictor and policy. Images and series are checked in the same way beside their tasks."""

from dataclasses import asdict, dataclass
from functools import cache

import pyarrow as pa
import pytest

import aia
from aia.frontier.choice import Choice
from aia.frontier.points import OperatingPoint
from aia.predictors.registry import LEARNERS
from aia.serving import batches, single
from tests.support import PRICES, patients, reviews

TEXT_CASES = {
    "text": {},
    "text-by-words": {"cost_unit": "words"},
    "text-search-engine": {"engine": "search", "rollin": "mix", "splitter": "punkt"},
    "text-two-stage": {"order": "free", "cost_unit": "chars"},
    "text-one-selector": {"order": "free", "method": "l2s", "rollout": "ref"},
    "text-anytime": {"order": "free", "method": "anytime", "budget": 3, "lam": None},
}
# These take only columns of class scores, and are checked on such data beside their tasks.
FOR_CLASS_SCORES = ("confidences", "pooled")
TABLE_CASES = {
    **{
        f"table-{name}": {"predictor": name, "order": "sequential"}
        for name in LEARNERS["columns"]
        if name not in FOR_CLASS_SCORES
    },
    "table-two-stage": {},
    "table-one-selector": {"method": "l2s", "predictor": "linear", "loss": "log"},
    "table-paper": {"paper": True},
    "table-anytime": {"method": "anytime", "budget": 25, "lam": None},
}
CASES = TEXT_CASES | TABLE_CASES


@dataclass
class Case:
    model: aia.Model
    test: pa.Table
    is_text: bool

    def plans(self, budget=None):
        """The answers of every family of policies, each at a point that stops somewhere in the middle."""
        fitted = self.model._fitted
        frontier = fitted.frontier
        points = [curve.at_cost(0.6 * frontier.full_cost) for curve in frontier.curves.values()]
        for point in [*points, frontier.everything, OperatingPoint("random", 2, 0, 0)]:
            yield (
                point,
                lambda data, point=point: pa.concat_tables(
                    batches.predict(fitted, Choice(point, "", budget), data, {})
                ),
            )

    def parts_of(self, row):
        if self.is_text:
            return dict(
                enumerate(
                    self.model._fitted.task.show(single.one_row(self.model._fitted, self.test, row, {}))[0]
                )
            )
        [cells] = self.test[row : row + 1].to_pylist()
        panel = {name: cells.pop(name) for name in ("panel_a", "panel_b")}
        return {name: cell for name, cell in cells.items() if name != "diagnosis"} | {"panel": panel}


def train(name, **changes):
    data, options = (reviews(120), {}) if name in TEXT_CASES else (patients(120), {"costs": PRICES})
    return aia.train(data, **{"lam": [0.05, 0.4], "jobs": 1} | options | CASES[name] | changes)


@cache
def build(name):
    return Case(
        train(name), reviews(25, seed=1) if name in TEXT_CASES else patients(25, seed=1), name in TEXT_CASES
    )


@pytest.fixture(params=CASES)
def case(request):
    return build(request.param)


def test_no_part_is_bought_twice(case):
    for point, predict in case.plans():
        for row in predict(case.test).to_pylist():
            assert len(set(row["parts"])) == len(row["parts"]) <= row["total_parts"]
            assert point.setting is not None or (len(row["parts"]), row["cost"]) == (
                row["total_parts"],
                row["full_cost"],
            )


@pytest.mark.parametrize("budget", ["0", "6", "45%"])
def test_a_budget_is_never_exceeded(case, budget):
    from aia.core.amounts import Amount

    cap = Amount.parse(budget, "--budget")
    for _, predict in case.plans(cap):
        answers = predict(case.test)
        assert (answers["cost"].to_numpy() <= cap.of(answers["full_cost"].to_numpy()) + 1e-9).all()


def with_unbought_changed(case, answers):
    """Prices may be seen before buying, so a sentence keeps its length and its spaces."""
    rows = []
    for number, (row, answer) in enumerate(zip(case.test.to_pylist(), answers, strict=True)):
        if case.is_text:
            parts = case.parts_of(number).items()
            row["text"] = " ".join(
                text if at in answer["parts"] else text.replace(" was ", " not ").replace(" saw ", " ate ")
                for at, text in parts
            )
        else:
            other = {
                "ward": "north",
                "screen": -7.0,
                "confirm": 9.0,
                "panel_a": 5.0,
                "panel_b": not row["panel_b"],
            }
            row |= {name: cell for name, cell in other.items() if name.split("_")[0] not in answer["parts"]}
        rows.append(row)
    return pa.Table.from_pylist(rows, case.test.schema)


def test_changing_an_unbought_part_changes_nothing(case):
    changed_any = False
    for _, predict in case.plans():
        answers = predict(case.test)
        changed = with_unbought_changed(case, answers.to_pylist())
        changed_any |= changed != case.test
        assert predict(changed) == answers
    assert changed_any


def test_an_answer_does_not_depend_on_the_other_rows(case):
    together = case.model.predict(case.test, spend="60%").to_pylist()
    for row in (0, 7, 24):
        [alone] = case.model.predict(case.test[row : row + 1], spend="60%").to_pylist()
        assert alone | {"row": row, "confidence": 0, "probabilities": 0} == together[row] | {
            "confidence": 0,
            "probabilities": 0,
        }
        assert alone["probabilities"] == pytest.approx(together[row]["probabilities"], abs=2e-6)


@pytest.mark.parametrize("point", [{}, {"spend": "60%"}, {"spend": "100%", "budget": 12}])
def test_batch_and_live_runs_agree(case, point):
    for row, batch in enumerate(case.model.predict(case.test[:12], **point).to_pylist()):
        parts = case.parts_of(row)
        jumps = case.is_text and case.model._fitted.order.slots > 1
        if jumps and case.model._fitted.task.unit != "sentences":
            pytest.skip("a jump weighs the prices of sentences that a live caller has yet to supply")
        episode = case.model.start(total_parts=len(parts) if jumps else None, **point)
        live = asdict(episode.run({part: lambda value=value: value for part, value in parts.items()}))
        assert [live[name] for name in ("parts", "label", "cost")] == [
            batch[name] for name in ("parts", "label", "cost")
        ]
        assert live["probabilities"] == pytest.approx(batch["probabilities"], abs=2e-6)


def test_a_saved_model_answers_as_it_did(case, tmp_path):
    case.model.save(tmp_path / "m.aia")
    assert (
        aia.load(tmp_path / "m.aia").evaluate(case.test).to_dict() == case.model.evaluate(case.test).to_dict()
    )


@pytest.mark.parametrize(
    "name", ["text", "text-search-engine", "table-two-stage", "table-paper", "table-anytime"]
)
def test_a_seed_fixes_the_model_at_any_number_of_jobs(name, tmp_path):
    models = {"first": build(name).model, "again": train(name, jobs=2), "other": train(name, seed=1)}
    for label, model in models.items():
        model.save(tmp_path / label)
    first, again, other = ((tmp_path / label).read_bytes() for label in models)
    assert first == again != other
