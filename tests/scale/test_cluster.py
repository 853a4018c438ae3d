"""A real scheduler and two workers, each in a process of its own."""

import gzip
import json
import socket
import subprocess
import sys
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import aia
from tests.support import command, fitted_of, patients, reviews, run_aia, run_shell, shown_commands
from tests.training.row_uses import numbered, watch_uses

distributed = pytest.importorskip("distributed", reason="the cluster extra is not installed")
LOCAL = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder, processes = tmp_path_factory.mktemp("dask"), []

    def start(*arguments):
        line = [sys.executable, "-m", "dask", *arguments, *LOCAL, "--scheduler-file", "scheduler.json"]
        processes.append(subprocess.Popen(line, cwd=folder, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--nthreads", "1", "--no-nanny", "--local-directory", ".")
        with distributed.Client(scheduler_file=str(folder / "scheduler.json"), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_training_on_shards_is_as_accurate_as_on_one_machine(cluster, corpus, tmp_path):
    address, test = cluster[0].scheduler.address, reviews(4000, seed=9, sizes=(2, 5))
    merged = aia.train(corpus, lam=0.1, scheduler=address, cache_dir=tmp_path)
    single = aia.train(corpus, lam=0.1)
    assert fitted_of(merged).training == fitted_of(single).training
    assert (
        fitted_of(merged).predictors[0].scorer.weights.tobytes()
        != fitted_of(single).predictors[0].scorer.weights.tobytes()
    )
    assert merged.evaluate(test).full["accuracy"] > single.evaluate(test).full["accuracy"] - 0.005


def test_no_copy_of_a_certifying_row_trains_from_another_shard(cluster, tmp_path, monkeypatch):
    uses, shared, folder = watch_uses(monkeypatch), numbered(100, seed=9), tmp_path / "shards"
    folder.mkdir()
    for shard in range(3):
        rows = pa.concat_tables([numbered(150, shard), shared])
        grouped = rows.set_column(2, "hotel", pa.array([f"{shard}-{row}" for row in range(len(rows))]))
        pq.write_table(grouped, folder / f"{shard}.parquet")
    aia.train(folder, group="hotel", lam=0.1, scheduler=cluster[0].scheduler.address, cache_dir=tmp_path)
    uses.assert_promises_have_rows_of_their_own()
    assert len(uses.certified) > 20


def test_the_manuals_commands_run(cluster, tmp_path):
    for name in ("reviews", "test", "new"):
        (tmp_path / name).mkdir()
    for name in ("reviews", "test"):
        pq.write_table(reviews(300), tmp_path / name / "0.parquet")
    (tmp_path / "new/0.jsonl.gz").write_bytes(gzip.compress(b'{"text": "The bed was superb."}'))
    for line in shown_commands("docs/scale.md"):
        here = line.replace("/data/", f"{tmp_path}/").replace("tcp://head:8786", cluster[0].scheduler.address)
        run_shell(here, tmp_path)
    assert pq.read_table(tmp_path / "answers")["label"].to_pylist() == [5]


def test_eval_adds_up_the_shards(cluster, corpus, text_model_file):
    files = sorted(corpus.iterdir())[2:4]
    done = run_aia("eval", text_model_file, *files, "--json", "--scheduler", cluster[0].scheduler.address)
    shared, local = json.loads(done.stdout), aia.load(text_model_file).evaluate(files).to_dict()
    assert (shared["rows"], shared["skipped"]) == (39_999, {"empty text": 1})
    assert [shared[name] for name in ("full", "chosen")] == [local[name] for name in ("full", "chosen")]
    assert "3.parquet, line 10001" in done.stderr


def test_predict_adds_up_the_bill_of_the_shards(cluster, text_model_file, tmp_path):
    files = [tmp_path / f"{shard}.parquet" for shard in range(2)]
    for seed, file in enumerate(files):
        pq.write_table(reviews(30, seed), file)
    call = "predict", text_model_file, *files, "-o", f"{tmp_path}/answers/"
    shared, local = run_aia(*call, "--scheduler", cluster[0].scheduler.address), run_aia(*call)
    assert shared.stderr.splitlines()[-2].startswith("Wrote 60 answers")
    assert shared.stderr.splitlines()[-2:] == local.stderr.splitlines()[-2:]


def test_predict_adds_up_the_doubts_of_the_shards(cluster, table_model, tmp_path):
    table_model.save(model := tmp_path / "model.aia")
    files = [tmp_path / f"{shard}.parquet" for shard in range(2)]
    for seed, file in enumerate(files):
        pq.write_table(patients(3, seed).set_column(0, "age", pa.array([50, 5000, 50])), file)
    call = "predict", model, *files, "-o", f"{tmp_path}/answers/", "--spend", "100%"
    done = run_aia(*call, "--scheduler", cluster[0].scheduler.address)
    assert "0.parquet, row 1: age of 5000" in done.stderr and "marks 2 such rows" in done.stderr


@pytest.mark.parametrize(
    ("telling", "steps_in"), [((0.9, 0.9, 0.9, 0.3), False), ((0.9, 0.1, 0.1, 0.1), True)]
)
def test_the_shards_share_one_spend(cluster, text_model_file, tmp_path, telling, steps_in):
    files = [tmp_path / f"{shard}.parquet" for shard in range(len(telling))]
    for seed, file in enumerate(files):
        pq.write_table(reviews(300, seed, telling=telling[seed]), file)
    options = "--spend", "2", "--scheduler", cluster[0].scheduler.address
    done = run_aia("predict", text_model_file, *files, "-o", f"{tmp_path}/answers/", *options)
    costs = pq.read_table(tmp_path / "answers")["cost"].to_numpy()
    assert ("answered with fewer parts" in done.stderr) == steps_in
    assert costs[-300:].mean() > 2.06 and 1.98 * steps_in <= costs.mean() <= 2.06
    found = json.loads(run_aia("eval", text_model_file, *files, "--json", *options).stdout)
    assert found["chosen"]["cost"] == pytest.approx(costs.mean())


def test_the_shards_add_up_to_the_summary_and_alarm_of_one_machine(cluster, table_model, tmp_path):
    table_model.save(model := tmp_path / "model.aia")
    files = [tmp_path / f"{shard}.parquet" for shard in range(2)]
    for seed, file in enumerate(files):
        pq.write_table(patients(25, seed).set_column(0, "age", pa.array([95] * 25)), file)
    summaries = []
    for name, options in ("here", ()), ("there", ("--scheduler", cluster[0].scheduler.address)):
        outputs = "-o", f"{tmp_path}/{name}/", "--summary", (summary := tmp_path / f"{name}.json")
        done = run_aia("predict", model, *files, *outputs, "--on-drift", "fail", *options)
        assert done.returncode == 1 and len(pq.read_table(tmp_path / name)) == 50
        summaries.append(json.loads(summary.read_text()))
    assert summaries[0] == summaries[1] and summaries[0]["drift"]["detected"]


def test_what_workers_cannot_read_is_refused(cluster, text_model):
    with pytest.raises(aia.AiaError, match="it must be files"):
        text_model.evaluate(reviews(20), scheduler=cluster[0].scheduler.address)


def test_no_row_is_lost_or_doubled_when_a_worker_is_killed(
    cluster, corpus, text_model, text_model_file, tmp_path
):
    client, workers = cluster
    arguments = (
        "--spend",
        "100%",
        "--keep",
        "id",
        "-o",
        f"{tmp_path}/out/",
        "--scheduler",
        client.scheduler.address,
    )
    with subprocess.Popen(command("predict", text_model_file, ".", *arguments), cwd=corpus) as process:
        # A hidden draft of a shard means that its worker is in mid-file.
        while not (list(tmp_path.glob(".out*/part-*")) and list(tmp_path.glob(".out*/.part-*"))):
            assert process.poll() is None
            time.sleep(0.005)
        workers[0].kill()
    assert process.returncode == 0
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [
        f"part-0000{n}.parquet" for n in range(6)
    ]
    written, expected = pq.read_table(tmp_path / "out"), text_model.predict(corpus, spend="100%", keep="id")
    assert written.drop_columns("source").to_pydict() == expected.drop_columns("source").to_pydict()


def test_an_unreachable_scheduler_is_a_clear_error(text_model_file, corpus):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        done = run_aia(
            "eval", text_model_file, corpus, "--scheduler", f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        )
    assert done.returncode == 1
    assert [line[:37] for line in done.stderr.splitlines()] == ["Error: Cannot reach a Dask scheduler "]
