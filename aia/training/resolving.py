"""Resolves what the user left open: the task, the columns, the kind of target and the algorithm."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from aia.core.amounts import Amount
from aia.core.classes import Classes
from aia.core.errors import UsageError
from aia.core.numbers import Numbers
from aia.core.storage import External
from aia.core.target import Target
from aia.core.units import counted
from aia.core.wording import option
from aia.data.columns.inference import find_label_column, resolve_column
from aia.data.columns.labels import could_be_codes, count_labels, infer_target, read_classes
from aia.data.columns.series_layout import long_form_advice
from aia.data.columns.warnings import not_prose_warning
from aia.data.formats.columnar import InMemory
from aia.data.sources import Source
from aia.methods.problem import Anytime, Search
from aia.methods.splits import promise_shares
from aia.model.fitted import Settings
from aia.options.declaration import among, check_choice
from aia.options.training import TrainOptions, lambdas_of
from aia.predictors.base import FitHead
from aia.predictors.own import check_own_model, is_regressor
from aia.predictors.registry import MakeLearner
from aia.predictors.views import view_of
from aia.predictors.votes import VoteColumns, VoteLearner
from aia.runtime.devices import refuse_gpu
from aia.runtime.executor import Executor
from aia.runtime.progress import log
from aia.tasks.base import Task, TaskContext, text_columns_of
from aia.tasks.reader import Reader
from aia.tasks.registry import TASK_OPTIONS, TASKS, infer_task
from aia.training.checks import check_width
from aia.training.grouping import find_group
from aia.training.label_order import follows_order
from aia.training.target_kinds import TARGET_KINDS

OWN = "your own"
_ROWS_OF = {"table": "rows", "image": "images"}
_SEARCH_OPTIONS = ("engine", "rollin", "rollout")
_PUBLISHED_SEARCH = {"engine": "search", "rollout": "ref"}
_ANYTIME_OPTIONS = ("gamma", "state", "exploration", "setup_cost")


def find_label(source: Source, options: TrainOptions) -> str:
    if options["label"] is not None:
        return resolve_column(source, options["label"], option("label"))
    inputs = TASKS[task_name(source, options)].inputs(source, options["text"])
    return find_label_column(source, exclude=[*_named_group(source, options), *inputs])


def resolve_group(sources: list[Source], options: TrainOptions, label: str | None) -> str | None:
    return find_group(sources, options, label, task_name(sources[0], options))


def fit_task(
    sources: list[Source],
    options: TrainOptions,
    label: str | None,
    executor: Executor,
    group: str | None = None,
    for_training: bool = True,
) -> Task:
    """Fits the task to the data, and tells the user how the data is read."""
    first = sources[0]
    name, given = task_name(first, options), among(options, TASK_OPTIONS)
    kind = TASKS[name]
    for own in sorted(given.keys() - set(kind.options)):
        raise UsageError.of(
            "{} does not apply to {--task}. Leave it out, or change the task.", option(own), task=name
        )
    if callable(options["costs"]) and not kind.takes_cost_function:
        raise UsageError.of(
            "A cost function applies to tables. For {--task}, give a table of prices.", task=name
        )
    if "encoder" not in kind.options:
        refuse_gpu(options["device"], option("task", name))
    reserved = _named_group(first, options) | ({} if label is None else {label: "the label"})
    if group is not None and (options["costs"] is None or callable(options["costs"])):
        # An id that was not named as the group is still a part if the user gives it a price.
        reserved = {group: "the group"} | reserved
    cache_dir = Path(options["cache_dir"]) if options["cache_dir"] else None
    context = TaskContext(
        sources,
        label,
        reserved,
        options["seed"],
        executor,
        cache_dir,
        for_training,
        options["order"] == "sequential",
        share_set_aside=lambda rows: sum(promise_shares(rows, rows, hedged=options["hierarchy"] is not None)),
        device=options["device"],
        group=group,
        free_order=options["order"] == "free",
    )
    task = kind.fit(context, **(kind.published | given if options["paper"] else given))

    texts = text_columns_of(task.describe())
    for text in texts:
        if warning := not_prose_warning(first.sample([text])[text], text, first.name):
            log.warning(warning)
    if name == "table" and options["task"] is None and (advice := long_form_advice(first, surely=True)):
        log.info(f"Reading each row of {first.name} as a separate item.{advice}")
    parts = task.layout.parts if task.layout else len(task.part_names or ())
    quoted = " and ".join(f'"{text}"' for text in texts)
    found = f"texts in {quoted}" if texts else f"{_ROWS_OF.get(name, name)} of {counted(parts, 'part')}"
    labels = f', labels in "{label}"' if label else ""
    source = "the data" if isinstance(first, InMemory) else f"{first.name} as {first.format}"
    log.info(f"Reading {source}: {found}{labels}.")
    return task


def likely_target(source: Source, label: str, options: TrainOptions) -> str:
    """Guesses the kind of target from the first rows, so that the labels seldom have to be read twice."""
    if options["target"] is not None:
        return options["target"]
    labels = read_classes(source.sample([label])[label], source).texts
    return infer_target(count_labels(labels.drop_null()), label)[0]


def resolve_target(
    counts: Mapping[str, int], label: str, options: TrainOptions, reader: Reader, sources: Sequence[Source]
) -> str:
    """Chooses between classes and a number. It reads the rows again only if the labels are many whole numbers."""
    if options["target"] is not None:
        return options["target"]
    if _needs_classes(reader.task, options) and could_be_codes(counts):
        return Classes.kind
    kind, notice = infer_target(counts, label, lambda: follows_order(reader.fresh(), sources))
    if notice:
        log.info(notice)
    return kind


def _needs_classes(task: Task, options: TrainOptions) -> bool:
    """Tells whether the task, or an option such as --hierarchy or a classifier, works only for classes."""
    numbers, predictor = TARGET_KINDS[Numbers.kind], options["predictor"]
    names = numbers.predictor_names[task.content]
    regresses = (
        predictor in names if isinstance(predictor, str) else predictor is None or is_regressor(predictor)
    )
    return not (names and regresses) or any(numbers.refusals(options).values())


def predictor_for(
    task: Task, target: Target, name: str, options: TrainOptions
) -> tuple[MakeLearner, FitHead]:
    """Returns the functions that make the named predictor's learner and fit its head."""
    kind = TARGET_KINDS[target.kind]
    if name == OWN:
        return kind.own_predictor(External.of("predictor", options["predictor"]), view_of(task), target)
    make_learner, fit_head = kind.predictor(task.content, name, target)
    if make_learner is VoteLearner:
        return partial(VoteLearner, vote_columns=VoteColumns.find(task, target)), fit_head
    return make_learner, fit_head


def algorithm_settings(task: Task, options: TrainOptions, target: str = Classes.kind) -> Settings:
    """Resolves the order, the method and the predictor, and refuses options that do not go together."""
    refusals = TARGET_KINDS[target].refusals(options)
    for refusal in filter(refusals.get, refusals):
        raise UsageError.of(
            "The label is a {}, so {}. Leave that out, or give {--target class}.", target, refusal
        )
    order = options["order"] or task.default_order
    method = options["method"] or ("l2s" if options["paper"] or order == "sequential" else "two-stage")
    if method != "l2s" and order == "sequential":
        raise UsageError.of("{--method} chooses among parts, so it needs {--order free}.", method=method)
    if method == "two-stage" and options["paper"]:
        raise UsageError.of(
            "{--method two-stage} is in neither paper, so it does not go with {--paper}.", paper=True
        )
    _check_method_options(method, options)
    defaults, names = (Anytime, _ANYTIME_OPTIONS) if method == "anytime" else (Search, _SEARCH_OPTIONS)
    own = {name: getattr(defaults, name) for name in names}
    if options["paper"] and method == "l2s":
        own |= _PUBLISHED_SEARCH
    predictor = _predictor_name(task, target, method, options)
    own |= among(options, names)
    return Settings(order, method, predictor, own, options["paper"], int(options["seed"]))


def search_settings(settings: Settings, options: TrainOptions) -> Search:
    return Search(**among(settings.method_options, _SEARCH_OPTIONS), lambdas=lambdas_of(options))


def anytime_settings(options: TrainOptions, full_cost: float) -> Anytime | None:
    if options["budget"] is None:
        return None
    budget = Amount.parse(options["budget"], option("budget"))
    cap = budget.per_row(full_cost)
    if (setup_cost := options["setup_cost"]) is not None and setup_cost >= cap:
        raise UsageError.of(
            "{--setup-cost} uses up all of {--budget}. Lower it.", setup_cost=setup_cost, budget=budget
        )
    return Anytime(cap, tunes_gamma=not options["paper"], **among(options, _ANYTIME_OPTIONS))


def _predictor_name(task: Task, target: str, method: str, options: TrainOptions) -> str:
    learners = TARGET_KINDS[target].predictor_names[task.content]
    if not learners:
        raise UsageError.of(
            "{--task} cannot predict a {}. Give another {--target}, or another {--label}.",
            target,
            task=task.name,
        )
    if options["predictor"] is None:
        usual = "logistic" if method == "anytime" else "linear" if options["paper"] else None
        return usual if usual and usual in learners else next(iter(learners))
    if isinstance(options["predictor"], str):
        check_choice("predictor", options["predictor"], learners)
        return options["predictor"]
    check_own_model(options["predictor"])
    if options["paper"] and method == "l2s":
        raise UsageError(
            "paper=True trains a predictor for each lambda, so it cannot take your own. Leave one out."
        )
    return OWN


def _check_method_options(method: str, options: TrainOptions) -> None:
    if method == "anytime" and options["budget"] is None:
        raise UsageError.of(
            "{--method anytime} trains for a cap on each row's cost. Give it with {--budget}."
        )
    foreign = ("lam", *_SEARCH_OPTIONS) if method == "anytime" else ("budget", *_ANYTIME_OPTIONS)
    for own, value in among(options, foreign).items():
        if value != ():
            hint = " Give it to predict or eval instead." if own == "budget" else " Leave it out."
            raise UsageError.of(
                "{} does not apply to training with {--method}.{}", option(own), hint, method=method
            )


def task_name(source: Source, options: TrainOptions) -> str:
    check_width(source, options)
    if options["task"] is None and source.kinds and options["text"] is None:
        return "table"  # no other task has columns for --category and --number
    return options["task"] or infer_task(source, set(among(options, TASK_OPTIONS)))


def _named_group(source: Source, options: TrainOptions) -> dict[str, str]:
    """Returns the column of --group, if given, as an entry for the columns that cannot be used as parts."""
    named = options["group"]
    return {} if named is None else {resolve_column(source, named, option("group")): "the group"}
