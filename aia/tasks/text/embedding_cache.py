"""Keeps embeddings on disk between runs, in an SQLite file for each encoder."""

import hashlib
import sqlite3
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from aia.core.arrays import Floats, Ints
from aia.core.errors import AiaError
from aia.runtime.part_cache import cache_folder
from aia.runtime.progress import Advance, stage

_LOCK_SECONDS = 600


class TextEncoder(Protocol):
    """Turns texts into unit vectors."""

    @property
    def name(self) -> str: ...

    @property
    def width(self) -> int: ...

    @property
    def texts_in_a_piece(self) -> int:
        """How many texts to embed in one call. A killed run loses one such piece for each thread."""

    @property
    def cache_key(self) -> str:
        """Identifies everything but the text that a vector depends on."""

    def token_counts(self, texts: Sequence[str], /) -> Ints:
        """Returns how many tokens the network reads of each text, which is what its time depends on."""

    def __call__(self, texts: Sequence[str], /) -> Floats: ...


@dataclass(frozen=True)
class EmbeddingCache:
    """Embeds each distinct text once. The file holds a text's hash and its vector, and only its owner can read it."""

    encoder: TextEncoder
    cache_dir: str | Path | None = None
    threads: int = 1

    @property
    def path(self) -> Path:
        folder = cache_folder(Path(self.cache_dir) if self.cache_dir else None)
        return folder / "embeddings" / f"{self.encoder.cache_key}.sqlite"

    def embed(self, texts: Sequence[str], advance: Advance | None = None) -> Floats:
        """Returns the texts' vectors, and computes those that the cache lacks.

        It shows their progress, unless `advance` is given to count all the texts towards a stage of the caller's.
        """
        vectors = np.empty((len(texts), self.encoder.width), np.float32)
        absent: dict[bytes, list[int]] = {}
        with self._database() as database:
            for row, text in enumerate(texts):
                key = hashlib.sha256(text.encode()).digest()[:16]
                if found := database.execute("SELECT vector FROM embeddings WHERE key = ?", [key]).fetchone():
                    vectors[row] = np.frombuffer(found[0], "<f2")
                else:
                    absent.setdefault(key, []).append(row)
            count = sum(map(len, absent.values()))
            if advance:
                advance(len(texts) - count)
            if not absent:
                return vectors
            with nullcontext(advance) if advance else stage("Embedding", count, "texts") as counted:
                for piece in self._computed({key: texts[rows[0]] for key, rows in absent.items()}):
                    with database:
                        stored = [(key, vector.tobytes()) for key, vector in piece.items()]
                        database.executemany("INSERT OR IGNORE INTO embeddings VALUES (?, ?)", stored)
                    for key, vector in piece.items():
                        vectors[absent[key]] = vector
                    counted(sum(len(absent[key]) for key in piece))
        return vectors

    def _computed(self, texts: dict[bytes, str]) -> Iterator[dict[bytes, Floats]]:
        def embed(keys: list[bytes]) -> dict[bytes, Floats]:
            return dict(zip(keys, self.encoder([texts[key] for key in keys]).astype("<f2"), strict=True))

        keys, size = list(texts), self.encoder.texts_in_a_piece
        pieces = (keys[at : at + size] for at in range(0, len(keys), size))
        threads = ThreadPoolExecutor(self.threads)
        try:
            yield from threads.map(embed, pieces)
        finally:
            threads.shutdown(cancel_futures=True)

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        try:
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            self.path.touch(0o600)
            with closing(sqlite3.connect(self.path, timeout=_LOCK_SECONDS)) as database:
                database.execute("CREATE TABLE IF NOT EXISTS embeddings (key BLOB PRIMARY KEY, vector BLOB)")
                yield database
        except (OSError, sqlite3.Error) as error:
            template = "Cannot use the cache {}: {}. Delete it, or name another folder with {--cache-dir}."
            raise AiaError.of(template, self.path, getattr(error, "strerror", None) or error) from error
