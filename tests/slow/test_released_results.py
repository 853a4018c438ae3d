"""Each experiment writes the files and the fields that it was released with."""

import pytest

from tests.compatibility.experiment_data import EXPERIMENT_DATA
from tests.compatibility.surface import lost, observed, released


@pytest.mark.parametrize("name", EXPERIMENT_DATA)
def test_nothing_that_was_released_is_gone(name):
    recorded = {
        subject: facts
        for subject, facts in released()["Experiments"].items()
        if subject.startswith(f"reproduce {name}")
    }
    assert recorded
    assert lost(recorded, observed("Experiments", [name])) == []
