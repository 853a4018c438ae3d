"""The device on which a neural network runs. It is chosen for each run, and is not stored in a model."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from aia.core.errors import AiaError, UsageError
from aia.core.storage import NOT_STORED
from aia.core.wording import option
from aia.runtime.executor import Executor
from aia.runtime.extras import require
from aia.runtime.progress import log

Result = TypeVar("Result")
# torch's settings are the whole process's, and two threads' batches might not fit in memory together.
_GPU_IN_USE = threading.RLock()


@dataclass(frozen=True)
class Device:
    name: str
    # The size of its batches, as a multiple of a processor core's.
    batch_factor: int = 1

    @property
    def is_gpu(self) -> bool:
        return self.name != "cpu"

    @property
    def cache_suffix(self) -> str:
        """A suffix for cache names that keeps a GPU's features apart, since their last digits and timings differ."""
        return f"-{self.name}" * self.is_gpu

    def executor(self, usual: Executor) -> Executor:
        """Returns the executor for this device. A local GPU gets one process, as each would load its own network."""
        return Executor() if self.is_gpu and not usual.cluster else usual

    def check(self) -> None:
        """Refuses a GPU that this process lacks, as a cluster's worker or an unpickling process may."""
        if self in _GPUS and (why := _why_absent(self.name)):
            raise AiaError.of(
                "{--device} is not available: {}. Give {--device cpu}, or auto.", why, device=self.name
            )

    def in_batches(self, at_once: int, work: Callable[[int], Result]) -> Result:
        """Calls `work` with a batch size, and again with half the size each time that the GPU runs out of memory."""
        if not self.is_gpu:
            return work(at_once)
        with _GPU_IN_USE, _full_precision():
            while at_once:
                try:
                    return work(at_once)
                except RuntimeError as error:  # for mps, torch has no class of its own
                    if "out of memory" not in str(error):
                        raise
                at_once //= 2
        raise AiaError.of(
            "The GPU has too little free memory for this network, even for one part at a time. Free some, or "
            "give {--device cpu} in place of {}.",
            self.name,
        )

    def once(self, work: Callable[[], Result]) -> Result:
        """Runs work that cannot be divided into batches, such as loading the weights."""
        return self.in_batches(1, lambda _: work())


CPU = Device("cpu")
# In the order that `auto` tries them. Apple's GPU shares the machine's memory.
_GPUS = Device("cuda", 16), Device("mps", 4)


@dataclass(frozen=True)
class OnDevice:
    """The base of a model's networks, which can be placed on a device."""

    device: Device = field(default=CPU, kw_only=True, metadata=NOT_STORED)

    def place(self, device: Device) -> None:
        """Sets the device. This must happen before the network first runs."""
        vars(self)["device"] = device


def find_device(name: str) -> Device:
    """Returns the device that --device names, for a network that is about to run."""
    if name == "auto":
        device = next((gpu for gpu in _GPUS if not _why_absent(gpu.name)), CPU)
        log.info(f"The network runs on {device.name}.")
        return device
    [device] = (device for device in (CPU, *_GPUS) if device.name == name)
    device.check()
    return device


def refuse_gpu(name: str, without_network: str) -> None:
    """Refuses a GPU for work that runs no network. `auto` passes, so that one command line suits every model."""
    if name not in ("auto", CPU.name):
        raise UsageError.of(
            "{--device} applies only to an encoder that runs in torch, and {} has none. Leave it out, or give "
            "{--device auto}.",
            without_network,
            device=name,
        )


def _why_absent(name: str) -> str | None:
    torch = require("torch", "neural", option("device"))
    if not getattr(torch.backends, name).is_built():
        needed = "CUDA" if name == "cuda" else "MPS, which only a Mac has"
        return f"torch {torch.__version__} was built without {needed}"
    backend, gpu = (
        (torch.cuda, "NVIDIA GPU with a driver") if name == "cuda" else (torch.backends.mps, "Apple GPU")
    )
    return None if backend.is_available() else f"torch finds no {gpu} that it can use"


@contextmanager
def _full_precision() -> Iterator[None]:
    """Makes a GPU compute as the CPU does. By default cuDNN uses TF32, and may add in another order each time."""
    import torch

    cudnn = torch.backends.cudnn
    settings = [
        *((own, "fp32_precision", "ieee") for own in (torch.backends.cuda.matmul, cudnn.conv, cudnn.rnn)),
        (cudnn, "deterministic", True),
        (cudnn, "benchmark", False),
    ]
    usual = [(owner, name, getattr(owner, name)) for owner, name, _ in settings]
    try:
        for setting in settings:
            setattr(*setting)
        yield
    finally:
        for setting in usual:
            setattr(*setting)
