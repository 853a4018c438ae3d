"""Stored objects as a tree of JSON values, with their arrays beside it."""

import hashlib
import io
import json
import math
from typing import Any

import numpy as np

from aia.core.storage import STORABLE
from aia.model.stored_types import stored_type


class UnknownType(Exception):
    """A type, or a field of one, that is not registered."""


def checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def encode(value: Any, members: dict[str, bytes]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("a model holds finite numbers only")
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, tuple | list):
        return [encode(element, members) for element in value]
    if isinstance(value, dict):
        return {"dict": {key: encode(element, members) for key, element in value.items()}}
    if isinstance(value, bytes):
        return _store(value, "bin", members)
    if isinstance(value, np.ndarray):
        buffer = io.BytesIO()
        np.save(buffer, np.ascontiguousarray(value), allow_pickle=False)
        return _store(buffer.getvalue(), "npy", members)
    [(name, stored)] = (entry for entry in STORABLE.items() if entry[1].cls is type(value))
    fields = {field: encode(getattr(value, attribute), members) for field, attribute in stored.fields.items()}
    return {"type": name, "fields": fields}


def _store(data: bytes, suffix: str, members: dict[str, bytes]) -> dict[str, str]:
    # Named by content, so what several objects share is stored once.
    name = f"data/{checksum(data)[:20]}.{suffix}"
    members[name] = data
    return {"file": name}


def decode(node: Any, members: dict[str, Any], built: dict[str, Any]) -> Any:
    """Equal objects are built once, so that those which were shared before saving are shared again."""
    if isinstance(node, list):
        return tuple(decode(element, members, built) for element in node)
    if not isinstance(node, dict):
        return node
    if "file" in node:
        return members[node["file"]]
    if "dict" in node:
        return {key: decode(element, members, built) for key, element in node["dict"].items()}
    identity = json.dumps(node)
    if identity not in built:
        stored = stored_type(node["type"])
        if stored is None or node["fields"].keys() - stored.fields.keys():
            raise UnknownType(node["type"])
        values = {
            stored.fields[name]: decode(field, members, built) for name, field in node["fields"].items()
        }
        built[identity] = stored.cls(**values)
    return built[identity]
