"""`--save`, which keeps the local model as an ordinary model file."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from aia.core.anonymity import groups_needed
from aia.core.arrays import Floats, Ints
from aia.core.classes import Classes, in_class_order
from aia.core.errors import AiaError, UsageError
from aia.core.orders import Sequential
from aia.core.parts import Batch
from aia.core.wording import message
from aia.data.formats.columnar import InMemory
from aia.drift.profile import ValidationProfile
from aia.frontier.points import LEARNED, STATIC, THRESHOLD, Curve, Frontier
from aia.frontier.runs import HeldOutRows
from aia.labelling.pool import Pool
from aia.labelling.starting_model import as_in_a_model
from aia.model.file import write_model
from aia.model.fitted import Fitted, Settings, TrainingRecord
from aia.paid.question import LabelSet
from aia.policies.families import Family, Random, Static, Thresholds
from aia.policies.whole import WholeItems
from aia.predictors.text.tfidf import NgramVocabulary, TfidfHead
from aia.predictors.text.whole import EncoderHead, WholeTextPredictor
from aia.promises.base import Sample
from aia.promises.max_drop import MaxDrop
from aia.runtime.progress import log
from aia.tasks.text.whole import WholeTextTask
from aia.training.loss_option import plan_loss
from aia.training.seen_rows import SAMPLE_SIZE, content_hashes, sketched

# The texts on which the model's agreement is measured.
_MEASURED_TEXTS, _MEASURED_BYTES = 5_000, 16 << 20
# The parts, as bits of a subset.
_WORDS, _EMBEDDING = 1, 2


def check_savable(labels: LabelSet) -> None:
    """Refuses labels that a model file could not hold."""
    if labels.is_multi:
        raise UsageError.of(
            "A saved model predicts one label per text, so {--save} does not go with {--multi-label}. Leave out "
            "{--save}. The journal keeps the paid answers in any case.",
            multi_label=True,
        )
    spellings = as_in_a_model(labels)
    for name, spelling in zip(labels.names, spellings, strict=True):
        if spelling is None or spellings.count(spelling) > 1:
            raise UsageError.of(
                'A model would read the label "{}" as missing, or as another one. Rename it, or leave out '
                "{--save}.",
                name,
            )


def save_model(path: str | Path, pool: Pool, paid: Ints, written: Ints, seed: int) -> None:
    """Writes the pool's model. `paid` and `written` have each text's answer from the paid model and in the output."""
    if pool.start is not None and pool.start.fitted.training.rows > 2 * np.count_nonzero(written >= 0):
        why = message("The model of {--from} was trained on far more rows than this data has")
        log.info(why + ", so it is saved in place of a new model.")
        write_model(pool.start.fitted, path)
        return
    counts = np.bincount(written[written >= 0], minlength=len(pool.labels.names))
    if np.count_nonzero(counts) < 2:
        raise AiaError.of(
            "The rows are labelled, but {--save} failed. A model needs at least two different labels."
        )
    spellings = list(map(str, as_in_a_model(pool.labels)))
    names = in_class_order(spellings[column] for column in np.flatnonzero(counts))
    columns = list(map(spellings.index, names))
    # The job is judged by plain agreement, and so is its model.
    loss = plan_loss("zero-one")(names, counts[columns] / counts.sum())
    pool.stand_alone(paid, written)
    write_model(
        _fitted(pool, Classes(names, tuple(counts[columns].tolist()), loss), columns, written, seed), path
    )


def _fitted(pool: Pool, target: Classes, columns: list[int], written: Ints, seed: int) -> Fitted:
    """Builds the model, and estimates its agreement with the paid model on a random sample of the texts."""
    task, numbers = WholeTextTask.of(pool.texts.columns), np.flatnonzero(written >= 0)[:_MEASURED_TEXTS]
    numbers = numbers[: np.cumsum(pool.texts.sizes[numbers]).searchsorted(_MEASURED_BYTES) + 1]
    beliefs = pool.held_out_beliefs(numbers)[:, columns] + np.float32(1e-9)
    beliefs /= beliefs.sum(axis=1, keepdims=True)
    truths = (written[numbers, None] == columns).argmax(axis=1)
    # The label of a text that was not trained on may be the model's own guess, which would always count as right.
    is_known = np.isin(numbers, pool.examples)
    losses = np.where(is_known, target.loss.observed(beliefs, truths), target.loss.expected(beliefs))
    trained_on = np.concatenate(
        [
            task.fingerprints(_prepared(task, pool, some))
            for some in np.array_split(pool.examples, 1 + len(pool.examples) // _MEASURED_TEXTS)
        ]
    )
    model = Fitted(
        task=task,
        target=target,
        order=Sequential(),
        hierarchy=None,
        frontier=_frontier(target, float(losses.mean()), len(numbers), seed),
        promises={},
        label_column="label" if "label" not in task.columns else "answer",
        predictors=(_predictor(pool, target, columns),),
        measured_by="cross-validation",
        sketches=sketched(np.unique(content_hashes(trained_on))[:SAMPLE_SIZE]),
        training=TrainingRecord(
            settings=Settings("sequential", "label", "tfidf", {}, False, seed),
            own_code=False,
            rows=sum(target.counts),
            skipped={},
            validation_rows=len(numbers),
            mean_parts=1.0,
            mean_full_cost=1.0,
        ),
        reading={},
    )
    batch = Batch(task.items(_prepared(task, pool, numbers)), truths)
    held_out = HeldOutRows(batch, model.order, (_KnownBeliefs(beliefs),), target.loss)
    # Most of these labels are the model's own, so they can certify nothing. `aia calibrate` can, on other rows.
    uncertified = MaxDrop.measure(model, Sample([held_out], target, model.frontier, valid=False))
    assert uncertified is not None
    profile = ValidationProfile.measure(model, model.default_point, [held_out])
    return replace(model, promises={MaxDrop.option: uncertified}, profile=profile)


def _predictor(pool: Pool, target: Classes, columns: list[int]) -> WholeTextPredictor:
    """Returns the pool's heads without the n-grams of fewer than five texts, which could reveal those texts."""
    words, embeddings, encoder = pool.words, pool.embeddings, None
    is_shared = words.frequencies >= groups_needed(len(words.soft_labels))
    vocabulary, head = words.vocabulary, words.head
    assert head is not None
    if is_shared.any():
        vocabulary = NgramVocabulary(vocabulary.hashes[is_shared], vocabulary.idf[is_shared])
        head = TfidfHead(head.plain[is_shared], head.rescaled[is_shared], head.scales[is_shared], head.bias)
    else:  # a matrix needs a column
        vocabulary, nothing = (
            NgramVocabulary(np.zeros(1, np.int32), np.ones(1, np.float32)),
            0 * head.plain[:1],
        )
        head = TfidfHead(nothing, nothing, np.ones(1, np.float32), head.bias)
    if embeddings is not None and embeddings.head is not None and (sure := pool.sure_without_embedding()) > 0:
        stack = pool.model.stack(_WORDS | _EMBEDDING)
        encoder = EncoderHead(embeddings.head.weights, embeddings.head.bias, embeddings.embedder, stack, sure)
    prior = target.prior.astype(np.float32)
    return WholeTextPredictor(vocabulary, head, pool.model.stack(_WORDS), encoder, tuple(columns), prior)


def _frontier(target: Classes, loss: float, rows: int, seed: int) -> Frontier:
    """Returns a frontier of one point, at which a text is read."""
    point = np.ones(1), np.array([loss]), np.zeros(1, bool)
    baselines: dict[str, Family] = {
        STATIC: Static(None, 1),
        THRESHOLD: Thresholds(None, target.loss, buys_first_part=True),
        "random": Random(False, 1, seed),
    }
    return Frontier(
        learned=WholeItems(),
        baselines=baselines,
        curves={LEARNED: Curve(LEARNED, np.zeros(1), *point), STATIC: Curve(STATIC, np.ones(1), *point)},
        steps=np.ones(1),
        winners=(LEARNED,),
        full_cost=1.0,
        full_loss=loss,
        span=target.loss.span,
        budget=None,
        drop_errors=np.zeros(1),
        independent_rows=rows,
    )


def _prepared(task: WholeTextTask, pool: Pool, numbers: Ints) -> pa.Table:
    rows = pool.texts.table(numbers)
    return task.prepare(rows.columns, InMemory(rows)).table


@dataclass(frozen=True)
class _KnownBeliefs:
    """A predictor that gives each row of a batch the belief that was worked out for it."""

    beliefs: Floats

    def blank(self, rows: Ints) -> Floats:
        return self.beliefs[rows]

    def observe(self, evidence: Floats, parts: Ints, content: Any) -> Floats:
        return evidence

    def belief(self, evidence: Floats) -> Floats:
        return evidence
