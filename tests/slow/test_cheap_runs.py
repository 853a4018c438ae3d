"""Whole runs with a cheap model, on texts whose words say nothing of their labels."""

import zlib

import pytest

from tests.paid.fakes import LABELS, label

TEXTS = [f"ticket number {number}" for number in range(900)]


class Stopped(BaseException):
    pass


def truth(text):
    return LABELS[zlib.crc32(text.encode()) % 3]


class Models:
    """A dear model, and a cheap one that differs on one text in a hundred. A stop comes after so many calls."""

    def __init__(self, is_multi):
        self.asked, self.stop_after, self._is_multi = [], None, is_multi

    def run(self, journal, **options):
        names = {"model": "dear", "cheap_model": "cheap", "multi_label": self._is_multi, "encoder": "none"}
        functions = {"labeller": self._function("dear"), "cheap_labeller": self._function("cheap")}
        return label(TEXTS, cheap_price=0.05, agree="90%", journal=journal, **names, **functions, **options)

    def _function(self, name):
        def ask(texts):
            if self.stop_after is not None and len(self.asked) >= self.stop_after:
                raise Stopped
            self.asked += [(name, text) for text in texts]
            labels = ["other" if name == "cheap" and text.endswith("00") else truth(text) for text in texts]
            return [[own] for own in labels] if self._is_multi else labels

        return ask


@pytest.mark.filterwarnings("ignore:.*has changed since")
@pytest.mark.parametrize(("is_multi", "batch"), [(False, False), (True, False), (False, True)])
def test_a_stopped_run_and_a_replay_end_as_a_whole_run_does(tmp_path, is_multi, batch):
    whole, stopped = Models(is_multi), Models(is_multi)
    rows, summary = whole.run(tmp_path / "whole", batch=batch)
    cheap_calls = sum(name == "cheap" for name, _ in whole.asked)
    assert summary["promise_holds"] and summary["bill"] < 0.6 * len(TEXTS)
    assert summary["bill"] == pytest.approx(len(whole.asked) - 0.95 * cheap_calls)
    assert sum(row["cost"] for row in rows) == pytest.approx(summary["bill"])
    assert sum(row["by"] == "cheap" for row in rows) == summary["cheap_rows"] > 300
    for stopped.stop_after in (len(whole.asked) // 3, 2 * len(whole.asked) // 3):
        with pytest.raises(Stopped):
            stopped.run(tmp_path / "stopped", batch=batch)
    stopped.stop_after = None
    for _ in range(2):
        assert stopped.run(tmp_path / "stopped", batch=batch)[0] == rows
    assert sorted(stopped.asked) == sorted(whole.asked)
