"""What a pickle of a model holds: the model file, so that later versions open it, and the user's own objects."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from aia.core.external import External
from aia.core.storage import NOT_STORED, STORABLE
from aia.model.file import read_model, write_model
from aia.model.fitted import Fitted
from aia.model.migrations import migrate
from aia.model.tree import decode


def pickled_state(model: Fitted) -> dict[str, Any]:
    with TemporaryDirectory(prefix="aia-") as folder:
        write_model(model, path := Path(folder, "model"))
        return {"file": path.read_bytes(), "own": _own_objects(model)}


def unpickled(state: dict[str, Any]) -> Fitted:
    if "fitted" in state:
        # With a user's own code, the release of format 2 pickled the objects themselves.
        members: dict[str, Any] = {}
        model: Fitted = decode(migrate(_as_tree(state["fitted"], members), 2), members, {})
        own = _own_objects(state["fitted"])
    else:
        with TemporaryDirectory(prefix="aia-") as folder:
            (path := Path(folder, "pickled-model")).write_bytes(state["file"])
            model, own = read_model(path), state.get("own", {})
    for external in _externals(model):
        external.bind(own[external.option])
    return model


def _own_objects(model: Fitted) -> dict[str, Any]:
    return {external.option: external.value for external in _externals(model)}


def _externals(value: Any) -> Iterator[External]:
    if isinstance(value, External):
        yield value
    elif is_dataclass(value):
        yield from _externals([vars(value).get(field.name) for field in fields(value)])
    elif isinstance(value, tuple | list):
        for element in value:
            yield from _externals(element)


def _as_tree(value: Any, members: dict[str, Any]) -> Any:
    """Encode unpickled objects as a model file would, with the fields that they had when they were pickled."""
    if isinstance(value, tuple | list):
        return [_as_tree(element, members) for element in value]
    if isinstance(value, dict):
        return {"dict": {key: _as_tree(element, members) for key, element in value.items()}}
    if isinstance(value, np.ndarray | bytes):
        members[name := str(id(value))] = value
        return {"file": name}
    if not is_dataclass(value):
        return value.item() if isinstance(value, np.generic) else value
    [(name, stored)] = (entry for entry in STORABLE.items() if entry[1].cls is type(value))
    stored_as = {attribute: field for field, attribute in stored.fields.items()}
    unstored = {field.name for field in fields(value) if field.metadata == NOT_STORED}
    unstored |= {name for name in vars(value) if isinstance(getattr(stored.cls, name, None), cached_property)}
    kept = {own: held for own, held in vars(value).items() if own not in unstored and not own.startswith("_")}
    return {"type": name, "fields": {stored_as.get(own, own): _as_tree(kept[own], members) for own in kept}}
