import pickle
from dataclasses import replace

import numpy as np
import pytest

import aia
from aia.cli.main import run
from aia.runtime import devices
from aia.runtime.devices import CPU, Device, find_device
from aia.tasks.image.network import Network
from aia.tasks.text.torch_encoder import TorchEncoder
from tests.fixtures.answers import FIXTURES
from tests.fixtures.recipes import INPUTS
from tests.neural.test_networks import shapes, small_network, task_for  # noqa: F401
from tests.slow.test_encoder import BAD, GOOD, MINILM
from tests.support import fitted_of

IMAGE_MODEL, TEXT_MODEL = (FIXTURES / f"format-1/{name}.aia" for name in ("image-network", "text-encoder"))
IMAGES = list(np.random.default_rng(0).integers(0, 256, (5, 24, 24, 3), np.uint8))
# Its tensors hold no values, and cannot be mixed with the CPU's.
META = Device("meta")
# The processor under another name, so that it is treated as a GPU is.
STAND_IN = Device("cpu:0", 16)


def is_present(name):
    import torch

    return getattr(torch, name).is_available()


@pytest.fixture(params=["cuda", "mps", "stand-in"])
def gpu(request, monkeypatch):
    """What to give as the device."""
    if request.param == "stand-in":
        monkeypatch.setattr(devices, "_GPUS", (STAND_IN,))
        monkeypatch.setattr(devices, "_why_absent", lambda name: None)
        return "auto"
    if not is_present(request.param):
        pytest.skip(f"needs {request.param}")
    return request.param


@pytest.fixture(params=["cuda", "mps"])
def absent(request):
    if is_present(request.param):
        pytest.skip(f"needs a machine without {request.param}")
    return request.param


def device_of(model):
    task = fitted_of(model).task
    return (task.scorer.extractor if task.name == "image" else task.encoder).device


def assert_same_answers(found, expected):
    assert found.select(["label", "parts", "cost"]) == expected.select(["label", "parts", "cost"])
    np.testing.assert_allclose(found["confidence"], expected["confidence"], atol=1e-3)


@pytest.mark.parametrize(("path", "inputs"), [(IMAGE_MODEL, "photos"), (TEXT_MODEL, "reviews.jsonl")])
def test_a_gpu_gives_the_answers_of_the_cpu(gpu, path, inputs):
    on_gpu, on_cpu = (aia.load(path, device=device) for device in (gpu, "cpu"))
    assert (device_of(on_gpu), device_of(on_cpu)) == (find_device(gpu), CPU)
    assert_same_answers(*(model.predict(INPUTS / inputs, lam=0.05, jobs=2) for model in (on_gpu, on_cpu)))


def test_a_gpu_gives_the_features_of_the_cpu(gpu):
    """TF32 would differ in the third digit."""
    on_gpu, on_cpu = (Network.pretrained("resnet18.a1_in1k", 64, own) for own in (find_device(gpu), CPU))
    np.testing.assert_allclose(on_gpu(IMAGES), on_cpu(IMAGES), atol=2e-4)
    assert on_gpu.cache_key != on_cpu.cache_key
    on_gpu, on_cpu = (TorchEncoder.named(MINILM, own) for own in (find_device(gpu), CPU))
    np.testing.assert_allclose(on_gpu([GOOD, BAD]), on_cpu([GOOD, BAD]), atol=2e-5)
    assert on_gpu.cache_key != on_cpu.cache_key


def test_a_model_tuned_on_a_gpu_opens_on_the_cpu(gpu, shapes, small_network, options, tmp_path):  # noqa: F811
    settings = options | {"encoder": small_network, "grid": "1x2", "tune": "network", "order": "sequential"}
    model = aia.train(shapes / "train", device=gpu, **settings)
    model.save(tmp_path / "model.aia")
    loaded = aia.load(tmp_path / "model.aia")
    assert (device_of(model), device_of(loaded)) == (find_device(gpu), CPU)
    assert_same_answers(*(own.predict(shapes / "test", spend="100%") for own in (model, loaded)))


@pytest.mark.parametrize("side", [24, 48])
def test_no_tensor_is_left_behind(small_network, side):  # noqa: F811
    network = Network.pretrained(small_network, 32, META)
    inputs = network.inputs([np.zeros((side, side, 3), np.uint8)])
    assert inputs.is_meta and network._frozen(inputs).is_meta
    assert all(values.is_meta for values in network._frozen.state_dict().values())
    assert pickle.loads(pickle.dumps(network)).device == META


def test_no_tensor_is_left_behind_in_tuning(shapes, small_network, options, monkeypatch):  # noqa: F811
    from aia.tasks.image import tuning

    train = tuning._train
    monkeypatch.setattr(
        tuning, "_train", lambda grid, network, *rest: train(grid, replace(network, device=META), *rest)
    )
    # Every step is taken, and then there are no weights to fetch.
    with pytest.raises(NotImplementedError, match="Cannot copy out of meta tensor") as raised:
        task_for(shapes / "train", encoder=small_network, grid="2x1", tune="network", **options)
    assert raised.traceback[-2].name == "weights_of"


@pytest.fixture
def memory_for(monkeypatch):
    """Has a network's inputs fail as torch's do, above so many images."""
    import torch

    def memory_for(most):
        def inputs(network, images):
            if len(images) > most and network.device.is_gpu:
                raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
            return usual(network, images)

        monkeypatch.setattr(Network, "inputs", inputs)

    usual = Network.inputs
    return memory_for


def test_batches_shrink_until_they_fit(small_network, memory_for):  # noqa: F811
    network = Network.pretrained(small_network, 32, STAND_IN)
    expected = network(IMAGES)
    memory_for(1)
    np.testing.assert_allclose(network(IMAGES), expected, atol=1e-5)
    memory_for(0)
    with pytest.raises(aia.AiaError, match=r'too little free memory .* give device="cpu"'):
        network(IMAGES)


def test_tuning_in_pieces_learns_the_same(gpu, shapes, small_network, memory_for, tmp_path):  # noqa: F811
    memory_for(20)
    settings = {"encoder": small_network, "grid": "1x2", "tune": "network", "jobs": 1, "cache_dir": tmp_path}
    on_gpu, on_cpu = (task_for(shapes / "train", device=own, **settings).scorer for own in (gpu, "cpu"))
    parts = np.zeros(2, int)
    images = list(np.random.default_rng(0).integers(0, 256, (2, 256, 256, 3), np.uint8))
    np.testing.assert_allclose(on_gpu(images, parts), on_cpu(images, parts), rtol=0.01, atol=0.01)


def test_full_precision_holds_only_while_the_network_runs():
    import torch

    def precision():
        return torch.backends.cudnn.conv.fp32_precision, torch.backends.cuda.matmul.fp32_precision

    usual = precision()
    assert STAND_IN.once(precision) == ("ieee", "ieee") != usual == precision()


@pytest.mark.parametrize(
    "command",
    [
        ["train", INPUTS / "photos", "-o", "new.aia"],
        ["train", INPUTS / "reviews.jsonl", "--encoder", MINILM, "-o", "new.aia"],
        ["predict", IMAGE_MODEL, INPUTS / "photos"],
        ["eval", IMAGE_MODEL, INPUTS / "photos"],
        ["calibrate", TEXT_MODEL, INPUTS / "reviews.jsonl", "-o", "new.aia"],
        ["explain", TEXT_MODEL, GOOD],
        ["ask", TEXT_MODEL],
        ["compare", FIXTURES / "format-1/text.aia", TEXT_MODEL, "--data", INPUTS / "reviews.jsonl"],
        ["reproduce", "tbdl", "--data", INPUTS / "photos"],
    ],
    ids=lambda command: command[0],
)
def test_an_absent_device_is_one_line(absent, command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert run([*map(str, command), "--device", absent]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert f"--device {absent} is not available: torch " in line
    assert not list(tmp_path.iterdir())
