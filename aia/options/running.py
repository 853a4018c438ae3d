"""The options that choose the hardware on which the work runs."""

from pathlib import Path
from typing import Annotated, TypedDict

from aia.options.declaration import Option


class JobOptions(TypedDict, total=False):
    jobs: Annotated[int | None, Option("The number of CPU cores to use.", "N", usually="all", at_least=1)]


class ClusterOptions(JobOptions, total=False):
    scheduler: Annotated[
        str | None,
        Option("Run on this Dask cluster, whose workers must see the same files as you.", "ADDRESS"),
    ]


class DeviceOptions(TypedDict, total=False):
    device: Annotated[
        str,
        Option(
            "Where a neural encoder runs. auto takes a GPU if there is one.",
            default="cpu",
            choices=("auto", "cpu", "cuda", "mps"),
        ),
    ]


class ResumeOptions(TypedDict, total=False):
    cache_dir: Annotated[
        str | Path | None,
        Option(
            "The folder for temporary files, checkpoints, and cached embeddings and image parts.",
            "DIR",
            usually="the temp folder, and ~/.cache/aia for the cache",
        ),
    ]
    resume: Annotated[bool, Option("Continue from where the same command was interrupted.", default=False)]
