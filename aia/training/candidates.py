"""Where the user named no predictor and more than one suits a table, validation chooses."""

from dataclasses import replace

import numpy as np

from aia.learning.predictor.drafts import fit_draft, held_out_fit
from aia.learning.problem import Rows
from aia.learning.splits import Splits
from aia.runtime.progress import log
from aia.training.trainer import Training

# On fewer rows, validation could not show the network to be better.
_FEWEST_ROWS_FOR_A_NETWORK = 1000
# The lead that a candidate needs over the usual predictor, in standard errors.
_LEADS = {"votes": 0.0, "network": 1.0}


def with_best_predictor(training: Training, rows: Rows) -> Training:
    names = _candidates(training, len(rows))
    if not names:
        return training
    splits, usual = Splits.assign(rows), training.training_set.settings.predictor
    rivals = {usual: training} | {name: training.with_options({"predictor": name}) for name in names}
    drafts = {name: fit_draft(own.problem, splits, f"draft of {name}") for name, own in rivals.items()}
    fits = {name: held_out_fit(own.problem, splits, drafts[name]) for name, own in rivals.items()}

    def lead(name: str) -> float:
        differences = fits[name] - fits[usual]
        return float(differences.mean() - _LEADS.get(name, 0) * differences.std() / np.sqrt(len(differences)))

    best = max(rivals, key=lead)
    others = " and ".join(name for name in rivals if name != best)
    choice = f"Using --predictor {best}, which beat {others}."
    if "votes" in names:
        log.info(f"The parts hold values of the label. {choice}")
    elif best != usual:
        log.info(choice)
    return replace(rivals[best], draft=drafts[best])


def _candidates(training: Training, rows: int) -> list[str]:
    options, task = training.options, training.training_set.task
    if options["predictor"] is not None or options["paper"]:
        return []
    usually_trees = task.content == "columns" and training.training_set.settings.predictor == "trees"
    suits = {
        "votes": bool(training.problem.ballots),
        "network": usually_trees and rows >= _FEWEST_ROWS_FOR_A_NETWORK,
    }
    return [name for name in suits if suits[name]]
