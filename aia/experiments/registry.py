"""The experiments that `aia reproduce` can name. This module imports nothing heavy."""

from dataclasses import dataclass

KARAYEV = "Karayev, Fritz and Darrell, Anytime Recognition of Objects and Scenes, CVPR 2014"


@dataclass(frozen=True)
class Experiment:
    """The module of the same name in this package has `run(Run) -> Results`."""

    summary: str
    paper: str
    # Where to get the data and the layout expected. None if the experiment makes its own.
    data: str | None = None
    several_paths: bool = False


_ILSVRC65 = (
    "Download test/support/ilsvrc65_clf_outputs_val.mat from github.com/sergeyk/anytime_recognition, and give that "
    "file or its folder. A folder with ilsvrc65.parquet and ilsvrc65-hierarchy.csv also works."
)

EXPERIMENTS = {
    "orthants": Experiment("Anytime policies on synthetic orthants", f"{KARAYEV}, section 4.1"),
    "ilsvrc65": Experiment("Anytime policies and hedging on ILSVRC-65", f"{KARAYEV}, section 4.3", _ILSVRC65),
}
