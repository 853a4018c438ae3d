"""Each experiment writes the files and the fields that it was released with."""

import pytest

from tests.compatibility.experiment_data import EXPERIMENT_DATA
from tests.compatibility.surface import lost, observed, released


@pytest.mark.parametrize("name", EXPERIMENT_DATA)
def test_nothing_that_was_released_is_gone(name, monkeypatch):
    # How well the policies are trained changes no field.
    monkeypatch.setattr("aia.experiments.karayev2014.five_policies._QUICK_ITERATIONS", 1)
    recorded = {
        subject: facts
        for subject, facts in released()["Experiments"].items()
        if subject.startswith(f"reproduce {name}")
    }
    assert recorded
    assert lost(recorded, observed("Experiments", [name])) == []
