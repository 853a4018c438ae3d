"""Libraries that are installed only on request."""

from importlib import import_module
from types import ModuleType

from aia.core.errors import AiaError


def missing_extra(extra: str, needed_by: str) -> AiaError:
    return AiaError(
        f'{needed_by} needs the {extra} extra. In the aia checkout, run: pip install ".[{extra}]"'
    )


def require(module: str, extra: str, needed_by: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise missing_extra(extra, needed_by) from error
