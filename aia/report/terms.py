"""The words that the report of an evaluation needs to explain."""

from typing import Any

from aia.core.units import is_counted
from aia.report.measures import measures_of

_POLICIES = {
    "Everything": "Buying all the parts. Savings and losses are measured against it.",
    "Frontier": "The best that the model does at each cost. A point is one choice on it, which --spend picks.",
    "Learned policy": "Decides for each row which part to buy next, and when to stop.",
    "Fixed order": "A baseline that buys the same parts for every row.",
    "Confidence threshold": "A baseline that buys in that order, and stops once it is sure enough.",
    "95% interval": "How far a figure might move on other rows like these. More rows make it narrower.",
}
_CASCADE = {"Cascade": "A baseline that asks a few models in turn, until the answer is sure enough."}
_MEASURES = {
    "loss": {
        "Loss": "What the mistakes count for, on average over the rows. Some count for more than others."
    },
    "rmse": {"RMSE": "The root of the mean squared error, in the label's unit."},
    "mae": {"MAE": "The mean size of the error, in the label's unit."},
    "auroc": {
        "Recall, precision": "The share of the positive rows that is found; and of the rows that are called positive, "
        "the share that is so.",
        "AUROC": "The chance that a positive row is ranked above a negative one: 0.5 for a guess, and 1 at best.",
    },
    "specificity": {
        "Hedged": "An answer may be a group of labels. It is right if the group holds the true label.",
        "Specificity": "How much the right answers say: 0 for the group of all labels, and 1 for a single label.",
    },
}
_PARTS = {
    "sentences": "a sentence",
    "words": "a sentence, priced by its words",
    "characters": "a sentence, priced by its characters",
    "tokens": "a sentence, priced by its tokens",
    "columns": "a column of the table",
    "patches": "a patch of the image",
    "channels": "one description of the whole image",
    "steps": "the next steps of the series",
}


def terms_of(report: dict[str, Any]) -> dict[str, str]:
    unit = report["unit"]
    part = f": here, {_PARTS[unit]}" if unit in _PARTS else ", at the price that the model was trained with"
    cost = (
        f"The {unit} that one row bought"
        if is_counted(unit)
        else "The prices of the parts that one row bought"
    )
    return {
        "Part": f"What can be bought{part}. The model sees a part only once it has bought it.",
        "Cost": f"{cost}. The figures are means, and a share is of the cost of everything.",
        **_POLICIES,
        **(_CASCADE if "cascade" in report["curves"] else {}),
        **_MEASURES.get(measures_of(report).comparison.field, {}),
    }
