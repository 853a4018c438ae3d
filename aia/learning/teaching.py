"""Passes of a learner over rows on disk, which can be resumed, or shared among a cluster's workers."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from aia.core.parts import Subsets
from aia.learning.problem import Problem, Rows
from aia.learning.subsets import Sampler
from aia.predictors.base import Learner, Mergeable
from aia.runtime.progress import stage
from aia.vw.oaa import Snapshot, merge

_SUBSETS_AT_ONCE = 2048
# Workers drift apart between merges, so even a small corpus gets several; a large one, one every few minutes.
_FEWEST_ROUNDS = 6
_MOST_BLOCKS_A_ROUND = 128

# A block of rows, and the name of its own stream of random numbers.
Lesson = tuple[Rows, str]


def teach(problem: Problem, rows: Rows, sampler: Sampler, name: str, passes: int | None = None) -> Learner:
    learner = problem.learner(len(rows))
    blocks, rng = rows.blocks(), problem.rng(name)
    order = [block for _ in range(passes or learner.passes) for block in rng.permutation(len(blocks))]
    lessons = [(blocks[block], f"{name} {number}") for number, block in enumerate(order)]
    cluster = problem.executor.cluster
    shared = cluster is not None and isinstance(learner, Mergeable)

    done, learner = problem.checkpoints.load(name) or (0, learner)
    with stage(f"Training the {name}", sum(len(block) for block, _ in lessons)) as advance:
        advance(sum(len(block) for block, _ in lessons[:done]))
        while done < len(lessons):
            if cluster and shared:
                each = int(np.clip(len(lessons) / cluster.workers / _FEWEST_ROUNDS, 1, _MOST_BLOCKS_A_ROUND))
                round = lessons[done : done + each * cluster.workers]
                _share_out(
                    problem,
                    learner,
                    len(rows),
                    sampler,
                    [round[at : at + each] for at in range(0, len(round), each)],
                )
            else:
                round = lessons[done : done + 1]
                _study(problem, learner, sampler, round)
            done += len(round)
            advance(sum(len(block) for block, _ in round))
            # The others only gather their examples here, and have nothing worth saving.
            if learner.online:
                problem.checkpoints.save_if_due(name, (done, learner))
    return learner


def show(learner: Learner, shown: Iterable[Subsets]) -> None:
    for subsets in shown:
        for some in slices(subsets):
            learner.learn(some)


def slices(subsets: Subsets) -> Iterator[Subsets]:
    for first in range(0, len(subsets.rows), _SUBSETS_AT_ONCE):
        yield subsets.take(slice(first, first + _SUBSETS_AT_ONCE))


def _study(problem: Problem, learner: Learner, sampler: Sampler, lessons: list[Lesson]) -> None:
    for block, stream in lessons:
        rng = problem.rng(stream)
        show(learner, (sampler(batch, learner.whole_share, rng) for batch in block.batches(rng)))


def _share_out(
    problem: Problem, learner: Learner, rows: int, sampler: Sampler, shares: list[list[Lesson]]
) -> None:
    assert isinstance(learner, Mergeable)
    start = learner.vw.snapshot()
    learner.vw.restore(
        merge(start, problem.executor.map(partial(_on_worker, problem, rows, sampler, start), shares))
    )


def _on_worker(
    problem: Problem, rows: int, sampler: Sampler, start: Snapshot, lessons: list[Lesson]
) -> Snapshot:
    learner = problem.learner(rows)
    assert isinstance(learner, Mergeable)
    learner.vw.restore(start)
    _study(problem, learner, sampler, lessons)
    return learner.vw.snapshot()
