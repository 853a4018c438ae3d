"""The model file: a zip of a JSON manifest and plain arrays, each with a checksum. See docs/contributing.md.

Loading builds only the registered dataclasses from plain values. It imports only modules of the table in
`stored_types.py`, and runs nothing that the file names.
"""

import hashlib
import io
import json
import math
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import fields, is_dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from aia.core.errors import AiaError, UsageError
from aia.core.quoting import brief
from aia.core.storage import STORABLE, External
from aia.core.wording import either
from aia.data.limits import MAX_MANIFEST_BYTES
from aia.model.fitted import Fitted
from aia.model.migrations import VERSION, migrate, migrate_arrays
from aia.model.stored_types import stored_type
from aia.runtime.atomic import (
    MANIFEST,
    MANIFEST_CHECKSUM,
    atomic_write,
    check_replaces_its_kind,
    looks_like_model,
    write_errors,
)
from aia.runtime.devices import CPU, OnDevice, find_device, refuse_gpu

FORMAT = "aia-model"
# What a damaged archive raises, and what a damaged manifest does.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    KeyError,
    ValueError,
    TypeError,
    AttributeError,
)
_COMPRESSIONS = {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}


def write_model(model: Fitted, path: str | Path) -> None:
    with write_errors(path):
        check_replaces_its_kind(path, is_model=True)
    members: dict[str, bytes] = {}
    tree = _encode(model, members)
    files = {name: {"bytes": len(data), "sha256": _checksum(data)} for name, data in members.items()}
    described = {"format": FORMAT, "version": VERSION, "files": files, "model": tree}
    manifest = json.dumps(described, indent=1).encode()
    contents = {MANIFEST: manifest, MANIFEST_CHECKSUM: _checksum(manifest).encode(), **members}
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, data in contents.items():
            # A bare ZipInfo has a fixed date, so the same model is the same bytes.
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)


def model_digest(model: Fitted) -> str:
    """Returns a hash of all that a model holds, which is the same whether it was just trained or read from a file."""
    return _checksum(json.dumps(_encode(model, {})).encode())


def read_model(path: str | Path, own: dict[str, Any] | None = None, device: str = CPU.name) -> Fitted:
    """Reads a model file.

    `own` maps option names to the user's own objects, such as a predictor, which a file cannot store. Without `own`,
    a model that needs them loads, and fails only when it is run.
    """
    [model] = read_models([path], own, device)
    return model


def read_models(
    paths: Sequence[str | Path], own: dict[str, Any] | None = None, device: str = CPU.name
) -> list[Fitted]:
    """Reads several model files, and moves any neural networks in them to the device."""
    read = [_read(path, own) for path in paths]
    networks = [network for _, held in read for network in held]
    if not networks:
        refuse_gpu(device, f"the {read[0][0].task.name} model {paths[0]}")
    for network in networks:
        network.place(find_device(device))
    return [model for model, _ in read]


def _read(path: str | Path, own: dict[str, Any] | None) -> tuple[Fitted, list[OnDevice]]:
    try:
        if not looks_like_model(path):
            raise _not_a_model(path)
        with zipfile.ZipFile(path) as archive:
            if any(member.compress_type not in _COMPRESSIONS for member in archive.infolist()):
                raise ValueError("a compression that aia does not write")
            manifest = _manifest(archive, path)
            members = {name: _member(archive, name, **entry) for name, entry in manifest["files"].items()}
        built: dict[str, Any] = {}
        tree = migrate(manifest["model"], manifest["version"])
        migrate_arrays(tree, members)
        model = _decode(tree, members, built)
        if not isinstance(model, Fitted):
            raise TypeError("not a model")
    except _UnknownType as error:
        # The checksums held, so some aia wrote it like this.
        raise AiaError(
            f'{path} comes from a newer aia: this one does not know its "{brief(str(error))}". Upgrade aia.'
        ) from error
    except _DAMAGE as error:
        raise AiaError(
            f"{path} is damaged: it was cut short or altered. Copy it again, or train the model again."
        ) from error
    except OSError as error:
        raise AiaError(f"Cannot read the model {path}: {error.strerror or error}.") from error
    if own is not None:
        _bind([value for value in built.values() if isinstance(value, External)], own)
    return model, [value for value in built.values() if isinstance(value, OnDevice)]


def stored_version(path: str | Path) -> int:
    """Returns the format version of a valid model file."""
    with zipfile.ZipFile(path) as archive:
        return int(_manifest(archive, path)["version"])


def _bind(externals: list[External], own: dict[str, Any]) -> None:
    """Attaches the user's own objects, such as a predictor, to the model. Refuses missing or unused ones."""
    for external in externals:
        external.bind(own.get(external.option))
        external.value  # noqa: B018  (raises if it is missing)
    for option in own.keys() - {external.option for external in externals}:
        if own[option] is not None:
            raise UsageError(f"This model's file holds its own {option}. Do not pass one to load().")


def _manifest(archive: zipfile.ZipFile, path: str | Path) -> dict[str, Any]:
    with archive.open(MANIFEST) as file:
        text = file.read(MAX_MANIFEST_BYTES)
    manifest = json.loads(text)
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise _not_a_model(path)
    if manifest["version"] > VERSION:
        raise AiaError(
            f"{path} comes from a newer aia: it has model format {manifest['version']}, and this one reads up to "
            f"{VERSION}. Upgrade aia."
        )
    with archive.open(MANIFEST_CHECKSUM) as file:
        if file.read(64).decode() != _checksum(text):
            raise ValueError("the manifest does not match its checksum")
    return manifest


def _member(archive: zipfile.ZipFile, name: str, bytes: int, sha256: str) -> Any:
    with archive.open(name) as file:
        data = file.read(bytes + 1)
    if _checksum(data) != sha256:
        raise ValueError(f"{name} does not match its checksum")
    return np.load(io.BytesIO(data), allow_pickle=False) if name.endswith(".npy") else data


def _not_a_model(path: str | Path) -> AiaError:
    training = either("aia train DATA -o MODEL", "aia.train(DATA).save(MODEL)")
    return AiaError.of(
        "{} is not an aia model. Name the model before the data, or make one with: {}", path, training
    )


class _UnknownType(Exception):
    """A type, or a field of one, that is not registered."""


def _checksum(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _encode(value: Any, members: dict[str, bytes]) -> Any:
    """Turns a stored object into a tree of JSON values, and puts its arrays and bytes into `members`."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("a model holds finite numbers only")
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, tuple | list):
        return [_encode(element, members) for element in value]
    if isinstance(value, dict):
        return {"dict": {key: _encode(element, members) for key, element in value.items()}}
    if isinstance(value, bytes):
        return _store(value, "bin", members)
    if isinstance(value, np.ndarray):
        buffer = io.BytesIO()
        np.save(buffer, np.ascontiguousarray(value), allow_pickle=False)
        return _store(buffer.getvalue(), "npy", members)
    [(name, stored)] = (entry for entry in STORABLE.items() if entry[1].cls is type(value))
    values = {field: getattr(value, attribute) for field, attribute in stored.fields.items()}
    return {"type": name, "fields": {field: _encode(own, members) for field, own in values.items()}}


def _store(data: bytes, suffix: str, members: dict[str, bytes]) -> dict[str, str]:
    # Named by content, so what several objects share is stored once.
    name = f"data/{_checksum(data)[:20]}.{suffix}"
    members[name] = data
    return {"file": name}


def _decode(node: Any, members: dict[str, Any], built: dict[str, Any]) -> Any:
    """Rebuilds an object from its JSON tree. Equal subtrees give one object, which restores sharing."""
    if isinstance(node, list):
        return tuple(_decode(element, members, built) for element in node)
    if not isinstance(node, dict):
        return node
    if "file" in node:
        return members[node["file"]]
    if "dict" in node:
        return {key: _decode(element, members, built) for key, element in node["dict"].items()}
    identity = json.dumps(node)
    if identity not in built:
        stored = stored_type(node["type"])
        if stored is None or node["fields"].keys() - stored.fields.keys():
            raise _UnknownType(node["type"])
        values = {
            stored.fields[name]: _decode(field, members, built) for name, field in node["fields"].items()
        }
        built[identity] = stored.cls(**values)
    return built[identity]


def pickled_state(model: Fitted) -> dict[str, Any]:
    """Returns what a pickle holds: the model file, which later versions can open, and the user's own objects."""
    with TemporaryDirectory(prefix="aia-") as folder:
        write_model(model, path := Path(folder, "model"))
        return {"file": path.read_bytes(), "own": {own.option: own.value for own in _externals(model)}}


def unpickled(state: dict[str, Any]) -> Fitted:
    """Restores a model from its pickled state, and gives it back the user's own objects."""
    with TemporaryDirectory(prefix="aia-") as folder:
        (path := Path(folder, "pickled-model")).write_bytes(state["file"])
        return read_model(path, state.get("own"))  # a pickle of format 2 may lack them


def _externals(value: Any) -> Iterator[External]:
    if isinstance(value, External):
        yield value
    elif is_dataclass(value):
        yield from _externals([vars(value).get(field.name) for field in fields(value)])
    elif isinstance(value, tuple | list):
        for element in value:
            yield from _externals(element)
