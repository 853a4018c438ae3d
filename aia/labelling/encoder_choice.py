"""Resolves `--encoder` for `aia label` and `aia count`."""

import os

from aia.options.labelling import AskingOptions
from aia.runtime.extras import install_command
from aia.runtime.progress import log
from aia.tasks.text.embedder import Embedder, can_embed
from aia.tasks.text.embedding_cache import EmbeddingCache

# A pool this small is paid for whole.
_FEWEST_TEXTS = 100
_MOST_THREADS = 8


def chosen_encoder(options: AskingOptions, texts: int) -> EmbeddingCache | None:
    """Returns the encoder with its cache, or None for words alone. It downloads the encoder if need be."""
    name = os.fspath(options["encoder"])
    if name == "auto":
        if options["dry_run"] or texts <= _FEWEST_TEXTS:
            return None
        name = os.environ.get("AIA_ENCODER") or name
    if name == "auto" and not can_embed():
        log.info(
            "No sentence encoder is installed, so the local model uses words alone. An encoder often lowers the bill "
            f"by a fifth to a half. To install it, run: {install_command('embed')}"
        )
        return None
    if name == "none":
        return None
    from joblib import cpu_count

    return EmbeddingCache(Embedder.named(name), options["cache_dir"], min(_MOST_THREADS, cpu_count()))
