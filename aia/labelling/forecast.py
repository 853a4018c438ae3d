"""What the local model expects of each text: its guess, and the chance of each error that the guess may be."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csc_array, csr_array, vstack

from aia.core.arrays import Floats, Ints
from aia.labelling.goals import Goals
from aia.labelling.pool import Pool
from aia.paid.answers import NO_LABEL

# Only a text's likeliest errors are kept, so that many labels take little memory.
_MOST_ERRORS = 8


@dataclass(frozen=True)
class Forecast:
    guesses: Ints
    # The chance that each guess is the paid model's answer.
    confidences: Floats
    # A sparse matrix with a row for each text. It has a column for each label with the chance that the guess misses
    # the label, and then one for each label with the chance that the guess wrongly has it.
    errors: Any

    @staticmethod
    def blank(texts: int, goals: Goals) -> "Forecast":
        """Returns the forecast of a model that has learned nothing, and so guesses nothing."""
        errors = csc_array((texts, 2 * len(goals.labels.names)), dtype=np.float32)
        return Forecast(np.full(texts, NO_LABEL, np.int64), np.zeros(texts, np.float32), errors)

    @staticmethod
    def of(pool: Pool, texts: int, goals: Goals, fixed: Ints | None = None) -> "Forecast":
        """Asks the local model. With `fixed` guesses, it only says how likely those are to be wrong."""
        labels, blank, blocks = goals.labels, Forecast.blank(texts, goals), []
        guesses, confidences = blank.guesses if fixed is None else fixed, blank.confidences
        for rows, beliefs in pool.beliefs():
            if fixed is None:
                guesses[rows] = labels.likeliest(_tilted(beliefs, goals))
            confidences[rows] = labels.chances(beliefs, guesses[rows]) * (guesses[rows] != NO_LABEL)
            blocks.append(_error_chances(beliefs, labels.members(guesses[rows])))
        return Forecast(guesses, confidences, vstack(blocks).tocsc() if blocks else blank.errors)

    def expected(self, rows: Ints) -> tuple[Floats, Floats]:
        """Returns the rows that each label is expected to miss and to get wrongly, if each text has so many rows."""
        missed, wrongly_given = np.split(rows @ self.errors, 2)
        return missed, wrongly_given

    def chances(self, label: int, is_wrongly_given: bool = False) -> Floats:
        """Returns each text's chance of missing a label, or else of wrongly having it."""
        column = label + is_wrongly_given * self.errors.shape[1] // 2
        return np.asarray(self.errors[:, [column]].toarray()[:, 0], np.float64)


def _tilted(beliefs: Floats, goals: Goals) -> Floats:
    """Multiplies the odds of the positive label by the goals' factor."""
    if (factor := goals.odds_factor) == 1:
        return beliefs
    tilted, own = beliefs.copy(), beliefs[:, goals.positive_index]
    tilted[:, goals.positive_index] = factor * own / (1 - own + factor * own if goals.labels.is_multi else 1)
    return tilted


def _error_chances(beliefs: Floats, is_guessed: Any) -> Any:
    chances, count = np.where(is_guessed, 1 - beliefs, beliefs).astype(np.float32), beliefs.shape[1]
    kept = min(count, _MOST_ERRORS)
    labels, texts = np.argpartition(-chances, kept - 1, axis=1)[:, :kept], np.arange(len(chances))[:, None]
    columns = (labels + count * is_guessed[texts, labels]).astype(np.int32)
    offsets = kept * np.arange(len(chances) + 1, dtype=np.int32)
    return csr_array(
        (chances[texts, labels].ravel(), columns.ravel(), offsets), shape=(len(chances), 2 * count)
    )
