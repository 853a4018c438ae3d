"""The encoders that only torch can run. tests/slow/test_encoder.py has the others."""

from dataclasses import replace

import numpy as np
import pytest

import aia
from aia.tasks.text.torch_encoder import TorchEncoder
from tests.slow.test_encoder import BAD, GOOD, MINILM, reviews  # noqa: F401
from tests.support import fitted_of


def test_an_encoder_of_another_design_runs_in_torch(reviews, options, tmp_path):  # noqa: F811
    model = aia.train(reviews, encoder="sentence-transformers/all-mpnet-base-v2", **options)
    assert isinstance(fitted_of(model).task.encoder, TorchEncoder)
    model.save(tmp_path / "model.aia")
    assert aia.load(tmp_path / "model.aia").predict([GOOD, BAD], spend="100%")["label"].to_pylist() == [
        "good",
        "bad",
    ]


def test_a_changed_encoder_is_noticed():
    encoder = TorchEncoder.named(MINILM)
    with pytest.raises(aia.AiaError, match="has changed since training"):
        replace(encoder, check_embedding=np.roll(encoder.check_embedding, 1))(["Fine."])


def test_a_folder_without_an_encoder_is_one_line(tmp_path):
    with pytest.raises(aia.AiaError, match=r"Cannot load the encoder .* takes a sentence-transformers model"):
        TorchEncoder.named(str(tmp_path))
