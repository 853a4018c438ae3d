"""The model file."""

import hashlib
import json
import re
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import aia
from aia.model.migrations import VERSION
from aia.model.stored_types import MODULE_OF_TYPE, stored_type
from tests.support import reviews


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(target, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return target


def with_manifest(edit, sign=True):
    def change(members):
        members["manifest.json"] = edit(members["manifest.json"].decode()).encode()
        if sign:
            members["manifest.sha256"] = hashlib.sha256(members["manifest.json"]).hexdigest()

    return change


def test_it_holds_only_json_and_plain_arrays(text_model_file):
    with zipfile.ZipFile(text_model_file) as archive:
        manifest = json.loads(archive.read("manifest.json"))
        assert (manifest["format"], manifest["version"]) == ("aia-model", VERSION)
        for name in (name for name in manifest["files"] if name.endswith(".npy")):
            assert np.load(archive.open(name), allow_pickle=False).dtype.kind in "fib"


@pytest.mark.parametrize("kept", [0.001, 0.5, 0.999])
def test_a_truncated_model_is_refused(text_model_file, tmp_path, kept):
    whole = text_model_file.read_bytes()
    (tmp_path / "m.aia").write_bytes(whole[: int(kept * len(whole))])
    with pytest.raises(aia.AiaError, match="is damaged"):
        aia.load(tmp_path / "m.aia")


def test_no_changed_byte_gives_other_answers(text_model, text_model_file, tmp_path):
    whole, data, refused = text_model_file.read_bytes(), reviews(20), 0
    places = [
        *range(0, 60, 3),
        *range(60, len(whole), len(whole) // 30),
        *range(len(whole) - 300, len(whole), 7),
    ]
    for place in places:
        (tmp_path / "m.aia").write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            assert aia.load(tmp_path / "m.aia").predict(data) == text_model.predict(data)
        except aia.AiaError:
            refused += 1
    assert refused > 30


def flip_a_weight(members):
    name = max(members, key=lambda name: len(members[name]))
    members[name] = members[name][:-1] + b"\x01"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (flip_a_weight, "is damaged"),
        (with_manifest(lambda text: text.replace('"rating"', '"stars"'), sign=False), "is damaged"),
        (with_manifest(lambda text: text.replace('"fast-splitter"', '"os.system"')), "newer aia.*os.system"),
        (with_manifest(lambda text: text.replace('"label_column"', '"label_columns"')), "newer aia"),
        (
            with_manifest(lambda text: text.replace('"version": ', '"version": 9')),
            f"format 9{VERSION}.*Upgrade",
        ),
        (with_manifest(lambda text: '{"name": "an extension"}'), "not an aia model"),
    ],
)
def test_an_altered_or_newer_model_is_refused(text_model_file, tmp_path, change, message):
    with pytest.raises(aia.AiaError, match=message):
        aia.load(rewritten(text_model_file, tmp_path / "m.aia", change))


@pytest.mark.parametrize("content", [b"", b"text,label\n", b"\x80\x04N."])
def test_a_foreign_file_is_refused(tmp_path, content):
    (tmp_path / "m.aia").write_bytes(content)
    with pytest.raises(aia.AiaError, match="not an aia model"):
        aia.load(tmp_path / "m.aia")


def test_the_table_of_stored_types_names_the_module_of_every_storable_class():
    root = Path(aia.__file__).parent
    defined = {
        name: ".".join(path.relative_to(root.parent).with_suffix("").parts)
        for path in root.rglob("*.py")
        for name in re.findall(r'@storable\("([\w-]+)"[,)]', path.read_text())
    }
    assert defined == MODULE_OF_TYPE


def test_a_type_that_is_named_like_a_module_imports_nothing():
    assert stored_type("this") is None and "this" not in sys.modules
