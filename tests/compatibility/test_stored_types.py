"""The names and fields in the kept models, once migrated, are exactly those that the code registers."""

import pytest

from aia.model.migrations import VERSION, migrate
from aia.model.stored_types import MODULE_OF_TYPE, stored_type
from tests.fixtures.answers import Fixture
from tests.fixtures.write import manifest_of

STORABLE = {name: stored_type(name) for name in MODULE_OF_TYPE}


def typed_nodes(node):
    if isinstance(node, list):
        children = node
    elif isinstance(node, dict) and "type" in node:
        yield node
        children = node["fields"].values()
    else:
        children = node.get("dict", {}).values() if isinstance(node, dict) else ()
    for child in children:
        yield from typed_nodes(child)


def stored_in(fixture):
    manifest = manifest_of(fixture.path)
    assert fixture.path.parent.name == f"format-{manifest['version']}" and manifest["version"] <= VERSION
    tree = migrate(manifest["model"], manifest["version"])
    return {(node["type"], frozenset(node["fields"])) for node in typed_nodes(tree)}


@pytest.fixture(scope="module")
def stored():
    """Each stored name and set of fields, with a model that has it."""
    return {shape: fixture for fixture in Fixture.all() for shape in stored_in(fixture)}


def test_no_name_or_field_changed_without_a_migration(stored):
    changes = [
        f'"{name}" of {fixture} differs in {sorted(fields ^ STORABLE[name].fields.keys())}'
        if name in STORABLE
        else f'"{name}" of {fixture} is no longer registered'
        for (name, fields), fixture in stored.items()
        if name not in STORABLE or fields != STORABLE[name].fields.keys()
    ]
    assert not changes, "Keep the stored name, or add a step to aia/model/migrations.py."


def test_every_stored_type_is_in_a_kept_model(stored):
    without = STORABLE.keys() - {name for name, _ in stored}
    assert not without, (
        "Add a recipe to tests/fixtures/recipes.py, and run: python -m tests.fixtures.write NAME"
    )
