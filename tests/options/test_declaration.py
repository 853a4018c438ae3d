"""Options are declared once, and Python and the command line both see them."""

import inspect
import pydoc

import pytest

import aia
from aia.cli.main import cli
from aia.options.declaration import declared
from aia.options.model_use import CalibrateOptions, EvaluateOptions, PredictOptions
from aia.options.point import PointOptions
from aia.options.training import TrainOptions


@pytest.mark.parametrize(
    ("command", "function", "kind"),
    [
        ("train", aia.train, TrainOptions),
        ("predict", aia.Model.predict, PredictOptions),
        ("eval", aia.Model.evaluate, EvaluateOptions),
        ("calibrate", aia.Model.calibrate, CalibrateOptions),
        ("explain", aia.Model.predict_one, PointOptions),
        ("ask", aia.Model.start, PointOptions),
    ],
)
def test_every_option_is_in_the_shell_the_signature_and_the_help(command, function, kind):
    assert {parameter.name for parameter in cli.commands[command].params} >= declared(kind).keys()
    assert inspect.signature(function).parameters.keys() >= declared(kind).keys()
    shown = " ".join(pydoc.render_doc(function).split())
    assert all(option.help in shown for _, option in declared(kind).values())


@pytest.mark.parametrize("caught", [aia.AiaError, TypeError])
def test_a_mistyped_option_names_the_nearest(caught):
    with pytest.raises(caught, match='The nearest is "label"'):
        aia.train(data="absent.csv", lable="y")
