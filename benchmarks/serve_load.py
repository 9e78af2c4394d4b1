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
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import psutil
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

HOST = "127.0.0.1"
STARTUP_SECONDS = 180
REQUEST_SECONDS = 120
# Memory is read ten times. It is flat if it grows less than this after the first two readings,
# by when the allocator has seen full batches.
FLAT_GROWTH = 0.05
MESSAGES = Path(__file__).resolve().parents[1] / "examples/support_desk/messages.txt"


def run(model: Path, clients: int = 64, requests: int = 10_000, max_seconds: float = 900) -> dict:
    """Each client sends single inputs, one after another, over its own connection."""
    with start_server(model) as (process, port):
        bodies = _bodies(json.loads(_get(port, "/health"))["modality"], requests)
        memory = psutil.Process(process.pid)
        readings: dict[int, float] = {}
        started = time.perf_counter()

        def client(first: int) -> list[tuple[str, float]]:
            answers = []
            with closing(_connect(port)) as connection:
                for number in range(first, requests, clients):
                    if (sent := time.perf_counter()) > started + max_seconds:
                        break
                    answers.append((_post(connection, bodies[number]), time.perf_counter() - sent))
                    if (number + 1) % max(1, requests // 10) == 0:
                        readings[number] = memory.memory_info().rss / 2**20
            return answers

        with ThreadPoolExecutor(clients) as pool:
            answers = [answer for part in pool.map(client, range(clients)) for answer in part]
        seconds = time.perf_counter() - started
        families = text_string_to_metric_families(_get(port, "/metrics").decode())
        metrics = {sample.name: sample.value for family in families for sample in family.samples}

    outcomes = Counter(outcome for outcome, _ in answers)
    median, slow = np.percentile([1000 * latency for _, latency in answers], [50, 99])
    rss = [readings[number] for number in sorted(readings)]
    growth = max(rss[2:]) / max(rss[:2]) - 1 if len(rss) > 2 else None
    batches = max(1, metrics["grod_batch_size_count"])
    return {
        "clients": clients,
        "requests": requests,
        "errors": requests - outcomes["ok"],  # requests that ran out of time count too
        "outcomes": dict(outcomes),
        "seconds": round(seconds, 1),
        "requests_per_second": round(len(answers) / seconds, 1),
        "latency_p50_ms": round(float(median), 1),
        "latency_p99_ms": round(float(slow), 1),
        "mean_batch_size": round(metrics["grod_batch_size_sum"] / batches, 1),
        "rss_mb": [round(reading, 1) for reading in rss],
        "rss_growth": growth and round(growth, 4),
        "flat_memory": growth is not None and growth < FLAT_GROWTH,
        "exit_status": process.returncode,
    }


@contextmanager
def start_server(model: Path) -> Iterator[tuple[subprocess.Popen, int]]:
    """The real command on a free port. It gets SIGTERM at the exit."""
    command = [sys.executable, "-m", "grod", "serve", str(model), "--port", "0"]
    environment = {name: value for name, value in os.environ.items() if name != "GROD_API_KEY"}
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "serve.log")
        with log.open("wb") as file:
            process = subprocess.Popen(command, stderr=file, env=environment)
        try:
            deadline = time.monotonic() + STARTUP_SECONDS
            while not (found := re.search(rb"http://127\.0\.0\.1:(\d+)\s", log.read_bytes())):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"grod serve did not start:\n{log.read_text()}")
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
    result = run(**vars(parser.parse_args()))
    print(json.dumps(result, indent=2))
    sys.exit(0 if result["errors"] == 0 and result["flat_memory"] else 1)


if __name__ == "__main__":
    main()
