import pytest

from aia.core.sampling_error import wilson_interval
from aia.report.summary import verdict

OPENING = "For 53% of the full cost, the model is 83% accurate (95% interval: 74 to 90). "
EVERYTHING = "Reading every sentence gives 86%. "


def evaluation(doubt=0.05, policy="learned", constant=0.5, everything=0.86, **rivals):
    """Of 83 rows. Every paired interval reaches `doubt` to either side."""
    own = 69 / 83

    def point(accuracy, **fields):
        return {"accuracy": accuracy, "cost": 53, "auroc": None, **fields}

    def gain(accuracy, over):
        return {"gain": accuracy - over, "interval": [accuracy - over - doubt, accuracy - over + doubt]}

    rivals = {"learned": own, "static": 0.81, "threshold": 0.82, "random": 0.7} | rivals
    return {
        **dict.fromkeys(("promised_accuracy", "promised_recall")),
        "rows": 83,
        "unit": "sentences",
        "target": "class",
        "loss": "zero-one",
        "chosen": point(own, policy=policy, cost_fraction=0.53, accuracy_interval=wilson_interval(69, 83)),
        "full": point(everything, cost=100),
        "curves": {name: [point(accuracy)] for name, accuracy in rivals.items()},
        "gains": {
            name: gain(own, accuracy)
            for name, accuracy in (rivals | {"everything": everything, "constant": constant}).items()
        },
        "constant": point(constant, answer="no", gain_of_everything=gain(everything, constant)),
    }


@pytest.mark.parametrize(
    ("given", "rest"),
    [
        (
            {},
            "At the same cost, 83 rows show no clear difference from the confidence threshold (82%) or the "
            "fixed order (81%).",
        ),
        ({"static": 0.9}, "At the same cost, the fixed order (90%) does better."),
        ({"static": 0.6, "threshold": 0.9}, "At the same cost, the confidence threshold (90%) does better."),
        ({"random": 0.9}, "At the same cost, buying at random (90%) does better."),
        (
            {"static": 0.7},
            "At the same cost, the model beats the fixed order (70%), and 83 rows show no clear "
            "difference from the confidence threshold (82%).",
        ),
        (
            {"policy": "threshold", "static": 0.7, "learned": 0.9},
            "At the same cost, the model beats the fixed order (70%). Here the model itself runs a baseline, the "
            "confidence threshold. On these rows, its learned policy would do better (90%).",
        ),
        (
            {"constant": 0.88},
            'On 83 rows, the model is no better than always answering "no" (88%), even when it buys everything.',
        ),
        (
            {"constant": 0.82},
            'On 83 rows, the model is not clearly better than always answering "no" (82%), even when it buys '
            "everything.",
        ),
        (
            {"constant": 0.8},
            'At this cost the model is not clearly better than always answering "no" (80%), so spend more.',
        ),
        (
            {"constant": 0.84, "doubt": 0.01},
            'At this cost the model is no better than always answering "no" (84%), so spend more.',
        ),
    ],
)
def test_it_claims_only_what_the_rows_show(given, rest):
    assert verdict(evaluation(**given)) == OPENING + EVERYTHING + rest


def test_a_significant_loss_is_stated_with_its_interval():
    assert verdict(evaluation(doubt=0.01)) == OPENING + (
        "That is 2.9 percentage points less accurate than reading every sentence (95% interval: 1.9 to 3.9). "
        "At the same cost, the model beats the confidence threshold (82%) and the fixed order (81%)."
    )


def test_nearly_all_right_is_not_all_right():
    assert "every sentence gives 99.8%" in verdict(evaluation(everything=0.998, doubt=0.2))
