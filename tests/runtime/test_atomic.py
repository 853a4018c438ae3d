import os
from pathlib import Path

import pytest

from aia.core.errors import AiaError, UsageError
from aia.runtime.atomic import atomic_folder, atomic_write, check_output


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "m.aia"
    path.write_bytes(b"old")
    return path


def test_the_old_file_stays_until_the_new_one_is_whole(old):
    old.chmod(0o640)
    with atomic_write(old) as file:
        file.write(b"new")
        file.flush()
        assert old.read_bytes() == b"old"
    assert (old.read_bytes(), old.stat().st_mode & 0o777) == (b"new", 0o640)


def test_a_new_file_has_ordinary_permissions(old):
    with atomic_write(new := old.with_name("new")):
        pass
    assert new.stat().st_mode == old.stat().st_mode


def test_an_interruption_leaves_only_the_old_file(old):
    with pytest.raises(KeyboardInterrupt), atomic_write(old) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [path.read_bytes() for path in old.parent.iterdir()] == [b"old"]


def test_an_interruption_leaves_only_the_old_folder(old):
    with pytest.raises(KeyboardInterrupt), atomic_folder(old.parent) as draft:
        (draft / "half").touch()
        raise KeyboardInterrupt
    assert list(old.parent.iterdir()) == [old]
    assert not draft.exists()


def test_a_write_that_the_system_refuses_is_one_line(old):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with (
        pytest.raises(AiaError, match=r"Cannot write .*m\.aia: File too large\.$"),
        atomic_write(old) as file,
    ):
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
        try:
            file.write(bytes(1_000_000))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.read_bytes() for path in old.parent.iterdir()] == [b"old"]


def test_a_symlink_is_written_through(old):
    (link := old.with_name("latest")).symlink_to(old)
    with atomic_write(link) as file:
        file.write(b"new")
    assert link.is_symlink()
    assert old.read_bytes() == b"new"


def test_a_named_pipe_is_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    check_output(pipe, [])
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with atomic_write(pipe) as file:
            file.write(b"new")
        assert reader.read() == b"new"
    assert pipe.is_fifo()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("sub/../m.aia", "would replace the input"),
        ("link", "would replace the input"),
        ("./", "would replace the input"),
        ("sub", "is a folder"),
        ("absent/m.aia", "no folder absent"),
        ("x" * 300, "too long"),
    ],
)
def test_a_bad_output_is_refused(old, monkeypatch, name, message):
    monkeypatch.chdir(old.parent)
    Path("sub").mkdir()
    Path("link").symlink_to(old)
    with pytest.raises(UsageError, match=message):
        check_output(name, [old])


def test_checking_leaves_no_trace(old):
    for path in old, old.with_name("new"), f"{old.parent}/shards/":
        check_output(path, [])
    assert list(old.parent.iterdir()) == [old]
