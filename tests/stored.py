"""What someone who unzips a model file finds in it."""

import io
import re
import zipfile

import numpy as np


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def stored_text(path):
    return "\n".join(
        data.decode("latin-1") for name, data in members(path).items() if not name.endswith(".npy")
    )


def stored_numbers(path):
    arrays = [
        np.load(io.BytesIO(data)).ravel() for name, data in members(path).items() if name.endswith(".npy")
    ]
    written = re.findall(r"(?<![\w.])-?\d+\.?\d*(?:e-?\d+)?(?![\w.])", stored_text(path))
    numbers = np.concatenate([*arrays, np.array(written, float)], dtype=float)
    return numbers[np.abs(numbers) < 1e30]
