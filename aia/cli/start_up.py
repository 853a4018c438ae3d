"""Loading the libraries that every command needs, in a process that is aia's own.

A caller in Python gets none of this, since it changes the whole process.
"""

import gc
import sys


def load_libraries() -> None:
    # What imports make stays to the end, so looking for garbage among it is wasted, now and at exit.
    gc.disable()
    try:
        _load_arrow_without_pandas()
        import aia.model.file  # noqa: F401
    finally:
        gc.freeze()
        gc.enable()


def _load_arrow_without_pandas() -> None:
    """For its first array Arrow imports pandas, to see if the values are a Series. If that fails it asks no more.

    pandas can still be imported afterwards, and Arrow does so for `to_pandas`.
    """
    import pyarrow as pa

    sys.meta_path.insert(0, refusal := _NoPandas())
    try:
        pa.array([])
    finally:
        sys.meta_path.remove(refusal)


class _NoPandas:
    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)
