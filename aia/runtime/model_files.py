"""Tells model files from other files, so that neither kind is written over the other."""

import zipfile
from pathlib import Path

from aia.core.errors import UsageError
from aia.runtime.outputs import is_stream

MANIFEST = "manifest.json"
MANIFEST_CHECKSUM = "manifest.sha256"


def looks_like_model(path: str | Path) -> bool:
    """Whether this is a zip with a model's members. A damaged one is judged by the name of its first."""
    with Path(path).open("rb") as file:
        head = file.read(30 + len(MANIFEST))
        try:
            with zipfile.ZipFile(file) as archive:
                return MANIFEST_CHECKSUM in archive.namelist()
        except (zipfile.BadZipFile, ValueError, NotImplementedError):
            return head.startswith(b"PK\x03\x04") and MANIFEST.encode().startswith(head[30:])


def check_replaces_its_kind(path: str | Path, is_model: bool) -> None:
    """Refuse to write a model over another kind of file, or any other output over a model."""
    holds_something = not is_stream(path) and Path(path).is_file() and Path(path).stat().st_size
    if holds_something and looks_like_model(path) != is_model:
        kind = "a file that is not a model" if is_model else "a model"
        raise UsageError(f"Writing {path} would replace {kind}. Choose another name, or delete it first.")
