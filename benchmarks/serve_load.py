"""Load-test `grod serve` on loopback: python -m benchmarks.serve_load MODEL"""

import argparse
import base64
import http.client
import io
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.harness import Setup, command, isolated
from grod._util.disk.swap import duplicate, swap
from grod.storage.manifest import FORMAT_VERSION, MANIFEST, read_manifest, write_manifest

HOST = "127.0.0.1"
STARTUP_SECONDS = 180
REQUEST_SECONDS = 120
# Memory is flat if it grows less than this after the first two readings, by when the allocator
# has seen full batches, and a reload if there are any.
FLAT_GROWTH = 0.05
MESSAGES = Path(__file__).resolve().parents[1] / "examples/support_desk/messages.txt"


def log_and_reloads(setup: Setup) -> Iterator[str]:
    """Five reloads under load, with the log on and with it off."""
    model = setup.work / "curekart"
    if not model.exists():
        isolated(command, "train", setup.file("hint3/curekart_v2_train"), "-o", model)
    on, off = (run(model, reloads=5, log=log) for log in (True, False))
    yield f"log on: {json.dumps(on)}"
    yield f"log off: {json.dumps(off)}"
    share = on["requests_per_second"] / off["requests_per_second"]
    yield f"throughput with the log: {share:.0%} of that without"


def run(
    model: Path,
    clients: int = 64,
    requests: int = 10_000,
    reloads: int = 0,
    log: bool = False,
    max_seconds: float = 900,
) -> dict:
    """Each client sends single inputs, one after another, over its own connection."""
    with tempfile.TemporaryDirectory() as temporary:
        duplicate(model.resolve(), served := Path(temporary, "served"))
        spares = [_copy(served, Path(temporary, str(number))) for number in range(reloads)]
        traffic = Path(temporary, "traffic.jsonl")
        serve = serve_command(served, *(["--log", traffic] if log else []))
        with start_server(serve) as (process, port):
            load = Load(port, _bodies(_health(port)["modality"], requests), max_seconds)
            with ThreadPoolExecutor(clients) as pool:
                senders = [pool.submit(load.send, first, clients) for first in range(clients)]
                rss, under_load = _watch(load, senders, process.pid, served, spares)
            metrics = read_metrics(port)
        lines = traffic.read_text().splitlines() if log else []

    outcomes = Counter(outcome for outcome, _ in load.answers)
    median, slow = np.percentile([1000 * latency for _, latency in load.answers], [50, 99])
    growth = max(rss[2:]) / max(rss[:2]) - 1 if len(rss) > 2 else None
    batches = max(1, metrics["grod_batch_size_count"])
    # Every input differs, so a line that was written twice cannot hide one that was lost.
    logged = {line.get("text") or line["image"] for line in map(json.loads, lines)}
    return {
        "clients": clients,
        "requests": requests,
        "errors": requests - outcomes["ok"],  # requests that ran out of time count too
        "outcomes": dict(outcomes),
        "reloads": int(metrics["grod_reloads_total", "loaded"]),
        "reloads_under_load": under_load,
        "lost_log_lines": outcomes["ok"] - len(logged) if log else None,
        "seconds": round(load.seconds, 1),
        "requests_per_second": round(len(load.answers) / load.seconds, 1),
        "latency_p50_ms": round(float(median), 1),
        "latency_p99_ms": round(float(slow), 1),
        "mean_batch_size": round(metrics["grod_batch_size_sum"] / batches, 1),
        "rss_mb": [round(reading, 1) for reading in rss],
        "rss_growth": growth and round(growth, 4),
        "flat_memory": growth is not None and growth < FLAT_GROWTH,
        "exit_status": process.returncode,
    }


class Load:
    """The requests to send, and the outcome and latency of each that has been answered."""

    def __init__(self, port: int, bodies: list[bytes], max_seconds: float) -> None:
        self.port = port
        self.bodies = bodies
        self.answers: list[tuple[str, float]] = []
        self.seconds = 0.0  # until the latest answer
        self._started = time.perf_counter()
        self._max_seconds = max_seconds

    def send(self, first: int, step: int) -> None:
        with closing(_connect(self.port)) as connection:
            for body in self.bodies[first::step]:
                if (sent := time.perf_counter()) > self._started + self._max_seconds:
                    break
                self.answers.append((_post(connection, body), time.perf_counter() - sent))
                self.seconds = time.perf_counter() - self._started


def _watch(
    load: Load, senders: list[Future], pid: int, served: Path, spares: list[Path]
) -> tuple[list[float], int]:
    """After each equal part of the load, read the memory and then replace the model.

    Returns the readings, in MB, and how many reloads ended while clients were still sending.
    """
    parts = len(spares) + 1 if spares else 10
    rss, under_load = [], 0
    for part in range(1, parts + 1):
        while len(load.answers) < len(load.bodies) * part // parts and wait(senders, 0.1).not_done:
            pass
        rss.append(psutil.Process(pid).memory_info().rss / 2**20)
        if part <= len(spares):
            old, deadline = _health(load.port)["model"], time.monotonic() + STARTUP_SECONDS
            swap(spares[part - 1], served)
            while _health(load.port)["model"] == old:
                if time.monotonic() > deadline:
                    raise RuntimeError("grod serve did not take the new model.")
                time.sleep(0.2)
            under_load += not all(sender.done() for sender in senders)
    return rss, under_load


def _copy(model: Path, folder: Path) -> Path:
    """The same model under a digest of its own."""
    duplicate(model, folder)
    content = read_manifest(folder)
    if content.pop("format_version") != FORMAT_VERSION:
        raise SystemExit("To time reloads, train the model again: it is in an older format.")
    (folder / MANIFEST).unlink()  # It is a hard link to the original's.
    (folder / "copy.txt").write_text(folder.name)
    write_manifest(folder, content.pop("kind"), content)
    return folder


def serve_command(
    model: Path, *options: Any, python: Sequence[Any] = (sys.executable,)
) -> list[str]:
    return list(map(str, [*python, "-m", "grod", "serve", model, "--port", 0, *options]))


@contextmanager
def start_server(command: list[str]) -> Iterator[tuple[subprocess.Popen, int]]:
    """Run a server that names its port on standard error. It gets SIGTERM at the exit."""
    environment = {name: value for name, value in os.environ.items() if name != "GROD_API_KEY"}
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "serve.log")
        with log.open("wb") as file:
            process = subprocess.Popen(command, stderr=file, env=environment)
        try:
            deadline = time.monotonic() + STARTUP_SECONDS
            while not (found := re.search(rb"http://127\.0\.0\.1:(\d+)\s", log.read_bytes())):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"The server did not start:\n{log.read_text()}")
                time.sleep(0.1)
            yield process, int(found[1])
            process.terminate()
            process.wait(REQUEST_SECONDS)
        finally:
            process.kill()
            process.wait()


def _bodies(modality: str, count: int) -> list[bytes]:
    """All different, so that no cache can hide a leak or flatter the speed."""
    if modality == "text":
        lines = MESSAGES.read_text(encoding="utf-8").splitlines()
        inputs = [f"{lines[number % len(lines)]} (ticket {number})" for number in range(count)]
    else:
        rng = np.random.default_rng(0)
        inputs = []
        for _ in range(count):
            encoded = io.BytesIO()
            Image.fromarray(rng.integers(256, size=(64, 64, 3), dtype="uint8")).save(
                encoded, "JPEG"
            )
            inputs.append(base64.b64encode(encoded.getvalue()).decode())
    return [json.dumps({"inputs": [each]}).encode() for each in inputs]


def _connect(port: int) -> http.client.HTTPConnection:
    return http.client.HTTPConnection(HOST, port, timeout=REQUEST_SECONDS)


def _get(port: int, path: str) -> bytes:
    with closing(_connect(port)) as connection:
        connection.request("GET", path)
        return connection.getresponse().read()


def _health(port: int) -> dict:
    return json.loads(_get(port, "/health"))


def read_metrics(port: int) -> dict:
    """By name, or by name and labels' values."""
    families = text_string_to_metric_families(_get(port, "/metrics").decode())
    samples = (sample for family in families for sample in family.samples)
    return {(s.name, *s.labels.values()) if s.labels else s.name: s.value for s in samples}


def _post(connection: http.client.HTTPConnection, body: bytes) -> str:
    """Returns "ok", or what went wrong."""
    try:
        connection.request("POST", "/predict", body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        content = response.read()
    except (OSError, http.client.HTTPException) as error:
        connection.close()
        return type(error).__name__
    if response.status != 200:
        return f"status {response.status}"
    (prediction,) = json.loads(content)["predictions"]
    return prediction.get("error", "ok")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--requests", type=int, default=10_000)
    parser.add_argument("--reloads", type=int, default=0)
    parser.add_argument("--log", action="store_true")
    result = run(**vars(parser.parse_args()))
    print(json.dumps(result, indent=2))
    sys.exit(1 if result["errors"] or result["lost_log_lines"] or not result["flat_memory"] else 0)


if __name__ == "__main__":
    main()
