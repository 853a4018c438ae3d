"""The methods that --method can name."""

from collections.abc import Callable

from aia.learning.anytime.method import train_anytime
from aia.learning.free_choice import train_one_selector, train_two_stage
from aia.learning.problem import Problem, Rows, Trained
from aia.learning.published import train_published
from aia.learning.sequential import train_sequential


def train_l2s(problem: Problem, rows: Rows) -> Trained:
    if problem.published:
        return train_published(problem, rows)
    return train_one_selector(problem, rows) if problem.free_choice else train_sequential(problem, rows)


METHODS: dict[str, Callable[[Problem, Rows], Trained]] = {
    "l2s": train_l2s,
    "two-stage": train_two_stage,
    "anytime": train_anytime,
}
