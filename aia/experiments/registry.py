"""The experiments that `aia reproduce` can name. This module imports nothing heavy."""

from dataclasses import dataclass

HE = "He, Mineiro and Karampatziakis, Active Information Acquisition, 2016"
KARAYEV = "Karayev, Fritz and Darrell, Anytime Recognition of Objects and Scenes, CVPR 2014"


@dataclass(frozen=True)
class Experiment:
    # The sub-package whose module of the experiment's name has `run(Run) -> Results`.
    package: str
    summary: str
    paper: str
    # Where to get the data and the layout expected. None if the experiment makes its own.
    data: str | None = None
    # Whether it reads what `aia train` does: several files or globs, with --text and --label.
    any_corpus: bool = False
    runs_network: bool = False


_ILSVRC65 = (
    "Download test/support/ilsvrc65_clf_outputs_val.mat from github.com/sergeyk/anytime_recognition, and give that "
    "file or its folder. A folder with ilsvrc65.parquet and ilsvrc65-hierarchy.csv also works."
)
_REVIEWS = (
    "Give one or more files of reviews with a text and a rating, in any layout that aia train reads. The paper's are "
    "the Books reviews of the 2014 Amazon product data, from the McAuley lab's pages at UC San Diego."
)
_VOC2007 = (
    "Download VOCtrainval_06-Nov-2007.tar from the PASCAL VOC site, and give that file or the folder VOCdevkit, "
    "with JPEGImages, Annotations and ImageSets/Main in VOC2007."
)
_SCENE15 = (
    "Download the fifteen scene categories from Svetlana Lazebnik's page, and give that archive or its folder, "
    "with a folder of images for each class."
)

EXPERIMENTS = {
    "tldr": Experiment(
        "he2016", "TL;DR: a review's rating, from its first sentences", f"{HE}, section 6.1", _REVIEWS, True
    ),
    "tbdl": Experiment(
        "he2016",
        "TB;DL: a person or not, from a few patches",
        f"{HE}, section 6.2",
        _VOC2007,
        runs_network=True,
    ),
    "orthants": Experiment(
        "karayev2014", "Anytime policies on synthetic orthants", f"{KARAYEV}, section 4.1"
    ),
    "scene15": Experiment(
        "karayev2014",
        "Anytime policies on the channels of Scene-15",
        f"{KARAYEV}, section 4.2",
        _SCENE15,
        runs_network=True,
    ),
    "ilsvrc65": Experiment(
        "karayev2014", "Anytime policies and hedging on ILSVRC-65", f"{KARAYEV}, section 4.3", _ILSVRC65
    ),
}
