import pytest

import aia
from tests.tasks.series.signals import STEPS, as_lists, bumps

TS_HEADER = "# Bumps\n@problemName Bumps\n@timeStamps false\n@univariate true\n@classLabel true 1 2\n@data\n"


@pytest.mark.parametrize("layout", ["\t", " ", ",", "ts"])
def test_lines_of_differing_lengths(model, tmp_path, layout):
    data = as_lists(*bumps(20, seed=5, lengths=(9, STEPS)))
    rows = [(str(row["label"]), list(map(str, row["signal"]))) for row in data.to_pylist()]
    path = tmp_path / "series.txt"
    if layout == "ts":
        path.write_text(TS_HEADER + "\n".join(f"{','.join(steps)}:{label}" for label, steps in rows))
    else:
        path.write_text("\n".join(layout.join([label, *steps]) for label, steps in rows))
    assert model.predict(path).drop_columns("source") == model.predict(data).drop_columns("source")
    assert repr(aia.train(path, window=8, lam=0.1)) == "<aia.Model: series, 2 classes, 20 training rows>"


def test_several_channels_are_refused(tmp_path):
    (tmp_path / "two.ts").write_text(TS_HEADER.replace("variate true", "variate false") + "1,2:3,4:1\n")
    with pytest.raises(aia.AiaError, match="several channels"):
        aia.train(tmp_path / "two.ts")
