"""Libraries that are installed only on request."""

import shlex
import sys
from importlib import import_module
from types import ModuleType

from aia.core.errors import AiaError


def install_command(extra: str) -> str:
    """This Python's pip finds aia installed, whether from a clone, a wheel or a URL, and adds only the extra."""
    return f'{shlex.quote(sys.executable)} -m pip install "aia-toolkit[{extra}]"'


def missing_extra(extra: str, needed_by: str) -> AiaError:
    return AiaError(f"{needed_by} needs the {extra} extra. Run: {install_command(extra)}")


def require(module: str, extra: str, needed_by: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise missing_extra(extra, needed_by) from error
