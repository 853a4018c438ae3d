"""Finds the columns that had no gap when a table of format 1 was trained, so that a gap there is no evidence.

Format 1 does not list them, but its predictors show them: LightGBM records the range of each input, and a linear
predictor has no weight for a gap that it never met. The other built-in predictors never learned from gaps.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from aia.core.arrays import Bools, Ints

# As format 1 had them: what the trees got for a missing number, and the most indicators of one category column.
_GAP_AMONG_NUMBERS = -1e30
_MOST_INDICATORS = 24
# LightGBM's decision_type of a split on a number: with no rule for NaN, and with NaN sent to either side.
_NO_RULE, _NAN_RIGHT, _NAN_LEFT = "2", "8", "10"


def mark_gapless_columns(
    fields_of: Callable[[str], Iterator[dict[str, Any]]], members: dict[str, Any]
) -> None:
    """`fields_of` finds the manifest's nodes of a stored type. They and the members are changed in place."""
    task = next(fields_of("table-task"), None)
    if task is None or task["layout"]["fields"]["gapless"] is not None:
        return
    widths, categories = (
        members[task["layout"]["fields"][name]["file"]] for name in ("widths", "categories")
    )
    found = []
    for name in {predictor["trees"]["file"] for predictor in fields_of("tree-predictor")}:
        found.append(_unmet_by_trees(members[name].decode(), categories))
        members[name] = _with_rules_for_gaps(members[name].decode()).encode()
    for predictor in fields_of("linear-predictor"):
        first = np.clip(categories, 1, _MOST_INDICATORS).sum() + len(widths)
        unmet = ~members[predictor["weights"]["file"]][first : first + len(categories)].any(axis=1)
        # It never saw a row without its free parts, and it already takes a gap there for the median.
        found.append(unmet & (members[task["tariff"]["fields"]["costs"]["file"]] > 0).repeat(widths))
    if found:
        members["gapless"] = np.all(found, axis=0)
        for layout in fields_of("layout"):
            layout["gapless"] = {"file": "gapless"}


def _unmet_by_trees(trees: str, categories: Ints) -> Bools:
    """An input's values are listed as in `[low:high]` or `0:1:2`. A missing category had the code after the last."""
    [inputs] = re.findall(r"^feature_infos=(.*)$", trees, re.MULTILINE)
    values = [[float(value) for value in re.findall(r"-?[0-9][^:\]]*", own)] for own in inputs.split()]
    return np.array(
        [
            count not in own if count else min(own, default=0) > _GAP_AMONG_NUMBERS
            for own, count in zip(values, categories, strict=True)
        ]
    )


def _with_rules_for_gaps(trees: str) -> str:
    """LightGBM reads NaN as 0 in a column that always had a value, such as a free one. Now it goes with most rows."""

    def with_rules(found: re.Match[str]) -> str:
        lines = {name: values.split() for name, values in re.findall(r"^(\w+)=(.*)$", found[0], re.MULTILINE)}

        def rows(child: str) -> int:
            return int(
                lines["leaf_count"][~int(child)] if int(child) < 0 else lines["internal_count"][int(child)]
            )

        splits = zip(lines["decision_type"], lines["left_child"], lines["right_child"], strict=True)
        rules = [
            rule if rule != _NO_RULE else _NAN_LEFT if rows(left) >= rows(right) else _NAN_RIGHT
            for rule, left, right in splits
        ]
        return re.sub(r"(?<=\ndecision_type=).*", " ".join(rules), found[0])

    # The trees' sizes in bytes only let LightGBM read them in parallel.
    unsized = re.sub(r"^tree_sizes=.*\n", "", trees, flags=re.MULTILINE)
    return re.sub(r"^Tree=[0-9]+\n(?:.+\n)+", with_rules, unsized, flags=re.MULTILINE)
