import bz2
import gzip
import io
import lzma
import os
import subprocess
import sys
import tarfile
import zipfile
from contextlib import contextmanager

import pyarrow as pa
import pytest

from aia.core.errors import AiaError
from aia.data.sources import input_files, open_sources

CSV = b"text,rating\nGood one,5\nBad one,1\n"
ROWS = [("Good one", "5"), ("Bad one", "1")]
CLUTTER = {"README.md": b"# Data", "README": b"Hello", "__MACOSX/._a.csv": b"\0\5", ".DS_Store": b"\0"}
CLASSES = {"neg/0.txt": b"Bad, dull.\r\n\r\nAvoid.\r\n", "pos/0.txt": b"Caf\xe9!", "pos/1.txt": b""}
CLASS_ROWS = [("Bad, dull.\n\nAvoid.", "neg"), ("Café!", "pos"), ("", "pos")]


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return file.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return file.getvalue()


def fill(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


@contextmanager
def pipe(data):
    reader, writer = os.pipe()
    os.write(writer, data)
    os.close(writer)
    yield f"/dev/fd/{reader}"
    os.close(reader)


PACKERS = {
    "gzip": gzip.compress,
    "gzip in parts": lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:]),
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": lambda data: pa.compress(data, "zstd", asbytes=True),
    "zip": lambda data: zipped({"a.csv": data} | CLUTTER),
    "tar": lambda data: tarred({"./a.csv": data} | CLUTTER),
    "tar.gz": lambda data: gzip.compress(tarred({"a.csv.xz": lzma.compress(data)})),
    "zip in zip": lambda data: zipped({"inner.zip": zipped({"a.csv": data})}),
}


@pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)
def test_packing_is_recognised_by_content(read, read_all, pack):
    assert read(pack(CSV)).rows == ROWS
    with pipe(pack(CSV)) as name:
        assert read_all(name)[0].rows == ROWS


@pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)
def test_a_truncated_archive_is_an_error(read, pack):
    packed = pack(CSV + b"".join(b"Review %d,3\n" % (n**3) for n in range(3000)))
    with pytest.raises(AiaError, match="truncated or damaged"):
        read(packed[: len(packed) // 2])


def test_a_tar_cut_between_members_is_an_error(read):
    with pytest.raises(AiaError, match="truncated"):
        read(tarred({"a.csv": CSV, "b.csv": CSV})[:1024])


def test_endless_layers_are_refused(read):
    data = CSV
    for _ in range(7):
        data = gzip.compress(data)
    with pytest.raises(AiaError, match="layers deep"):
        read(data)


def test_members_are_named_and_can_be_picked(save, read_all):
    path = save(zipped({"set/train.csv": CSV, "set/test.csv": CSV, "../up.csv": CSV}), "all.zip")

    def names(inner):
        return [found.source.name.removeprefix(f"{path}/") for found in read_all(f"{path}{inner}")]

    assert names("") == ["set/test.csv", "set/train.csv", "up.csv"]
    assert names("/set") == names("/set/*.csv") == ["set/test.csv", "set/train.csv"]
    assert names("/set/train.csv") == ["set/train.csv"]
    assert input_files(f"{path}/set/train.csv") == [path]
    with pytest.raises(AiaError, match=r"does not hold dev\.csv\. It holds: set/test\.csv"):
        names("/dev.csv")


def test_folders_globs_and_lists(tmp_path, read_all):
    fill(
        tmp_path,
        {"b.csv": CSV, "a.csv": CSV, "sub/c.csv": CSV, "empty.csv": b"", "plot.png": b"\0"} | CLUTTER,
    )

    def names(data):
        return [found.source.name.removeprefix(f"{tmp_path}/") for found in read_all(data)]

    assert names(tmp_path) == ["a.csv", "b.csv", "sub/c.csv"]
    assert "empty.csv, plot.png" in read_all(tmp_path)[0].source.notes[0]
    assert names(f"{tmp_path}/**/?.csv") == ["a.csv", "b.csv", "sub/c.csv"]
    assert names([tmp_path / "b.csv", f"{tmp_path}/a*"]) == ["b.csv", "a.csv"]
    assert tmp_path / "sub/c.csv" in input_files(tmp_path)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("reveiws.csv", r"Did you mean .*reviews\.csv\?"),
        ("*.json", "No file matches"),
        ("bare", "holds no data"),
    ],
)
def test_a_wrong_path_says_so(tmp_path, read_all, name, message):
    fill(tmp_path, {"reviews.csv": CSV, "bare/README.txt": b"Nothing here"})
    with pytest.raises(AiaError, match=message):
        read_all(tmp_path / name)


def test_a_folder_per_class(tmp_path, read_all):
    fill(tmp_path, CLASSES | {"unsup/0.txt": b"Hm.", "urls_pos.txt": b"a\nb\n"} | CLUTTER)
    [found] = read_all(tmp_path, ["text", "label"])
    assert found.rows == [*CLASS_ROWS, ("Hm.", None)]
    [one_class] = read_all(tmp_path / "pos", plain_text=True)
    assert one_class.rows == [("Café!", "0.txt"), ("", "1.txt")]


def test_splits_of_class_folders_in_an_archive(save, read_all):
    files = {f"imdb/{split}/{name}": data for split in ("train", "test") for name, data in CLASSES.items()}
    path = save(gzip.compress(tarred(files)), "imdb.tgz")
    assert [found.source.name for found in read_all(path)] == [f"{path}/imdb/test", f"{path}/imdb/train"]
    assert read_all(path / "imdb/train", ["text", "label"])[0].rows == CLASS_ROWS


def test_a_folder_of_fasttext_files_is_not_a_class(tmp_path, read_all):
    fill(tmp_path, {"set/a.txt": b"__label__1 Bad\n", "set/b.txt": b"__label__2 Good\n"})
    assert [found.rows for found in read_all(tmp_path)] == [[("1", "Bad")], [("2", "Good")]]


def test_sources_hold_no_files_open(tmp_path):
    fill(tmp_path, {f"{n}.csv": CSV for n in range(30)} | {f"{n}.zip": zipped({"a": CSV}) for n in range(30)})
    before = len(os.listdir("/dev/fd"))  # noqa: PTH208
    with open_sources(tmp_path) as sources:
        assert sum(len(records) for source in sources for records in source.read(["text"])) == 120
        assert len(os.listdir("/dev/fd")) <= before + 1  # noqa: PTH208


def test_a_pipe_reads_twice_only_on_request():
    with pipe(CSV) as name, open_sources(name, rereadable=True) as [source]:
        assert [len(records) for _ in range(2) for records in source.read(["text"])] == [2, 2]
    with pipe(CSV) as name, open_sources(name) as [source]:
        assert len(source.sample()) == len(next(source.read(["text"]))) == 2
        with pytest.raises(AiaError, match="only once"):
            next(source.read(["text"]))


def test_standard_input_survives_sampling():
    script = (
        "from aia.data.sources import open_sources\n"
        "with open_sources('-') as [s]: print(s.name, len(s.sample()), sum(map(len, s.read(['text']))))"
    )
    data = CSV + b"Another review,3\n" * 99_998
    result = subprocess.run([sys.executable, "-c", script], input=data, capture_output=True, check=True)
    assert result.stdout.split() == [b"-", b"1000", b"100000"]


def read_splits(data, **options):
    """The names of the sources for training, calibrating and testing."""
    found = []
    for split in ("train", "validation", "test"):
        with open_sources(data, options, split=split) as sources:
            found.append([source.name.removeprefix(f"{data}/") for source in sources])
    return found


@pytest.mark.parametrize(
    ("training", "validation", "test", "others"),
    [
        (["train.csv"], ["test.csv"], ["test.csv"], ["sample_submission.csv", "a.csv", "b.csv"]),
        (["spam-train.csv"], ["spam-dev.csv"], ["spam-dev.csv"], []),
        (["train/a.csv", "train/b.csv"], ["valid/a.csv"], ["test/c.csv"], []),
        (["train-00000-of-00002.csv", "train-00001-of-00002.csv"], ["val-0.csv"], ["test-0.csv"], []),
        (["labeledTrainData.csv"], ["testData.csv"], ["testData.csv"], ["unlabeled.csv"]),
        (["blood_test_TRAIN.csv"], ["blood_test_TEST.csv"], ["blood_test_TEST.csv"], []),
        (["adult.data"], ["adult.test"], ["adult.test"], []),
    ],
)
def test_each_use_takes_its_own_split(tmp_path, save, training, validation, test, others):
    files = dict.fromkeys([*training, *validation, *test, *others], CSV)
    for data in (fill(tmp_path, files), save(zipped(files), "all.zip")):
        assert read_splits(data) == [training, validation, test]
        assert [len(names) for names in read_splits(data, member="*")] == [len(files)] * 3
        assert read_splits(data, member=test[0]) == [test] * 3
    with open_sources(tmp_path, split="train") as sources:
        assert test[0] in sources[0].notes[0]


@pytest.mark.parametrize(
    "names",
    [
        ["contest.csv", "trains.csv"],
        ["train-1.csv", "train-2.csv", "zone.csv"],
        ["dev-team.csv", "hr.csv", "sales.csv", "shop.csv", "training-courses.csv"],
    ],
)
def test_names_that_are_no_splits_are_all_read(tmp_path, names):
    assert read_splits(fill(tmp_path, dict.fromkeys(names, CSV))) == [names] * 3


def test_folders_of_classes_have_splits_and_a_class_is_none(tmp_path):
    fill(
        tmp_path / "a",
        {f"{split}/{name}": data for split in ("train", "test") for name, data in CLASSES.items()},
    )
    assert read_splits(tmp_path / "a") == [["train"], ["test"], ["test"]]
    fill(
        tmp_path / "b",
        {f"{name}/{n}.txt": b"Help me." for name in ("dev", "sales", "training") for n in "12"},
    )
    with open_sources(tmp_path / "b", split="train") as [source]:
        assert len(source.sample()) == 6


def test_the_sheets_of_a_workbook_have_splits(tmp_path):
    import openpyxl

    book = openpyxl.Workbook()
    for name, rows in (("Train", ROWS * 2), ("Test", ROWS)):
        sheet = book.create_sheet(name)
        for row in [("text", "rating"), *rows]:
            sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    for split, count in (("train", 4), ("test", 2)):
        with open_sources(tmp_path / "a.xlsx", split=split) as [source]:
            assert len(source.sample()) == count


def test_an_error_gets_the_notes_of_its_own_source_only(tmp_path):
    for name in ("a.csv", "a.csv.2"):
        (tmp_path / name).write_text(f"Title of {name}\ntext,label\nGood.,1\nBad.,0\n")
    with pytest.raises(AiaError) as caught, open_sources(tmp_path) as [_, second]:
        next(second.read(["stars"]))
    assert caught.value.source == second.name
    assert caught.value.message.count("above the table") == 1
    assert 'starting with "Title of a.csv.2"' in caught.value.message
    assert "skip_lines" in caught.value.options
