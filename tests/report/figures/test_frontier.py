import numpy as np
import pytest

from aia.core.errors import UsageError
from aia.report.figures.frontier import best_baseline, frontier
from tests.support import patients


@pytest.fixture(scope="module")
def evaluation(table_model):
    return table_model.evaluate(patients(100, seed=4), spend="40%")


def made_up(report, costs, accuracies, chosen):
    points = [
        report["chosen"]
        | {"cost": cost, "accuracy": own, "accuracy_interval": [own - 0.05, min(own + 0.05, 1)]}
        for cost, own in zip(costs, accuracies, strict=True)
    ]
    curves = dict.fromkeys(report["curves"], points)
    return report | {"curves": curves, "chosen": points[chosen], "full": points[-1]}


def caption(axes):
    return axes.figure.legends[0].get_texts()[0].get_text()


def test_it_draws_the_measured_points_and_their_intervals(evaluation):
    report = evaluation.to_dict()
    [axes] = frontier(report).axes
    lines = {line.get_label(): line.get_xydata() for line in axes.lines}
    for name, points in {
        "frontier": report["curves"]["aia"],
        "baseline": report["curves"][best_baseline(report)],
        "everything": [report["full"]],
        "chosen point": [report["chosen"]],
    }.items():
        assert {(point["cost"], point["accuracy"]) for point in points} <= set(map(tuple, lines[name]))
    ends = {(point["cost"], end) for point in report["curves"]["aia"] for end in point["accuracy_interval"]}
    assert ends <= set(map(tuple, axes.collections[0].get_paths()[0].vertices))
    assert f"Chosen point: {report['chosen']['accuracy']:.1%} accurate" in caption(axes)


@pytest.mark.parametrize(
    ("costs", "accuracies", "chosen", "scale"),
    [
        ([0], [0.5], 0, "linear"),
        ([0, 0.001, 0.01, 5000], [0.3, 0.9, 0.99, 1], 2, "symlog"),
    ],
    ids=["one point", "orders of magnitude"],
)
@pytest.mark.parametrize("narrow", [False, True])
def test_the_legend_fits_the_figure_and_covers_no_line(evaluation, costs, accuracies, chosen, scale, narrow):
    figure = frontier(
        made_up(evaluation.to_dict(), costs, accuracies, chosen) | {"unit": "characters"}, narrow
    )
    figure.draw_without_rendering()
    [axes], legend = figure.axes, figure.legends[0].get_window_extent()
    assert axes.get_xscale() == scale
    assert np.all((figure.bbox.min <= legend.min) & (legend.max <= figure.bbox.max))
    assert not legend.overlaps(axes.get_tightbbox())


def test_the_suffix_picks_the_format(evaluation, tmp_path):
    for name, start in (("a.SVG", b"<?xml"), ("a.pdf", b"%PDF")):
        evaluation.plot(tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)
    with pytest.raises(UsageError, match="PNG, SVG or PDF"):
        evaluation.plot(tmp_path / "a.jpg")


def test_dollars_are_no_formula(evaluation):
    report = evaluation.to_dict() | {"unit": "$", "loss": r"$\bad$"}
    [axes] = frontier(report).axes
    assert r"$\bad$ loss" in caption(axes)
    assert axes.get_xticklabels()[1].get_text() == "$0"


def test_under_recall_it_draws_the_precision_that_the_verdict_gives(table_model):
    report = table_model.evaluate(patients(100, seed=4), recall="80%", spend="20%").to_dict()
    [axes] = frontier(report).axes
    [chosen] = (line.get_ydata()[0] for line in axes.lines if line.get_label() == "chosen point")
    assert chosen == pytest.approx(report["chosen"]["by_label"]["ill"]["precision"])
    assert f"finds {report['chosen']['by_label']['ill']['recall']:.1%}" in caption(axes)
