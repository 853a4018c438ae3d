"""Upgrades the manifest of an older model file to the current format. See docs/contributing.md.

A migration changes the manifest's JSON in place. It uses no class of the package, since those may change later.
"""

import re
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

import numpy as np

from aia.core.arrays import Bools, Ints

Node = dict[str, Any]
Step = Callable[[Node], None]
# As format 1 had them: what the trees got for a missing number, and the most indicators of one category column.
_GAP_AMONG_NUMBERS = -1e30
_MOST_INDICATORS = 24
# LightGBM's decision_type of a split on a number: with no rule for NaN, and with NaN sent to either side.
_NO_RULE, _NAN_RIGHT, _NAN_LEFT = "2", "8", "10"


def migrate(tree: Node, version: int) -> Node:
    for steps in _MIGRATIONS[version - 1 :]:
        for step in steps:
            step(tree)
    return tree


def _fields_of(tree: Any, stored_type: str) -> Iterator[Node]:
    """Yields the fields of every node of that type."""
    for child in tree.values() if isinstance(tree, dict) else tree:
        if isinstance(child, (dict, list)):
            yield from _fields_of(child, stored_type)
    if isinstance(tree, dict) and tree.get("type") == stored_type and isinstance(tree.get("fields"), dict):
        yield tree["fields"]


def _add(stored_type: str, **values: Any) -> Step:
    """Returns a migration step that adds fields to every node of a type. A callable value gets the old fields."""

    def step(tree: Node) -> None:
        for fields in _fields_of(tree, stored_type):
            fields |= {
                name: value(fields) if callable(value) else deepcopy(value) for name, value in values.items()
            }

    return step


def _join_classes_and_loss(tree: Node) -> None:
    """Joins the classes and the loss into one target, which also gives the policies their prior."""
    model = tree["fields"]
    target, counts = model.pop("classes"), model["training"]["dict"].pop("labels")["dict"]
    target["fields"] |= {
        "counts": [counts[name] for name in target["fields"]["names"]],
        "loss": model.pop("loss"),
    }
    model["target"] = target
    for features in list(_fields_of(tree, "state-features")):
        del features["prior"], features["loss"]
        features["target"] = target


def _type_the_training_record(tree: Node) -> None:
    old = tree["fields"]["training"]["dict"]
    settings = {name: old.pop(name) for name in ("order", "method", "predictor", "paper", "seed")}
    counts = ("own_code", "rows", "skipped", "validation_rows", "mean_parts", "mean_full_cost")
    record = {name: old.pop(name) for name in counts}
    record["settings"] = {"type": "settings", "fields": settings | {"method_options": {"dict": old}}}
    tree["fields"]["training"] = {"type": "training", "fields": record}


def _keep_no_errors_of_points(tree: Node) -> None:
    rows = tree["fields"]["training"]["fields"]["validation_rows"]
    tree["fields"]["frontier"]["fields"] |= {"drop_errors": None, "independent_rows": rows}


def _record_what_measured_it(tree: Node) -> None:
    """Adds `measured_by`, which format 2 did not store, by inferring it from the numbers of rows."""
    model = tree["fields"]
    training, certificate = model["training"]["fields"], model["certificates"]["dict"]["none"]["fields"]
    measured = training["validation_rows"]
    # Training holds out a small share, or else all rows in turn. Only calibration certifies on what it measures.
    calibrated = certificate["valid"] and certificate["rows"] > measured / 4
    held_out = calibrated or 0 < measured <= training["rows"] / 2
    model["measured_by"] = "validation" if held_out else "cross-validation" if measured else "training"


def _gather_the_promises(tree: Node) -> None:
    """Moves the promises into one dict by option, and splits the accuracies out of the record for --recall."""
    model = tree["fields"]
    hedging, recall = model.pop("hedging"), model.pop("recall")
    promises = {
        "accuracy": hedging,
        "recall": recall,
        "max_drop": _node("max-drop", certificates=model.pop("certificates")),
        "coverage": model.pop("intervals"),
    }
    model["hierarchy"] = hedging and hedging["fields"].pop("hierarchy")
    if hedging:
        old = hedging["fields"]
        right = _node("cap-table", caps=old.pop("caps"), settings=old.pop("settings"), values=old["right"])
        old |= {"right": right, "right_without_parts": None}
    if recall:
        old = recall["fields"]
        kept = {name: old[name] for name in ("points", "dearest_item")}
        promises["min_accuracy"] = _node(
            "min-accuracy", sizes=old["rows"], found=old.pop("found"), capped=None, **kept
        )
    model["promises"] = {"dict": {option: promise for option, promise in promises.items() if promise}}


def _node(stored_type: str, **fields: Any) -> Node:
    return {"type": stored_type, "fields": fields}


# The steps from format 1 to 2, then those from 2 to 3, and so on.
_MIGRATIONS: list[list[Step]] = [
    [
        _join_classes_and_loss,
        _type_the_training_record,
        # Format 1 learned Hugging Face classes by their numbers.
        _add("model", intervals=None, recall=None, reading={"dict": {"class_numbers": True}}),
        _add("layout", gapless=None, channels=1),
        _add("score-layout", gapless=None, channels=1),
        _add("fast-splitter", edition=1),
        # It had no dates and no origins, and did not keep a column's unit.
        _add("table-column", kind="number", unit=None, origin=0.0, settled={"dict": {}}),
        _add("table-task", empty="missing", cost_columns={"dict": {}}),
        _add("series-task", origins=[0.0]),
        _add("series-columns", channels=1),
        _add("shape-features", channels=1),
        _add("prefix-predictor", outline=None),
        _add("prefix-process", textures=None),
    ],
    [
        _add("model", sketches=[], profile=None),
        _add("training", group=None),
        _add("boosted-ridge", pairs=[]),
        # Format 2 left categories out only beyond the first 250.
        _add("table-column", has_others=lambda old: len(old["categories"] or ()) >= 250),
        # Under --empty unmeasured, it read a word such as NA as a purchase with no result.
        _add("table-task", gap_words=False),
        # It measured its promises only on the policy's own path.
        _add("intervals", by_row=None, dearest_item=lambda old: old["full_cost"]),
        _add("recall-thresholds", capped=None),
        _keep_no_errors_of_points,
        _record_what_measured_it,
        _gather_the_promises,
        _add("text-task", leading_columns=[]),
        _add("embedding-predictor", offset=0.0),
    ],
]
VERSION = len(_MIGRATIONS) + 1


def migrate_arrays(tree: Node, members: dict[str, Any]) -> None:
    """Records which columns of a format 1 table model had no missing values in training.

    A missing value in such a column must not count as evidence. Format 1 does not list them, but its arrays show
    them: LightGBM records the range of each input, and a linear predictor has zero weight for a missing value that
    it never saw. The other built-in predictors never learned from missing values. This runs after `migrate`, and
    changes both arguments in place.
    """
    task = next(_fields_of(tree, "table-task"), None)
    if task is None or task["layout"]["fields"]["gapless"] is not None:
        return
    layout = task["layout"]["fields"]
    widths, categories = members[layout["widths"]["file"]], members[layout["categories"]["file"]]
    found = []
    for name in {predictor["trees"]["file"] for predictor in _fields_of(tree, "tree-predictor")}:
        found.append(_unmet_by_trees(members[name].decode(), categories))
        members[name] = _with_rules_for_gaps(members[name].decode()).encode()
    for predictor in _fields_of(tree, "linear-predictor"):
        first = np.clip(categories, 1, _MOST_INDICATORS).sum() + len(widths)
        unmet = ~members[predictor["weights"]["file"]][first : first + len(categories)].any(axis=1)
        # It never saw a row without its free parts, and it already takes a gap there for the median.
        found.append(unmet & (members[task["tariff"]["fields"]["costs"]["file"]] > 0).repeat(widths))
    if found:
        members["gapless"] = np.all(found, axis=0)
        for layout in _fields_of(tree, "layout"):
            layout["gapless"] = {"file": "gapless"}


def _unmet_by_trees(trees: str, categories: Ints) -> Bools:
    """Returns a mask of the inputs that were never missing when the trees were trained.

    LightGBM lists an input's values as `[low:high]` or `0:1:2`. A missing category had the code after the last.
    """
    [inputs] = re.findall(r"^feature_infos=(.*)$", trees, re.MULTILINE)
    values = [[float(value) for value in re.findall(r"-?[0-9][^:\]]*", own)] for own in inputs.split()]
    return np.array(
        [
            count not in own if count else min(own, default=0) > _GAP_AMONG_NUMBERS
            for own, count in zip(values, categories, strict=True)
        ]
    )


def _with_rules_for_gaps(trees: str) -> str:
    """Rewrites LightGBM trees to send NaN down the larger branch, where they would otherwise read it as 0."""

    def with_rules(found: re.Match[str]) -> str:
        lines = {name: values.split() for name, values in re.findall(r"^(\w+)=(.*)$", found[0], re.MULTILINE)}

        def rows(child: str) -> int:
            node = int(child)
            return int(lines["leaf_count"][~node] if node < 0 else lines["internal_count"][node])

        splits = zip(lines["decision_type"], lines["left_child"], lines["right_child"], strict=True)
        rules = [
            rule if rule != _NO_RULE else _NAN_LEFT if rows(left) >= rows(right) else _NAN_RIGHT
            for rule, left, right in splits
        ]
        return re.sub(r"(?<=\ndecision_type=).*", " ".join(rules), found[0])

    # The trees' sizes in bytes only let LightGBM read them in parallel.
    unsized = re.sub(r"^tree_sizes=.*\n", "", trees, flags=re.MULTILINE)
    return re.sub(r"^Tree=[0-9]+\n(?:.+\n)+", with_rules, unsized, flags=re.MULTILINE)
