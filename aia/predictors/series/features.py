"""A prefix as numbers: its steps and their changes, and the shapes that it holds wherever they stand.

The shapes are random dilated filters, pooled as in ROCKET (Dempster et al. 2020), but looking only backwards.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from aia.core.arrays import Floats
from aia.core.storage import storable

_TAPS = 9
_FILTERS = 48
_FILTERS_OF_ALL_CHANNELS = 144
_MOST_DILATIONS = 5
_RESPONSES_AT_ONCE = 1 << 18


def fill_gaps(values: Floats, channels: int = 1) -> Floats:
    """A missing step repeats the last one known, or else the first. Channels come out one after the other.

    >>> fill_gaps(np.array([[np.nan, 2, np.nan, 5]])).tolist()
    [[2.0, 2.0, 2.0, 5.0]]
    >>> fill_gaps(np.array([[1, 10, 2, np.nan]]), channels=2).tolist()
    [[1.0, 2.0, 10.0, 10.0]]
    """
    if channels > 1:
        return np.hstack([fill_gaps(values[:, channel::channels]) for channel in range(channels)])
    known = ~np.isnan(values)
    latest = np.maximum.accumulate(known * np.arange(values.shape[1]), axis=1)
    sources = np.maximum(latest, known.argmax(axis=1)[:, None])
    return np.nan_to_num(np.take_along_axis(values, sources, axis=1).astype(np.float64))


def step_features(prefixes: Floats) -> Floats:
    return np.hstack([prefixes, np.diff(prefixes)])


@storable("shape-features")
@dataclass(frozen=True)
class ShapeFeatures:
    """For each filter and dilation, the strongest response, and how often the response is above a level."""

    filters: Floats  # taps by filters
    levels: Floats  # the dilations of each channel, by filters
    channels: int = 1

    @staticmethod
    def fit(prefixes: Floats, rng: np.random.Generator, channels: int = 1) -> "ShapeFeatures":
        count = int(np.clip(_FILTERS_OF_ALL_CHANNELS // channels, 2, _FILTERS))
        used = np.arange(_TAPS)[:, None] < rng.choice(range(3, _TAPS + 1, 2), count)
        filters = rng.normal(size=used.shape) * used
        filters -= used * filters.sum(axis=0) / used.sum(axis=0)
        # Each filter takes its level from one moment of one series.
        examples = prefixes[rng.integers(len(prefixes), size=count)]
        own, levels = np.arange(count), []
        for responses in _responses(examples, filters, channels):
            drawn = responses[own, rng.integers(responses.shape[1], size=count), own]
            # A hair above it, so that rounding never decides on which side a response falls.
            levels.append(drawn + 1e-6 * np.abs(responses).mean())
        return ShapeFeatures(filters, np.array(levels), channels)

    def __call__(self, prefixes: Floats) -> Floats:
        at_once = max(1, _RESPONSES_AT_ONCE // (prefixes.shape[1] * _FILTERS))
        pieces = np.split(prefixes, range(at_once, len(prefixes), at_once))
        return np.concatenate([self._pooled(piece) for piece in pieces])

    def _pooled(self, prefixes: Floats) -> Floats:
        pooled = []
        for responses, levels in zip(
            _responses(prefixes, self.filters, self.channels), self.levels, strict=True
        ):
            pooled += [responses.max(axis=1), (responses > levels).mean(axis=1)]
        return np.hstack(pooled)


def _responses(prefixes: Floats, filters: Floats, channels: int) -> Iterator[Floats]:
    for channel in np.split(prefixes, channels, axis=1):
        yield from _channel_responses(channel, filters)


def _channel_responses(prefixes: Floats, filters: Floats) -> Iterator[Floats]:
    """For each dilation, an array of series by steps by filters."""
    steps = prefixes.shape[1]
    widest = max(1, (steps - 1) // 2)
    dilations = np.geomspace(1, widest, min(widest.bit_length(), _MOST_DILATIONS)).round().astype(int)
    for dilation in dilations:
        taps = prefixes[:, np.maximum(np.arange(steps)[:, None] - dilation * np.arange(_TAPS), 0)]
        # The filters sum to zero, so this changes nothing but makes a flat stretch give exactly zero.
        taps -= prefixes[:, :, None]
        yield (taps.reshape(-1, _TAPS) @ filters).reshape(len(prefixes), steps, -1)
