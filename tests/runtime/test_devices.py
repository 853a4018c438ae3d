import pytest

import aia
from aia.cli.main import run
from tests.support import patients, reviews


@pytest.mark.parametrize(("data", "what"), [(patients, "table"), (reviews, "without .*encoder")])
def test_a_gpu_is_refused_where_no_network_would_be_trained(data, what):
    with pytest.raises(
        aia.AiaError, match=f"applies only to an encoder that runs in torch, and .*{what}.* has none"
    ):
        aia.train(data(20), device="cuda")


def test_a_model_without_a_network_takes_auto_and_no_gpu(text_model, text_model_file, capsys):
    text = "A great stay."
    assert aia.load(text_model_file, device="auto").predict_one(text) == text_model.predict_one(text)
    assert run(["explain", str(text_model_file), text, "--device", "mps"]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert "--device mps applies only to an encoder that runs in torch, and the text model" in line


def test_an_unknown_device_names_the_choices(text_model_file):
    with pytest.raises(aia.AiaError, match="auto, cpu, cuda, mps"):
        aia.load(text_model_file, device="gpu")
