"""How `aia label` fares with a real model, and with a server that fails now and then.

real-model  How many news items get one of five topics, with the default prompt and request. It needs
            llama-server on the PATH, a model's GGUF file in AIA_GGUF, and calls/agnews.parquet (text) in DATA.
faults      The bill with and without failing calls. A server on loopback gives the recorded answers of
            calls/imdb.parquet (text, gpt35_answer), and charges for each token of them.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

import numpy as np
import pyarrow as pa

import aia
from aia.report.text import table
from benchmarks.shared import llama
from benchmarks.shared.command import Job
from benchmarks.shared.recorded import Recorded, each

NEWS_ITEMS, FILMS = 100, 5000
FAILING_CALLS, ONE_IN = range(40, 1500), 8
FAULTS = (
    (503, {"error": {"message": "Overloaded"}}),
    (200, {"choices": [{"finish_reason": "error", "message": {"content": ""}, "error": {"code": 502}}]}),
    (200, {"choices": [{"finish_reason": "stop", "message": {"content": None}}]}),
    (400, {"error": {"message": "The request took too long."}}),
)


class RecordedServer(ThreadingHTTPServer):
    """Gives recorded answers, and keeps its own bill at a price of 1 for a million tokens."""

    request_queue_size = 64

    def __init__(self, answers: dict[str, int], failing: range) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self._answers, self._failing, self._calls, self._lock = answers, failing, count(), threading.Lock()
        self.bill, self.faults = 0.0, 0

    def respond(self, prompt: str) -> tuple[int, dict]:
        with self._lock:
            if (call := next(self._calls)) in self._failing and call % ONE_IN == 0:
                self.faults += 1
                return FAULTS[self.faults % len(FAULTS)]
            usage = {"prompt_tokens": len(prompt) // 4, "completion_tokens": 6}
            self.bill += sum(usage.values()) / 1e6
        content = json.dumps({"label": str(self._answers[prompt.split("\nText:\n", 1)[1]])})
        return 200, {"choices": [{"finish_reason": "stop", "message": {"content": content}}], "usage": usage}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, body = self.server.respond(request["messages"][0]["content"])
        self.send_response(status)
        self.send_header("Content-Length", str(len(data := json.dumps(body).encode())))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments: object) -> None:
        pass


def real_model(job: Job) -> list[list[str]]:
    if not llama.is_at_hand():
        return [[f"Skipped: it needs {llama.NEEDS}."]]
    texts = Recorded.read(job.data / "calls/agnews.parquet", "label", NEWS_ITEMS).texts
    with llama.llama_server() as url:
        labelled = aia.label(
            pa.table({"text": texts}),
            labels=llama.TOPICS,
            endpoint=url,
            model="small",
            concurrency=1,
            journal=job.folder / "default.journal",
        )
    return [["rows", "with a label"], [str(len(texts)), str(len(texts) - labelled["label"].null_count)]]


def faults(job: Job) -> list[list[str]]:
    films = Recorded.read(job.data / "calls/imdb.parquet", "gpt35_answer", FILMS)
    rows = [["seed", "failed calls", "server's bill", "against clean", "no label", "certified", "agreement"]]
    for seed in range(job.seeds):
        bills = []
        for failing in (range(0), FAILING_CALLS):
            with RecordedServer(films.answers, failing) as server:
                threading.Thread(target=server.serve_forever, daemon=True).start()
                labelled = aia.label(
                    pa.table({"text": films.texts}),
                    labels=films.labels,
                    endpoint=f"http://127.0.0.1:{server.server_port}/v1",
                    model="recorded",
                    price_in=1,
                    price_out=1,
                    seed=seed,
                    journal=job.folder / f"{seed}-{len(failing)}.journal",
                )
                server.shutdown()
            bills.append(server.bill)
            agreement = np.equal(
                labelled["label"].to_pylist(), list(map(films.answers.get, films.texts))
            ).mean()
            certified = json.loads(labelled.schema.metadata[b"summary"])["certified"]
            figures = (seed, server.faults, f"{server.bill:.4f}", f"{bills[-1] / bills[0] - 1:+.1%}")
            rows.append(
                [*map(str, (*figures, labelled["label"].null_count)), each([certified]), each([agreement])]
            )
    return rows


CASES = {"real-model": real_model, "faults": faults}
OPTIONS = {"--seeds": 3}


def main(job: Job) -> None:
    for name in job.cases:
        print(name, *table(CASES[name](job)), sep="\n", flush=True)
