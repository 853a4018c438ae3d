"""ILSVRC-65: each image's 57 Platt-scaled SVM confidences, its label, and the tree over the labels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from aia.core.arrays import Floats, Ints
from aia.core.errors import AiaError
from aia.core.hierarchy import Hierarchy
from aia.experiments.registry import EXPERIMENTS
from aia.training.hierarchy_file import Tree

_ORIGINAL, _TABLE, _TREE = "ilsvrc65_clf_outputs_val.mat", "ilsvrc65.parquet", "ilsvrc65-hierarchy.csv"


@dataclass(frozen=True)
class Ilsvrc65:
    confidences: Floats  # a column for each class, in the hierarchy's order
    labels: Ints
    hierarchy: Hierarchy

    @property
    def probabilities(self) -> Floats:
        """The paper's columns. Through the row's sum, each tells a little of those that were not bought."""
        normalised: Floats = self.confidences / self.confidences.sum(axis=1, keepdims=True)
        return normalised


def load(path: Path) -> Ilsvrc65:
    """From the authors' MATLAB file or the Parquet table, or a folder that holds either."""
    from scipy.io.matlab import MatReadError

    advice = EXPERIMENTS["ilsvrc65"].data
    candidates = [path / _TABLE, path / _ORIGINAL] if path.is_dir() else [path]
    file = next((file for file in candidates if file.is_file()), None)
    if file is None:
        raise AiaError(f"{path} holds neither {_ORIGINAL} nor {_TABLE}. {advice}")
    try:
        data = _from_matlab(file) if file.suffix == ".mat" else _from_table(file)
    except (MatReadError, OSError, ValueError, LookupError, TypeError, pa.ArrowException) as error:
        raise AiaError(f"{file} cannot be read as the ILSVRC-65 confidences. {advice}") from error
    if not (np.isfinite(data.confidences) & (data.confidences >= 0)).all():
        raise AiaError(f"{file} has confidences that are missing or below 0. {advice}")
    return data


def _from_matlab(file: Path) -> Ilsvrc65:
    from scipy.io import loadmat

    content = loadmat(file, simplify_cells=True)
    scores = content["decision_values"]
    classes = scores.shape[1]
    confidences = 1 / (1 + np.exp(content["platt_a"][:classes] * scores + content["platt_b"][:classes]))
    # MATLAB counts from 1, and the root's parent is 0 or empty.
    names = [node["words"].split(",")[0].replace(" ", "_") for node in content["tree"]]
    parents = [int(np.sum(node["parent"])) for node in content["tree"]]
    tree = Tree(
        str(file),
        {name: names[parent - 1] for name, parent in zip(names, parents, strict=True) if parent > 0},
    )
    return Ilsvrc65(confidences, content["labels"].astype(np.int64) - 1, tree.over(names[:classes]))


def _from_table(file: Path) -> Ilsvrc65:
    import pyarrow.parquet as pq

    table = pq.read_table(file)
    classes = [name for name in table.column_names if name != "label"]
    labels = np.array([classes.index(label) for label in table["label"].to_pylist()])
    confidences = np.column_stack([table[name].to_numpy() for name in classes]).astype(np.float64)
    return Ilsvrc65(confidences, labels, Tree.read(str(file.with_name(_TREE))).over(classes))
