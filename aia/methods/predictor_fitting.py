"""Trains the predictor on partial inputs, and its calibrating head on held-out rows.

Small data is cross-fitted in memory. Large data is streamed from disk in passes, which can be resumed from a
checkpoint or shared among a cluster's workers.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from aia.core.arrays import Bools, Floats, Ints, Truths
from aia.core.parts import Batch, Subsets
from aia.methods.problem import Problem, Rows
from aia.methods.splits import Splits
from aia.methods.subsets import Sampler, nothing_bought, varied
from aia.predictors.base import AnyHead, FitHead, Learner, Mergeable, Scorer
from aia.predictors.head import ScorerWithHead
from aia.predictors.out_of_fold import OutOfFold, OutOfFoldWithHeads
from aia.predictors.text.embedding import WordsAndEmbeddings
from aia.predictors.text.ngram import NgramPredictor
from aia.runtime.executor import Executor
from aia.runtime.progress import stage, with_progress
from aia.vw.oaa import Snapshot, merge

_HEAD_EXAMPLES = 24_000
_HEAD_WHOLE_SHARE = 0.15
_SUBSETS_AT_ONCE = 2048
# Workers drift apart between merges, so even a small corpus gets several; a large one, one every few minutes.
_FEWEST_ROUNDS = 6
_MOST_BLOCKS_A_ROUND = 128

# A block of rows, and the name of its own stream of random numbers.
SeededBlock = tuple[Rows, str]
# Yields whenever the learner may be saved, with the blocks that it has finished since the last time.
Rounds = Generator[list[SeededBlock], None, None]


@dataclass(frozen=True)
class Fit:
    learner: Learner
    head: AnyHead
    # Answers for the policy and validation rows, having seen none of them.
    held_out: ScorerWithHead
    final: Callable[[], Scorer]

    def predictor(self) -> ScorerWithHead:
        return ScorerWithHead(self.final(), self.head)


def fit_predictor(
    problem: Problem, splits: Splits, sampler: Sampler, name: str = "predictor", draft: bool = False
) -> Fit:
    """Fits the predictor and its calibrating head. The final predictor is built only when `Fit.predictor` is called.

    With folds, the head is cross-fitted too, except for a `draft`, whose accuracy is never reported.
    """
    rng, sampler = problem.rng(name), varied(sampler, problem.layout)
    scorer: Scorer
    if splits.folds is None:
        learner = train_in_passes(problem, splits.predictor, sampler, name, draft=draft)
        scorer, final = learner.predictor(), learner.predictor
    else:
        learner = problem.learner(len(splits.predictor), draft)
        shown = list(_shuffled_passes(learner, splits.policy, sampler, rng))
        scorers, folds = [], splits.folds
        for fold in with_progress(range(1 + folds.max()), f"Training the {name}", "folds"):
            own = problem.learner(len(splits.predictor), draft)
            learn_from(own, (some.take(np.flatnonzero(folds[some.rows] != fold)) for some in shown))
            scorers.append(own.predictor())
        scorer = OutOfFold(scorers, folds)

        def final() -> Scorer:
            # Sums of word weights grow with more training, which would shift every threshold measured on the folds.
            if bags := [scorer for scorer in scorers if isinstance(scorer, NgramPredictor)]:
                return NgramPredictor.mean(bags)
            if pairs := [scorer for scorer in scorers if isinstance(scorer, WordsAndEmbeddings)]:
                return type(pairs[0]).mean(pairs)
            learn_from(learner, shown)
            return learner.predictor()

    held_out = with_head(problem, scorer, splits.policy, sampler, rng, cross_fitted=not draft)
    return Fit(learner, held_out.head, held_out, final)


def with_head(
    problem: Problem,
    scorer: Scorer,
    batch: Batch,
    sampler: Sampler,
    rng: np.random.Generator,
    cross_fitted: bool,
) -> ScorerWithHead:
    """Calibrates a scorer on rows that it has not learned from. An out-of-fold scorer can get a head for each fold."""
    examples = _HeadExamples.draw(scorer, batch, sampler, rng)
    head = examples.fit(problem.fit_head)
    if not (cross_fitted and isinstance(scorer, OutOfFold)):
        return ScorerWithHead(scorer, head)
    of_examples = scorer.folds[examples.rows]
    heads = [examples.fit(problem.fit_head, of_examples != fold) for fold in range(len(scorer.scorers))]
    return OutOfFoldWithHeads(scorer, head, heads)


def fine_tune(learner: Learner, batch: Batch, sampler: Sampler, rng: np.random.Generator) -> None:
    learn_from(learner, _shuffled_passes(learner, batch, sampler, rng))


def _shuffled_passes(
    learner: Learner, batch: Batch, sampler: Sampler, rng: np.random.Generator
) -> Iterator[Subsets]:
    for _ in range(learner.passes):
        subsets = sampler(batch, learner.whole_share, rng)
        yield subsets.take(rng.permutation(len(subsets.rows)))


@dataclass(frozen=True)
class _HeadExamples:
    """The head's training data: a scorer's outputs on partial held-out items, with each one's row and label."""

    blocks: list[Floats]
    others: Floats
    rows: Ints
    labels: Truths

    @staticmethod
    def draw(scorer: Scorer, batch: Batch, sampler: Sampler, rng: np.random.Generator) -> "_HeadExamples":
        draws = int(np.clip(round(_HEAD_EXAMPLES / len(batch)) - 1, 1, 6))
        shown = [nothing_bought(batch), *(sampler(batch, _HEAD_WHOLE_SHARE, rng) for _ in range(draws))]
        pieces = (scorer.signals(scorer.summarise(some)) for subsets in shown for some in slices(subsets))
        blocks, others = zip(*pieces, strict=True)
        rows = np.concatenate([subsets.rows for subsets in shown])
        labels = np.concatenate([subsets.labels for subsets in shown])
        return _HeadExamples(
            list(map(np.concatenate, zip(*blocks, strict=True))), np.concatenate(others), rows, labels
        )

    def fit(self, fit_head: FitHead, used: Bools | slice = slice(None)) -> AnyHead:
        return fit_head([block[used] for block in self.blocks], self.others[used], self.labels[used])


def train_in_passes(
    problem: Problem, rows: Rows, sampler: Sampler, name: str, passes: int | None = None, draft: bool = False
) -> Learner:
    """Trains a new learner on the sampler's subsets, block by block, from its last checkpoint if there is one."""
    learner = problem.learner(len(rows), draft)
    blocks, rng, passes = rows.blocks(), problem.rng(name), passes or learner.passes
    # The order is nothing to a learner that only gathers its examples, so it gets all passes of a batch together.
    passes, repeats = (passes, 1) if learner.online else (1, passes)
    order = [block for _ in range(passes) for block in rng.permutation(len(blocks))]
    seeded = [(blocks[block], f"{name} {number}") for number, block in enumerate(order)]

    done, learner = problem.checkpoints.load(name) or (0, learner)
    if (cluster := problem.executor.cluster) and isinstance(learner, Mergeable):
        each = int(np.clip(len(seeded) / cluster.workers / _FEWEST_ROUNDS, 1, _MOST_BLOCKS_A_ROUND))
        rounds = _learn_in_rounds(problem, learner, len(rows), sampler, seeded[done:], each)
    else:
        rounds = _learn_here(problem, learner, sampler, seeded[done:], repeats)
    with stage(f"Training the {name}", sum(len(block) for block, _ in seeded)) as advance, closing(rounds):
        advance(sum(len(block) for block, _ in seeded[:done]))
        for round in rounds:
            done += len(round)
            advance(sum(len(block) for block, _ in round))
            # Other learners only gather their examples here, and have nothing worth saving.
            if learner.online:
                problem.checkpoints.save_if_due(name, (done, learner))
    return learner


def learn_from(learner: Learner, shown: Iterable[Subsets]) -> None:
    for subsets in shown:
        for some in slices(subsets):
            learner.learn(some)


def slices(subsets: Subsets) -> Iterator[Subsets]:
    for first in range(0, len(subsets.rows), _SUBSETS_AT_ONCE):
        yield subsets.take(slice(first, first + _SUBSETS_AT_ONCE))


def _learn_here(
    problem: Problem, learner: Learner, sampler: Sampler, seeded: list[SeededBlock], repeats: int = 1
) -> Rounds:
    def examples() -> Iterator[Subsets | SeededBlock]:
        """Yields each block's examples, followed by the block itself to signal that it is finished."""
        for block, stream in seeded:
            rng = problem.rng(stream)
            for batch in block.batches(rng):
                shown = (sampler(batch, learner.whole_share, rng) for _ in range(repeats))
                for some in chain.from_iterable(map(slices, shown)):
                    if learner.online:
                        _ = some.contents  # computes the features here, on another core than VW's
                    yield some
            yield block, stream

    with closing((problem.executor if learner.online else Executor()).ahead(examples())) as pieces:
        for piece in pieces:
            if isinstance(piece, Subsets):
                learner.learn(piece)
            else:
                yield [piece]


def _learn_in_rounds(
    problem: Problem, learner: Mergeable, rows: int, sampler: Sampler, seeded: list[SeededBlock], each: int
) -> Rounds:
    """Trains on a cluster in rounds: every worker learns from `each` blocks, and then their weights are merged."""
    assert problem.executor.cluster
    at_once = each * problem.executor.cluster.workers
    for round in (seeded[first : first + at_once] for first in range(0, len(seeded), at_once)):
        start, shares = learner.vw.snapshot(), [round[at : at + each] for at in range(0, len(round), each)]
        ends = problem.executor.map(partial(_on_worker, problem, rows, sampler, start), shares)
        learner.vw.restore(merge(start, ends))
        yield round


def _on_worker(
    problem: Problem, rows: int, sampler: Sampler, start: Snapshot, seeded: list[SeededBlock]
) -> Snapshot:
    learner = problem.learner(rows)
    assert isinstance(learner, Mergeable)
    learner.vw.restore(start)
    deque(_learn_here(problem, learner, sampler, seeded), 0)
    return learner.vw.snapshot()
