"""The body of a chat completion's request, and the plainer ones to try where a server rejects it."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from aia.core.errors import UsageError
from aia.core.quoting import brief
from aia.paid.prompt import Prompt
from aia.paid.question import LabelSet

# Reasoning models know the limit only by its second name, which many other servers ignore.
_LIMITS = ("max_tokens", "max_completion_tokens")
_OWN_FIELDS = ("model", "messages", "stream", "n")
# The tokens that a structured reply needs around its labels, and between two of them.
_JSON_TOKENS, _TOKENS_BETWEEN_LABELS = 12, 4
_NAMES_THE_FORMAT = re.compile(r"response.?format|schema|structured|json|grammar|guided", re.I)


def parse_fields(given: str | Mapping[str, Any] | None) -> dict[str, Any]:
    """Reads the fields of `--request`."""
    try:
        fields = json.loads(given) if isinstance(given, str) else {} if given is None else dict(given)
        json.dumps(fields, allow_nan=False)
    except (ValueError, TypeError):
        fields = None
    if not isinstance(fields, dict):
        raise UsageError.of("{--request} needs a JSON object, such as {}.", '{"reasoning_effort": "low"}')
    for name in fields.keys() & _OWN_FIELDS:
        raise UsageError.of('{--request} cannot change "{}". Leave that out.', brief(name))
    for name in _LIMITS:
        if fields.get(name) is not None:
            raise UsageError.of('{--request} cannot set "{}". Give that as {--max-tokens}.', name)
    return fields


@dataclass(frozen=True)
class ChatRequest:
    """What an endpoint is sent. The user's own `fields` are sent as they are, and never dropped."""

    model: str
    prompt: Prompt
    max_tokens: int
    fields: Mapping[str, Any] = field(default_factory=dict)
    # Whether the limit on the reply must stay, since it bounds the bill.
    needs_limit: bool = False
    # What is sent unless a server rejects it.
    is_structured: bool = True
    has_temperature: bool = True
    limit: str | None = _LIMITS[0]

    def __post_init__(self) -> None:
        if self.needs_limit and self.fields.keys() & _LIMITS:
            raise UsageError.of(
                "{--max-bill} needs a limit on the length of each reply. Do not remove that limit with {--request}."
            )

    def body(self, text: str) -> dict[str, Any]:
        """Builds the request's body for one text."""
        messages = [{"role": "user", "content": self.prompt.about(text)}]
        return {"model": self.model, "messages": messages, **self.settings}

    @property
    def settings(self) -> dict[str, Any]:
        """The body's fields beside the model and the message."""
        settings: dict[str, Any] = {"temperature": 0} if self.has_temperature else {}
        if self.limit is not None:
            settings[self.limit] = self.max_tokens
        longest = max(len(label.encode()) for label in self.prompt.labels.names)
        if self.is_structured and self.max_tokens >= _JSON_TOKENS + longest // 2:
            settings["response_format"] = _only_labels(self.prompt.labels)
        return {name: value for name, value in {**settings, **self.fields}.items() if value is not None}

    @property
    def extra_bytes(self) -> int:
        """The size of the fields that a server may add to the prompt and charge for, such as the reply's schema."""
        lengthy = [value for value in self.settings.values() if isinstance(value, dict | list)]
        return sum(len(json.dumps(value, ensure_ascii=False).encode()) for value in lengthy)

    def without_named(self, complaint: str) -> "ChatRequest | None":
        """Returns the request without a field that a server's error names, or None if no such field can go."""
        changed = []
        if _NAMES_THE_FORMAT.search(complaint):
            changed.append(replace(self, is_structured=False))
        if "temperature" in complaint.lower():
            changed.append(replace(self, has_temperature=False))
        if self.limit is not None and self.limit in complaint.lower():
            changed += [replace(self, limit=limit) for limit in self._limits[1:]]
        return next((other for other in changed if other.settings != self.settings), None)

    def plainer(self) -> Iterator["ChatRequest"]:
        """Yields simpler requests, mildest change first, to try when the server's error does not name a field."""
        seen = [self.settings]
        for limit, has_temperature, is_structured in product(
            self._limits, (self.has_temperature, False), (self.is_structured, False)
        ):
            other = replace(self, limit=limit, has_temperature=has_temperature, is_structured=is_structured)
            if other.settings not in seen:
                seen.append(other.settings)
                yield other

    @property
    def _limits(self) -> list[str | None]:
        """The current name of the token limit's field, and the names left to try. None sends no limit."""
        names: list[str | None] = [*_LIMITS] if self.needs_limit else [*_LIMITS, None]
        return names[names.index(self.limit) :]


def tokens_for(labels: LabelSet) -> int:
    """Returns the tokens that are enough for any structured reply."""
    sizes = [len(label.encode()) // 2 for label in labels.names]
    return _JSON_TOKENS + (
        sum(sizes) + _TOKENS_BETWEEN_LABELS * len(sizes) if labels.is_multi else max(sizes)
    )


def _only_labels(labels: LabelSet) -> dict[str, Any]:
    name, answer = "label", dict[str, Any](type="string", enum=list(labels.names))
    if labels.is_multi:
        name, answer = "labels", {"type": "array", "items": answer}
    schema = {
        "type": "object",
        "properties": {name: answer},
        "required": [name],
        "additionalProperties": False,
    }
    return {"type": "json_schema", "json_schema": {"name": name, "strict": True, "schema": schema}}
