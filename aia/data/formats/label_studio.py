"""The tasks of a Label Studio export, with what the annotators chose as plain fields."""

import json
from collections import Counter, defaultdict
from typing import Any

# The controls that give one value to a whole task. Spans and boxes do not.
_CONTROLS = ("choices", "taxonomy", "rating", "number")


def answers_of(record: dict[str, Any]) -> dict[str, Any]:
    """The answer to each control, by the control's name. A record that is no Label Studio task has none.

    >>> answers_of({"annotation_id": 7, "annotator": 1, "text": "Good.", "stars": [{"rating": 4}]})
    {'stars': 4}
    """
    if (
        "annotation_id" in record and "annotator" in record
    ):  # JSON-MIN, which has a record for each annotation
        found = {name: _answer(_only(value)) for name, value in record.items()}
        return {name: answer for name, answer in found.items() if answer is not None}
    annotations = record.get("annotations")
    if not isinstance(annotations, list) or not isinstance(record.get("data"), dict):
        return {}
    done = [own for own in _objects(annotations) if not own.get("was_cancelled")]
    votes = defaultdict(list)
    for annotation in [own for own in done if own.get("ground_truth")] or done:
        for result in _objects(annotation.get("result")):
            if (answer := _answer(result.get("value"))) is not None:
                votes[str(result.get("from_name", "label"))].append(answer)
    return {name: _majority(answers) for name, answers in votes.items()}


def _answer(value: Any) -> Any:
    """Several choices stay a list. A choice that is about a span of the text is no answer."""
    if not isinstance(value, dict) or "start" in value:
        return None
    kind = next((kind for kind in _CONTROLS if kind in value), None)
    answer = _only(value.get(kind))
    is_path = kind == "taxonomy" and isinstance(answer, list) and all(isinstance(own, str) for own in answer)
    return " > ".join(answer) if is_path else answer


def _majority(answers: list[Any]) -> Any:
    """The answer that most annotators gave, or None if they are tied."""
    (first, count), *others = Counter(map(json.dumps, answers)).most_common(2)
    return None if others and others[0][1] == count else json.loads(first)


def _only(value: Any) -> Any:
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def _objects(values: Any) -> list[dict[str, Any]]:
    return [value for value in values if isinstance(value, dict)] if isinstance(values, list) else []
