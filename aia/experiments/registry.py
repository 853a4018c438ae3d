"""The experiments that `aia reproduce` can name. This module imports nothing heavy."""

from dataclasses import dataclass

_HE, _KARAYEV = "he2016", "karayev2014"
_PAPERS = {
    _HE: "He, Mineiro and Karampatziakis, Active Information Acquisition, 2016",
    _KARAYEV: "Karayev, Fritz and Darrell, Anytime Recognition of Objects and Scenes, CVPR 2014",
}


@dataclass(frozen=True)
class Listing:
    """What is known of an experiment without importing it. The class of `tldr` is `PACKAGE.tldr.Tldr`."""

    package: str
    summary: str
    section: str
    # Where to get the data and the layout expected. None if the experiment makes its own.
    data: str | None = None
    # Whether it reads what `aia train` does: several files or globs, with --text and --label.
    any_corpus: bool = False
    runs_network: bool = False
    several_paths: bool = False

    @property
    def paper(self) -> str:
        return f"{_PAPERS[self.package]}, section {self.section}"


_ILSVRC65 = (
    "Download test/support/ilsvrc65_clf_outputs_val.mat from github.com/sergeyk/anytime_recognition, and give that "
    "file or its folder. A folder with ilsvrc65.parquet and ilsvrc65-hierarchy.csv also works."
)
_REVIEWS = (
    "Give one or more files of reviews with a text and a rating, in any layout that aia train reads. The paper's are "
    "the Books reviews of the 2014 Amazon product data, from the McAuley lab's pages at UC San Diego. A tenth is "
    "held out for testing, unless --test names other files."
)
_VOC2007 = (
    "Download VOCtrainval_06-Nov-2007.tar and VOCtest_06-Nov-2007.tar from the PASCAL VOC site, and give both files "
    "after --data, or the folder VOCdevkit that they unpack to. With the first file alone, the experiment trains on "
    "the train set and reports on the val set."
)
_SCENE15 = (
    "Download the fifteen scene categories from Svetlana Lazebnik's page, and give that archive or its folder, "
    "with a folder of images for each class."
)

EXPERIMENTS = {
    "tldr": Listing(
        _HE, "TL;DR: a review's rating, from its first sentences", "6.1", _REVIEWS, any_corpus=True
    ),
    "tbdl": Listing(
        _HE,
        "TB;DL: a person or not, from a few patches",
        "6.2",
        _VOC2007,
        runs_network=True,
        several_paths=True,
    ),
    "orthants": Listing(_KARAYEV, "Anytime policies on synthetic orthants", "4.1"),
    "scene15": Listing(
        _KARAYEV, "Anytime policies on the channels of Scene-15", "4.2", _SCENE15, runs_network=True
    ),
    "ilsvrc65": Listing(_KARAYEV, "Anytime policies and hedging on ILSVRC-65", "4.3", _ILSVRC65),
}
