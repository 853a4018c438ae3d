"""Fingerprints a Python function: its compiled code, and all that it refers to.

Each value that is reached is one part, named by the path to it, such as "labeller>helper>LIMIT". So a counter that
changes as the function runs hides no change of another value. Libraries are known by name, and their upgrades change
nothing.
"""

import datetime
import decimal
import dis
import enum
import hashlib
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import PurePath
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from aia.paid.fingerprints import Fingerprint, part_digest

# A new key makes no new model, and not even a digest of one is kept.
_SECRET = re.compile(r"(api_?key|secret|password|(access|api|auth|hf)_token)\Z", re.IGNORECASE)
_PLAIN = (
    *(type(None), int, float, complex, str, bytes, range, np.generic, enum.Enum, PurePath),
    *(decimal.Decimal, datetime.date, datetime.timedelta),
)
_LIBRARIES = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
# The libraries whose arrays and tables can be read at no risk of a long computation.
_IN_MEMORY = ("numpy", "pandas", "polars", "pyarrow", "torch")
_DEEPEST, _MOST_SETTINGS, _MOST_CELLS = 40, 32, 4_000_000
# A step from one module into another counts as this many, since modules are not marked as seen.
_MODULE_STEPS = _DEEPEST // 4


def of_function(function: object) -> Fingerprint:
    """Fingerprints a callable's code, and the values and the user's other functions that it refers to."""
    return _Walk(function).parts("labeller", function, frozenset(), 0)


def of_anonymous(function: object) -> str:
    """Tells apart the callables that have no name of their own: lambdas by their code, partials by their function."""
    if isinstance(function, partial):
        return getattr(function.func, "__qualname__", "") + of_anonymous(function.func)
    if isinstance(function, FunctionType) and function.__name__ == "<lambda>":
        return part_digest(_spelled(function.__code__))
    return ""


class _Walk:
    """Follows a function's references. In its methods, `used` has the names in the code that refers to the value."""

    def __init__(self, root: object) -> None:
        self._root = root
        # It holds the objects too, so that no id is used twice.
        self._seen: dict[int, object] = {}

    def parts(self, name: str, value: Any, used: frozenset[str], depth: int) -> Fingerprint:
        """Returns the digest of a value under `name`, and those of its members under longer names."""
        parts = {name: part_digest(type(value).__name__)}
        # Any object may raise when it is looked into, and is then known by what was found until then.
        with suppress(Exception):
            if isinstance(value, _PLAIN):
                return {name: part_digest(repr(value))}
            if depth > _DEEPEST or id(value) in self._seen:
                return parts
            # A module is looked into each time, since each function uses other names of it.
            if not isinstance(value, tuple | frozenset | ModuleType):
                self._seen[id(value)] = value
            parts[name] = part_digest(self._content(value, used, depth))
            if isinstance(value, FunctionType):
                used = frozenset(key for code in _with_inner(value.__code__) for key in code.co_names)
            for key, member in self._members(value, used).items():
                is_nested = isinstance(value, ModuleType) and isinstance(member, ModuleType)
                parts |= self.parts(name + key, member, used, depth + (_MODULE_STEPS if is_nested else 1))
        return parts

    def _content(self, value: Any, used: frozenset[str], depth: int) -> str:
        """Spells out a value apart from its members. The items of a collection are content, and no parts."""

        def spelled(items: Iterable[Any]) -> list[str]:
            return [
                repr(own if isinstance(own, _PLAIN) else sorted(self.parts("", own, used, depth + 1).items()))
                for own in list(items)
            ]

        match value:
            case FunctionType() if self._is_followed(value):
                return _spelled(value.__code__)
            case ModuleType():
                return value.__name__
            case re.Pattern():
                return repr((value.pattern, value.flags))
            case dict() if _is_settings(value):
                return repr(sorted(value))
            case dict():
                pairs = map(spelled, list(value.items()))
                return repr(sorted(map(tuple, pairs)))
            case set() | frozenset():
                return repr(sorted(spelled(value)))
            case list() | tuple():
                return repr(spelled(value))
            case _ if (
                hasattr(type(value), "__array__") and type(value).__module__.partition(".")[0] in _IN_MEMORY
            ):
                array = np.asarray(value)
                cells = array.flat[:: 1 + array.size // _MOST_CELLS]
                return (
                    repr(spelled(cells))
                    if array.dtype.hasobject
                    else hashlib.sha256(cells.tobytes()).hexdigest()
                )
            case type() | FunctionType() | BuiltinFunctionType():
                return value.__qualname__
        return type(value).__qualname__

    def _members(self, value: Any, used: frozenset[str]) -> dict[str, Any]:
        """Returns the values that are parts of their own, each under the ending that it adds to the name."""
        if isinstance(value, dict):  # its keys may be texts, which the journal must not hold
            keys = sorted(value) if _is_settings(value) else []
            return {f"[{part_digest(key)}]": value[key] for key in keys if not _SECRET.search(key)}
        is_followed = isinstance(value, FunctionType) and self._is_followed(value)
        named = _references(value) if is_followed else _named_members(value, used)
        return {f">{key}": named[key] for key in sorted(named) if not _SECRET.search(key)}

    def _is_followed(self, function: FunctionType) -> bool:
        """Returns whether a function's code counts: it is the user's own, or the labeller itself and no wrapper."""
        is_users = _is_users(function.__globals__.get("__name__", "__main__"))
        return is_users or (function is self._root and not hasattr(function, "__wrapped__"))


def _named_members(value: Any, used: frozenset[str]) -> dict[str, Any]:
    """Returns what a partial, a method, a module, a class or another object holds."""
    match value:
        case partial():
            return {"function": value.func, "arguments": value.args, **value.keywords}
        case MethodType():
            return {value.__name__: value.__func__, "self": value.__self__}
        case BuiltinFunctionType():
            return {} if isinstance(value.__self__, ModuleType) else {"self": value.__self__}
        case staticmethod() | classmethod():
            return {"function": value.__func__}
        case property():
            return {"function": value.fget}
        case ModuleType():
            return (
                {key: own for key, own in vars(value).items() if key in used}
                if _is_users(value.__name__)
                else {}
            )
        case type():
            bases = [base for base in reversed(value.__mro__) if _is_users(base.__module__)]
            members = {key: own for base in bases for key, own in vars(base).items()}
            return {key: own for key, own in members.items() if key == "__call__" or key[:2] != "__"}
    return _attributes(value, used)


def _references(function: FunctionType) -> dict[str, Any]:
    """Returns the globals, the closure's values and the defaults that a function uses."""
    steps = (step for code in _with_inner(function.__code__) for step in dis.get_instructions(code))
    used = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    found = {key: function.__globals__[key] for key in used if key in function.__globals__}
    for key, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # a variable that is not set yet
            found[key] = cell.cell_contents
    arguments = function.__code__.co_varnames[: function.__code__.co_argcount]
    defaults = zip(reversed(arguments), reversed(function.__defaults__ or ()), strict=False)
    return found | dict(defaults) | (function.__kwdefaults__ or {})


def _attributes(value: Any, used: frozenset[str]) -> dict[str, Any]:
    """Returns an object's attributes. Of a library's, only those that the code names or that look like settings."""
    own: dict[str, Any] = dict(getattr(value, "__dict__", {}))
    module = type(value).__module__
    if _is_users(module):
        slots = {key: getattr(value, key, None) for key in getattr(type(value), "__slots__", ())}
        return own | slots | {"class": type(value)}
    is_standard = module.partition(".")[0] in sys.stdlib_module_names
    return {
        key: member
        for key, member in own.items()
        if key in used | {"__wrapped__"}
        or (not (is_standard or key.startswith("_")) and isinstance(member, str | np.ndarray | list))
    }


def _is_settings(mapping: Mapping[Any, Any]) -> bool:
    return len(mapping) <= _MOST_SETTINGS and all(isinstance(key, str) for key in list(mapping))


def _is_users(module: str) -> bool:
    if module == "__main__":
        return True
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    is_library = file.startswith(_LIBRARIES) or "-packages" in file
    return not (is_library or (not file and module.partition(".")[0] in sys.stdlib_module_names))


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    """Yields a function's code, and that of the functions and comprehensions within it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)


def _spelled(constant: object) -> str:
    """Spells out compiled code, or a constant in it, without its file and lines."""
    if isinstance(constant, CodeType):
        return repr((constant.co_code, constant.co_names, _spelled(constant.co_consts)))
    if isinstance(constant, tuple | frozenset):
        items = list(map(_spelled, constant))
        return repr(items if isinstance(constant, tuple) else sorted(items))
    return repr(constant)
