"""The same seed gives the same model file."""

import pytest

from tests.test_contract import train


@pytest.mark.parametrize(
    "name",
    [
        "text",
        "text-search-engine",
        "table-two-stage",
        "table-paper",
        "table-anytime",
        "table-number",
        "series-kernel",
        "image-patches",
    ],
)
def test_a_seed_fixes_the_model_at_any_number_of_jobs(name, tmp_path):
    models = {"first": train(name), "again": train(name, jobs=2), "other": train(name, seed=1)}
    for label, model in models.items():
        model.save(tmp_path / label)
    first, again, other = ((tmp_path / label).read_bytes() for label in models)
    assert first == again != other
