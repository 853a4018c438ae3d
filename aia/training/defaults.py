"""Chooses the predictor and the loss where the user named none, by how draft predictors do on held-out rows."""

import math
from dataclasses import replace

import numpy as np

from aia.core.arrays import Bools, Floats, Ints
from aia.core.classes import Classes, are_numbers
from aia.core.metrics import auroc_of, recalls_of
from aia.core.parts import Batch
from aia.core.quoting import brief, listing
from aia.frontier.points import ONE_PERCENT
from aia.methods.drafts import fit_draft, held_out_log_likelihoods, with_best_boosting
from aia.methods.predictor_fitting import fit_predictor, slices
from aia.methods.problem import Problem, Rows
from aia.methods.splits import Splits, at_most
from aia.methods.subsets import prefixes_of, random_prefixes
from aia.predictors.head import ScorerWithHead
from aia.promises.conditions import MOST_CLASSES
from aia.runtime.progress import inform
from aia.training.loss_option import balanced_loss
from aia.training.trainer import Training

# On fewer rows, validation could not show fewer trees to be better.
_PLENTY_OF_ROWS = 1000

# A class is rare below this part of an equal share, and is hardly ever answered below this recall.
_RARE = 1 / 2
_HARDLY_EVER = 1 / 4
# The rise in the classes' mean recall that is worth giving up plain accuracy for.
_WORTHWHILE = 0.05
_STANDARD_ERRORS = 2.5
_FEWEST_ROWS = 5
_MOST_ROWS = 30_000
_BEST_RATINGS = (5, 10)


def with_best_predictor(training: Training, rows: Rows) -> Training:
    """Chooses how many trees a table's predictor grows, and whether a vote of its parts does better."""
    usual, options = training.training_set.settings.predictor, training.options
    tunable = usual in ("blend", "trees") and training.training_set.task.content == "columns"
    tunable &= len(rows) >= _PLENTY_OF_ROWS
    may_vote = training.problem.vote_columns and options["predictor"] is None
    if options["paper"] or not (tunable or may_vote):
        return training

    splits, boosting = Splits.assign(rows), 1.0
    draft = fit_draft(training.problem, splits)
    if tunable:
        boosting, draft = with_best_boosting(training.problem, splits, draft)
    candidates = {usual: replace(training, draft=draft, boosting=boosting)}
    if not may_vote:
        return candidates[usual]

    votes = training.with_options({"predictor": "votes"})
    drafts = {usual: draft, "votes": fit_draft(votes.problem, splits, "draft of votes")}
    candidates["votes"] = replace(votes, draft=drafts["votes"])
    fits = {
        name: held_out_log_likelihoods(training.problem, splits, own).mean() for name, own in drafts.items()
    }
    other, best = sorted(fits, key=fits.__getitem__)
    inform(
        "The parts look like other models' answers. Using {--predictor}, which did better than {}.",
        other,
        predictor=best,
    )
    return candidates[best]


def with_default_loss(training: Training, rows: Rows) -> Training:
    """Switches to the balanced loss if plain accuracy would hardly ever answer a rare class."""
    target = training.target
    if not isinstance(target, Classes) or not _loss_is_left_open(training, target):
        return training
    rare = target.prior < _RARE / len(target.names)
    if not (rare & (np.array(target.counts) >= _FEWEST_ROWS)).any():
        return training

    splits = Splits.assign(rows)
    draft = training.draft or _draft(training.problem, splits)
    training = replace(training, draft=draft)
    batches = [splits.validation] if splits.folds is not None else [splits.validation, splits.policy]
    belief = np.concatenate([_belief_from_everything(draft, batch) for batch in batches])
    labels = np.concatenate([batch.labels for batch in batches])
    independent = np.concatenate([_one_of_each_group(batch) for batch in batches])

    # A rare class that the parts say nothing about, such as a typing error, would only draw false alarms.
    detectable = [
        _is_detectable(belief[independent, code], labels[independent] == code) for code in range(len(rare))
    ]
    weighed = ~rare | np.array(detectable)
    loss = balanced_loss(target.prior, weighed)
    plain = _recalls_by_default(belief, labels, rare)
    balanced = recalls_of(loss.answers(belief), labels, len(rare))
    missed = rare & weighed & (plain < _HARDLY_EVER)
    if not missed.any() or (balanced - plain)[weighed].mean() < _WORTHWHILE:
        return training
    named = [
        f'"{brief(target.names[code], 30)}" ({target.prior[code]:.1%})' for code in np.flatnonzero(missed)
    ]
    inform(
        "A model trained for accuracy would hardly ever answer the rare {}, so this one uses the balanced loss, "
        "which is the mean of the classes' error rates. For the highest accuracy, give {--loss zero-one}.",
        listing(named, 5),
    )
    return replace(training, target=replace(target, loss=loss))


def _loss_is_left_open(training: Training, target: Classes) -> bool:
    """Tells whether training may choose the loss: not with --loss, --paper or --hierarchy, nor for star ratings."""
    options, names = training.options, target.names
    if options["loss"] is not None or options["paper"] or options["hierarchy"] is not None:
        return False
    of_texts = training.training_set.task.name == "text"
    are_ratings = of_texts and len(names) > 2 and are_numbers(names) and float(names[-1]) in _BEST_RATINGS
    # Beyond so many classes a model keeps only its loss, and --min-accuracy would stop working.
    return len(names) <= MOST_CLASSES and not (are_ratings and float(names[0]) > 0)


def _draft(problem: Problem, splits: Splits) -> ScorerWithHead:
    """Fits a draft predictor. It is kept small unless the order is free, where training reuses it."""
    if problem.free_choice:
        return fit_draft(problem, splits)
    if splits.folds is not None:
        splits = replace(splits, folds=splits.folds % 2)
    else:
        splits = replace(splits, predictor=at_most(splits.predictor, _MOST_ROWS))
    return fit_predictor(problem, splits, random_prefixes, "draft predictor").held_out


def _belief_from_everything(draft: ScorerWithHead, batch: Batch) -> Floats:
    whole = prefixes_of(batch, batch.rows, batch.items.sizes)
    return np.concatenate([draft.belief(draft.summarise(some)) for some in slices(whole)])


def _one_of_each_group(batch: Batch) -> Bools:
    groups = batch.rows if batch.groups is None else batch.groups
    _, firsts = np.unique(np.column_stack([groups, batch.labels]), return_index=True, axis=0)
    return np.isin(batch.rows, firsts)


def _is_detectable(scores: Floats, in_class: Bools) -> bool:
    """Tells whether the scores rank the class's rows above the others beyond chance, by the Mann-Whitney test."""
    inside, outside = int(in_class.sum()), int((~in_class).sum())
    if inside < _FEWEST_ROWS or not outside:
        return False
    return auroc_of(scores, in_class) > 0.5 + _STANDARD_ERRORS * math.sqrt((1 / inside + 1 / outside) / 12)


def _recalls_by_default(belief: Floats, labels: Ints, rare: Bools) -> Floats:
    """Estimates each class's recall at the default point under plain accuracy.

    That point may lose 1% of accuracy. It does so by stopping before the rare classes show, so their recall falls in
    proportion to the accuracy that answering them adds.

    >>> belief, labels = np.repeat(np.eye(2), [96, 4], axis=0), np.repeat([0, 1], [96, 4])
    >>> _recalls_by_default(belief, labels, np.array([False, True])).round(2).tolist()
    [1.0, 0.75]
    """
    likeliest, common = belief.argmax(axis=1), np.where(rare, -1, belief).argmax(axis=1)
    added = np.mean(likeliest == labels) - np.mean(common == labels)
    lost = ONE_PERCENT / max(added, ONE_PERCENT)
    with_rare, without = (recalls_of(answers, labels, len(rare)) for answers in (likeliest, common))
    recalls: Floats = (1 - lost) * with_rare + lost * without
    return recalls
