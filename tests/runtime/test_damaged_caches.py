import numpy as np
import pyarrow as pa
import pytest

from aia.core.errors import AiaError
from aia.runtime.cache import KEY, Cache, write_run
from aia.runtime.checkpoints import Checkpoints, run_folder
from aia.runtime.part_cache import PartCache


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


DAMAGE = {
    "deleted": lambda path: path.unlink(),
    "emptied": lambda path: path.write_bytes(b""),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-1]),
    "altered": flip_a_bit,
}


@pytest.fixture
def stopped(tmp_path):
    with pytest.raises(KeyboardInterrupt), run_folder(tmp_path, "run", "v1", resume=False) as folder:
        write_run(folder / "rows.arrow", pa.table({KEY: range(1000)}))
        Checkpoints(folder).save("first", 1)
        Checkpoints(folder).save("second", 2)
        raise KeyboardInterrupt
    return folder


def resumed(parent, caplog):
    with caplog.at_level("INFO", "aia"), run_folder(parent, "run", "v1", resume=True) as folder:
        return Checkpoints(folder).load("second"), caplog.messages[-1]


def test_a_whole_cache_resumes(stopped, tmp_path, caplog):
    assert resumed(tmp_path, caplog) == (2, "Resuming.")


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["rows.arrow", "rows.arrow.crc", "first.checkpoint", "inputs", "code"])
def test_any_damage_starts_afresh_with_a_notice(stopped, tmp_path, caplog, name, damage):
    DAMAGE[damage](stopped / name)
    kept, notice = resumed(tmp_path, caplog)
    assert kept is None
    assert notice.endswith("Starting from the beginning.")


@pytest.mark.parametrize("damage", ["deleted", "emptied", "truncated"])
def test_damage_during_a_run_is_one_line(stopped, damage):
    DAMAGE[damage](stopped / "rows.arrow")
    with pytest.raises(AiaError, match="removed or damaged during the run"):
        Cache((stopped / "rows.arrow",), 1000).read(0, 10)


def test_parts_without_a_checksum_count_as_not_computed(tmp_path):
    PartCache(tmp_path).put(np.arange(3), np.ones((3, 10)))
    [path] = tmp_path.iterdir()
    table = pa.ipc.open_file(path.read_bytes()).read_all().replace_schema_metadata(None)
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table)
    assert not PartCache(tmp_path).holds(np.arange(3)).any()


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_parts_count_as_not_computed(tmp_path, damage):
    keys, values = np.arange(3), np.ones((3, 1000))
    PartCache(tmp_path).put(keys, values)
    assert PartCache(tmp_path).holds(keys).all()
    DAMAGE[damage](next(tmp_path.iterdir()))
    cache = PartCache(tmp_path)
    assert not cache.holds(keys).any()
    cache.put(keys, values)
    assert (cache.get(keys) == values).all()
