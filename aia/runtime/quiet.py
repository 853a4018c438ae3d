"""Warnings from scikit-learn that a user can do nothing about."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def quiet_logistic_regression() -> Iterator[None]:
    """Fits are cut short on purpose. From 1.10 on, `C` and LIBLINEAR are deprecated; setup.cfg ends before they go."""
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", category=FutureWarning, module="sklearn.linear_model")
        yield
