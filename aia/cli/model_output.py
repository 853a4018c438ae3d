"""What a command that writes a model checks before, and prints after: the frontier, and what to run next."""

import shlex
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import click

from aia.cli.terminal import echo_json
from aia.core.errors import AiaError, UsageError
from aia.core.quoting import printable
from aia.data.columns.inference import match_column
from aia.data.sources import input_files, open_sources
from aia.data.stated import arguments
from aia.model.fitted import Fitted
from aia.model.inspection import frontier_data
from aia.options.declaration import among, declared
from aia.options.reading import LabelledReadOptions, ReadOptions
from aia.report.model import render_frontier
from aia.runtime.atomic import check_output, names_folder
from aia.runtime.outputs import STDERR, STDOUT, is_stream, streams_into

_TEST_NAMES = ("test", "valid", "val", "dev")
_MOST_PATHS = 3


def check_model_output(output: str, data: Sequence[str], other_inputs: Sequence[str]) -> None:
    """Checks that a model can be written to `output`, and that this is none of the inputs."""
    if output == "-" or names_folder(output):
        raise UsageError(f"A model is one file, so -o cannot be {output}. Give a name such as model.aia.")
    if streams_into(output, STDERR):
        raise UsageError(
            f"Notices go to {output} too, and would ruin the model. Give a name such as model.aia."
        )
    check_output(output, [*input_files(data), *map(Path, other_inputs)], is_model=True)


def show_model(
    model: Fitted, output: str, data: Sequence[str], options: Any, as_json: bool, quiet: bool
) -> None:
    """Prints the frontier of a model that was just made from `data` and written to `output`."""
    # A model that went to stdout must not have text after it.
    to_stderr = streams_into(output, STDOUT)
    if as_json:
        echo_json(frontier_data(model), err=to_stderr)
    elif not quiet:
        summary = [f"Wrote {printable(output)}.", "", *render_frontier(frontier_data(model))]
        click.echo("\n".join([*summary, "", *_next_command(model, output, data, options)]), err=to_stderr)


def _next_command(model: Fitted, path: str, data: Sequence[str], options: Any) -> list[str]:
    """Suggests a command to paste. `data` is what the model was made from, and `options` how it was read."""
    if is_stream(path):
        return []
    if len(data) == 1 and (test := _test_file(model, data[0], options)):
        words = ["eval", _path(path), _path(test), *_reading(model, options, LabelledReadOptions)]
        return ["Next, measure it on rows that it has not seen:", _line(words)]
    again = [name for name in data[:_MOST_PATHS] if name != "-" and not is_stream(name)]
    words = ["predict", _path(path), *map(_path, again or ["NEW.csv"])]
    words += [*(_reading(model, options, ReadOptions) if again else []), "-o", _unused_name()]
    advice = "answer some rows. These will do for a first try" if again else "answer a file of new rows"
    return [f"Next, {advice}:", _line(words)]


def after_demo(path: str | None) -> list[str]:
    """Suggests what to run after the demo, which may have written its model to `path`."""
    own = [
        "Next, train on your own file. It needs a column of texts and one of labels:",
        _line(["train", "YOURS.csv", "-o", "yours.aia"]),
    ]
    if path is None or is_stream(path):
        return own
    review = "A fine film. I loved it. I saw it twice."
    return [f"Wrote {printable(path)}. Try it:", _line(["explain", _path(path), review]), *own]


def after_examples(folder: str) -> list[str]:
    """Suggests the first command to run on the example files in `folder`."""
    enter = [] if Path(folder).samefile(".") else ["  " + printable(shlex.join(["cd", _path(folder)]))]
    train = _line(["train", "reviews.csv", "-o", "reviews.aia"])
    return ["Next, train a model that reads less of each review:", *enter, train]


def _test_file(model: Fitted, training: str, options: Any) -> str | None:
    """Finds a labelled test file beside the training file, such as reviews-test.csv for reviews-train.csv."""
    path = Path(training)
    if "train" not in path.name:
        return None
    word = "training" if "training" in path.name else "train"
    for test in (path.with_name(path.name.replace(word, name)) for name in _TEST_NAMES):
        try:
            if test.exists() and not is_stream(str(test)):
                with open_sources(str(test), model.with_reading(options)) as sources:
                    if match_column(sources[0], model.label_column):
                        return str(test)
        except (AiaError, OSError):
            continue
    return None


def _reading(model: Fitted, options: Mapping[str, Any], kind: type) -> list[str]:
    """Returns, as command-line arguments, the given options for reading data that the model does not store."""
    remembered = {*model.reading, "label", "text", "ignore", "category"}
    return arguments(among(options, [name for name in declared(kind) if name not in remembered]))


def _unused_name() -> str:
    names = (f"answers{f'-{number}' * (number > 1)}.csv" for number in count(1))
    return next(name for name in names if not Path(name).exists())


def _path(name: str) -> str:
    return f"./{name}" if name.startswith("-") else name


def _line(words: list[str]) -> str:
    return "  " + printable(shlex.join(["aia", *words]))
