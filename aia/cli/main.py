"""The `aia` command."""

import errno
import os
import sys
from collections.abc import Callable

import click

from aia.cli.ask import ask
from aia.cli.count import count
from aia.cli.demo import demo, examples
from aia.cli.evaluate import compare, evaluate
from aia.cli.explain import explain
from aia.cli.inspect import inspect
from aia.cli.label import label
from aia.cli.options import COMPLETION_VARIABLE, Commands, complete
from aia.cli.predict import next_round, predict
from aia.cli.process import guard_streams, load_libraries, reader_left, unwinding_on_signals
from aia.cli.reproduce import reproduce
from aia.cli.train import calibrate, train
from aia.core.errors import AiaError, UsageError
from aia.core.quoting import printable
from aia.runtime.outputs import recording_outputs

BAD_DATA, WRONG_CALL, INTERRUPTED = 1, 2, 130
_WAYS_TO_SAVE_MEMORY = {"jobs": "fewer --jobs", "max_parts": "--max-parts to leave out very long rows"}


@click.group(
    cls=Commands,
    commands=[
        demo, examples, train, evaluate, predict, next_round, ask, label, count, explain, inspect,
        compare, calibrate, reproduce,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="Run aia COMMAND --help for one command. For every option: aia --help-all",
)  # fmt: skip
@click.version_option(package_name="aia-toolkit", prog_name="aia")
def cli() -> None:
    """\b
    Nearly the same answers for less: aia learns what is worth paying for.
    Read less of each text      aia train reviews.csv -o reviews.aia
    Order fewer tests           aia train lab.csv --costs prices.csv -o lab.aia
    Pay a model for fewer rows  aia label mail.csv --labels bug,other --dry-run
    """


def main() -> None:
    """Sets up the process's streams and signals, runs the command, and exits."""
    # This saves NumPy from starting threads that aia would switch off anyway.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The resource tracker inherits this. After a kill, it would otherwise warn of what it cleans up.
    sys.warnoptions.append("ignore:resource_tracker")
    guard_streams()
    with unwinding_on_signals():
        sys.exit(run(sys.argv[1:], load_libraries))


def run(arguments: list[str], before_command: Callable[[], None] | None = None) -> int:
    """Runs a command line, reports any error in one line, and returns the exit code.

    `before_command` is called once the line is parsed, so that help and wrong calls stay quick.
    """
    with recording_outputs() as outputs:
        try:
            if instruction := os.environ.get(COMPLETION_VARIABLE):
                complete(cli, instruction)
                return 0
            with cli.make_context("aia", list(arguments), obj=before_command) as context:
                cli.invoke(context)
            sys.stdout.flush()
        except click.exceptions.Exit as exit:
            return exit.exit_code
        except click.exceptions.NoArgsIsHelpError as error:
            click.echo(error.format_message(), err=True)
            return WRONG_CALL
        except click.UsageError as error:
            command = error.ctx.command_path if error.ctx else "aia"
            return _fail(f"{error.format_message().rstrip('.')}. See: {command} --help", WRONG_CALL)
        except AiaError as error:
            return _fail(error.message, WRONG_CALL if isinstance(error, UsageError) else BAD_DATA)
        except (KeyboardInterrupt, click.Abort):
            changed = ", ".join(dict.fromkeys(outputs.changed))
            when = f" after writing to {changed}." if changed else ". No output file was changed."
            return _fail(f"Interrupted{when}", INTERRUPTED)
        except MemoryError:
            return _fail(_out_of_memory(arguments[0]), BAD_DATA)
        except OSError as error:
            if isinstance(error, BrokenPipeError) and reader_left():
                return 0  # as in `aia predict ... | head`, the reader has all that it wanted
            if error.errno == errno.ENOMEM:
                return _fail(_out_of_memory(arguments[0]), BAD_DATA)
            return _fail(f"{error.filename or 'Cannot go on'}: {error.strerror or error}.", BAD_DATA)
    return _fail(outputs.failure, BAD_DATA) if outputs.failure else 0


def _fail(message: str, code: int) -> int:
    click.echo(f"Error: {printable(' '.join(message.split()))}", err=True)
    return code


def _out_of_memory(command: str) -> str:
    options = {option.name for option in cli.commands.get(command, cli).params}
    ways = [way for name, way in _WAYS_TO_SAVE_MEMORY.items() if name in options]
    return f"Out of memory. Try {', or '.join([*ways, 'a machine with more memory'])}."
