"""Fingerprints of a user's script or function, by which a journal notices that its model has changed.

A fingerprint has a digest for each part: a file that a command names, or the code or a value that a function uses
(see function_prints.py). It holds nothing that differs between processes, such as an address or a line number.
"""

import hashlib
import json
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

Fingerprint = dict[str, str]

_SCRIPT = re.compile(r"\.(py|sh|bash|js|mjs|cjs|ts|rb|pl|php|r|jl|lua|go|java|jar|ps1|bat)\Z", re.IGNORECASE)
# Of a larger file, only the size and this many bytes at each end are read.
_BYTES_AT_AN_END = 8 << 20


def of_command(words: Sequence[str]) -> Fingerprint:
    """Fingerprints the files that a command names, also in `--option=FILE`, `-m MODULE` and `sh -c "..."`."""
    names = [*words[1:], *(piece for word in words[1:] for piece in re.split(r"""[\s='";|<]+""", word))]
    for before, module in pairwise(words):
        if before == "-m":
            names += [module.replace(".", "/") + ending for ending in (".py", "/__main__.py")]
    files = {path: found for path in map(Path, names) if (found := _of_file(path))}
    program = Path(shutil.which(words[0]) or words[0])
    if not (files and _is_installed(program)) and (found := _of_file(program)):
        files[program] = found
    # A file is known by its name alone, so that its folder may move.
    parts: Fingerprint = {}
    for path, found in files.items():
        parts[path.name] = parts.get(path.name, "") + found
    return parts


def of_endpoint(url: str, fields: Mapping[str, Any]) -> Fingerprint:
    """Fingerprints a server's address, without any key in it, and the fields of `--request`."""
    parts = urlsplit(url)
    address = (parts.hostname, parts.port, parts.path.rstrip("/").removesuffix("/chat/completions"))
    return {
        "endpoint": part_digest(repr(address)),
        "request": part_digest(json.dumps(fields, sort_keys=True)),
    }


def differences(one: Fingerprint, other: Fingerprint) -> list[str]:
    """Lists the parts that both fingerprints have, with different digests."""
    return [name for name, found in one.items() if other.get(name, found) != found]


def own_state(before: Fingerprint, after: Fingerprint) -> set[str]:
    """Finds the parts that a model has changed by running, such as its log or a cache. A script is never one."""
    return {
        name for name in before | after if before.get(name) != after.get(name) and not _SCRIPT.search(name)
    }


def shown(part: str) -> str:
    """Names a part for a message.

    >>> shown("labeller>helper>FLIP"), shown("labeller>settings[0f3a]"), shown("ask.py")
    ('FLIP', 'settings', 'ask.py')
    """
    return re.sub(r"\[\w+\]", "", part).rsplit(">", 1)[-1]


def part_digest(words: str) -> str:
    return hashlib.sha256(words.encode(errors="surrogatepass")).hexdigest()[:12]


def _of_file(path: Path) -> str | None:
    with suppress(OSError, ValueError):
        if path.is_file() and (size := path.stat().st_size):
            with path.open("rb") as file:
                found = hashlib.sha256(b"%d " % size + file.read(_BYTES_AT_AN_END))
                file.seek(max(file.tell(), size - _BYTES_AT_AN_END))
                found.update(file.read(_BYTES_AT_AN_END))
            return found.hexdigest()[:12]
    return None


def _is_installed(program: Path) -> bool:
    """Returns whether a program is an interpreter or another tool, and so not the user's own."""
    return not (_SCRIPT.search(program.name) or program.resolve().parent == Path.cwd().resolve())
