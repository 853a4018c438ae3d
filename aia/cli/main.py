"""The `aia` command."""

import os
import sys

import click

from aia.cli.ask import ask
from aia.cli.calibrate import calibrate
from aia.cli.demo import demo
from aia.cli.evaluate import evaluate
from aia.cli.explain import explain
from aia.cli.inspect import inspect
from aia.cli.predict import predict
from aia.cli.reproduce import reproduce
from aia.cli.signals import unwinding_on_signals
from aia.cli.train import train
from aia.core.errors import AiaError, UsageError

BAD_DATA, WRONG_CALL, INTERRUPTED = 1, 2, 130


class _InOrderOfUse(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_InOrderOfUse,
    commands=[demo, train, evaluate, predict, explain, ask, calibrate, inspect, reproduce],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="aia-toolkit", prog_name="aia")
def cli() -> None:
    """Learn which piece of information to acquire next, and when to stop."""


def main() -> None:
    # Set before NumPy loads, this saves starting threads that the library would switch off anyway.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    with unwinding_on_signals():
        sys.exit(run(sys.argv[1:]))


def run(arguments: list[str]) -> int:
    try:
        with cli.make_context("aia", arguments) as context:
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
        return _fail(str(error), WRONG_CALL if isinstance(error, UsageError) else BAD_DATA)
    except (KeyboardInterrupt, click.Abort):
        return _fail("Interrupted. No output file was changed.", INTERRUPTED)
    except BrokenPipeError:
        _drop_stdout()
    except OSError as error:
        _drop_stdout()
        return _fail(f"{error.filename or 'Cannot go on'}: {error.strerror or error}.", BAD_DATA)
    except MemoryError:
        return _fail(
            "Out of memory. Try fewer --jobs, or --max-parts to leave out very long items.", BAD_DATA
        )
    return 0


def _fail(message: str, code: int) -> int:
    click.echo(f"Error: {' '.join(message.split())}", err=True)
    return code


def _drop_stdout() -> None:
    """What is still buffered has nowhere to go, and Python would complain of it on the way out."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
