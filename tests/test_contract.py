"""What holds for every task, target, predictor and policy."""

import tempfile
from dataclasses import asdict, dataclass
from functools import cache

import pyarrow as pa
import pytest

import aia
from aia.core.amounts import Amount
from aia.frontier.points import OperatingPoint
from aia.model.choice import Choice
from aia.predictors.registry import LEARNERS
from aia.serving import batches
from tests.contract_data import TASKS
from tests.number_data import blurred
from tests.support import PRICES, fitted_of

TEXT_CASES = {
    "text": {},
    "text-by-words": {"cost_unit": "words"},
    "text-search-engine": {"engine": "search", "rollin": "mix", "splitter": "punkt"},
    "text-two-stage": {"order": "free", "cost_unit": "chars"},
    "text-one-selector": {"order": "free", "method": "l2s", "rollout": "ref"},
    "text-anytime": {"order": "free", "method": "anytime", "budget": 3, "lam": None},
}
# These take only columns of class scores or of answers, and are checked on such data in tests of their own.
FOR_OTHER_COLUMNS = ("confidences", "pooled", "votes")
TABLE_CASES = {
    **{
        f"table-{name}": {"predictor": name, "order": "sequential"}
        for name in LEARNERS["columns"]
        if name not in FOR_OTHER_COLUMNS
    },
    "table-two-stage": {},
    "table-one-selector": {"method": "l2s", "predictor": "linear", "loss": "log"},
    "table-paper": {"paper": True},
    "table-anytime": {"method": "anytime", "budget": 25, "lam": None},
}
SERIES_CASES = {f"series-{name}": {"predictor": name} for name in LEARNERS["steps"]}
CHANNEL_PRICES = {"colour": 1, "lines": 2, "tiny-image": 4}
IMAGE_CASES = {
    "image-patches": {"grid": "2x2"},
    "image-paper": {"grid": "2x2", "paper": True},
    "image-channels": {
        "part_type": "channels",
        "costs": CHANNEL_PRICES,
        "method": "anytime",
        "budget": 3,
        "lam": None,
    },
}
NUMBER_CASES = {
    "text-number": {"target": "number"},
    "table-number": {"target": "number"},
    "table-number-linear": {
        "target": "number",
        "predictor": "linear",
        "order": "sequential",
        "loss": "absolute",
    },
    "series-number": {"target": "number"},
}
# A case's name starts with its task's.
CASES = TEXT_CASES | TABLE_CASES | SERIES_CASES | IMAGE_CASES | NUMBER_CASES
# Sums of floats depend a little on the size of the batch.
ROUNDED = ("label", "interval", "confidence", "probabilities")
TASK_OPTIONS = {
    "table": {"costs": PRICES},
    "series": {"window": TASKS["series"].window},
    "image": {"encoder": "none"},
}


@dataclass
class Case:
    model: aia.Model
    test: pa.Table
    task: str

    def plans(self, budget=None):
        """The answers of every family of policies, each at a point that stops somewhere in the middle."""
        fitted = fitted_of(self.model)
        frontier = fitted.frontier
        points = [curve.at_cost(0.6 * frontier.full_cost) for curve in frontier.curves.values()]
        for point in [*points, frontier.everything, OperatingPoint("random", 2, 0, 0)]:
            yield (
                point,
                lambda data, point=point: pa.concat_tables(
                    batches.BatchRun(fitted, Choice(point, "", budget), {}).tables(data)
                ),
            )


def rows_for(name, count, seed=0):
    rows = TASKS[name.split("-")[0]].rows(count, seed)
    return blurred(rows, seed) if name in NUMBER_CASES else rows


def assert_same_answer(one, other):
    for name in one.keys() & other.keys() - {"row"}:
        assert one[name] == (pytest.approx(other[name], abs=2e-6) if name in ROUNDED else other[name])


def train(name, **changes):
    task = name.split("-")[0]
    options = {"lam": [0.05, 0.4], "jobs": 1} | TASK_OPTIONS.get(task, {}) | CASES[name] | changes
    with tempfile.TemporaryDirectory() as cache_dir:
        return aia.train(rows_for(name, TASKS[task].training_rows), cache_dir=cache_dir, **options)


@cache
def build(name):
    task = name.split("-")[0]
    return Case(train(name), rows_for(name, TASKS[task].test_rows, seed=1), task)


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
    cap = Amount.parse(budget, "--budget")
    for _, predict in case.plans(cap):
        answers = predict(case.test)
        assert (answers["cost"].to_numpy() <= cap.of(answers["full_cost"].to_numpy()) + 1e-9).all()


# Every channel describes all the pixels. tests/tasks/image shows that an unbought one is never computed.
@pytest.mark.parametrize("case", [name for name in CASES if name != "image-channels"], indirect=True)
def test_changing_an_unbought_part_changes_nothing(case):
    changed_any = False
    for _, predict in case.plans():
        answers = predict(case.test)
        rows = zip(case.test.to_pylist(), answers["parts"].to_pylist(), strict=True)
        altered = [TASKS[case.task].altered_outside(case.model, row, bought) for row, bought in rows]
        changed = pa.Table.from_pylist(altered, case.test.schema)
        changed_any |= changed != case.test
        assert predict(changed) == answers
    assert changed_any


def test_an_answer_does_not_depend_on_the_other_rows(case):
    together = case.model.predict(case.test, spend="60%").to_pylist()
    for row in (0, len(together) // 3, len(together) - 1):
        [alone] = case.model.predict(case.test[row : row + 1], spend="60%").to_pylist()
        assert_same_answer(alone, together[row])


@pytest.mark.parametrize("point", [{}, {"spend": "60%"}, {"spend": "100%", "budget": 12}])
def test_batch_and_live_runs_agree(case, point):
    rows = case.test[:12]
    for row, batch in zip(rows.to_pylist(), case.model.predict(rows, **point).to_pylist(), strict=True):
        parts = TASKS[case.task].parts(case.model, row)
        jumps = case.task == "text" and fitted_of(case.model).order.slots > 1
        if jumps and fitted_of(case.model).task.unit != "sentences":
            pytest.skip("a jump weighs the prices of sentences that a live caller has yet to supply")
        episode = case.model.start(total_parts=len(parts) if jumps else None, **point)
        live = asdict(episode.run({part: lambda value=value: value for part, value in parts.items()}))
        assert_same_answer(batch, {name: live[name] for name in ("parts", "cost", *ROUNDED)})


def test_a_saved_model_answers_as_it_did(case, tmp_path):
    case.model.save(tmp_path / "m.aia")
    assert (
        aia.load(tmp_path / "m.aia").evaluate(case.test).to_dict() == case.model.evaluate(case.test).to_dict()
    )
