"""Run the commands of docs/guides/tutorial.md, in order."""

import json
import re
import shlex
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

pytestmark = pytest.mark.real_model

ROOT = Path(__file__).resolve().parents[2]


def commands():
    blocks = re.findall(
        r"```sh\n(.*?)```", (ROOT / "docs/guides/tutorial.md").read_text("utf-8"), re.S
    )
    return [shlex.split(line) for line in "".join(blocks).replace("\\\n", "").splitlines()]


class Server:
    """`grod serve` on a free port, and the tutorial's `curl` commands to it."""

    process = None

    def start(self, arguments):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        command = [sys.executable, "-m", "grod", *arguments, "--port", str(self.port)]
        self.process = subprocess.Popen(command)

    def labels(self, curl):
        url = curl[1].replace(":8000/", f":{self.port}/")
        body = json.loads(curl[curl.index("-d") + 1])
        while self.process.poll() is None:
            with suppress(httpx.ConnectError):
                answer = httpx.post(url, json=body, timeout=300, trust_env=False)
                return [each["label"] for each in answer.json()["predictions"]]
            time.sleep(0.2)
        pytest.fail("The server stopped.")


@pytest.fixture
def server():
    yield (server := Server())
    if server.process:
        server.process.terminate()
        server.process.wait()


def test_the_tutorial(tmp_path, monkeypatch, grod_cli, server):
    shutil.copytree(ROOT / "examples/support_desk", tmp_path / "examples/support_desk")
    monkeypatch.chdir(tmp_path)
    shown, transcript = {}, []
    for command in commands():
        match command:
            case ["grod", "serve", *_]:
                server.start(command[1:])
            case ["curl", *_]:
                curl = command
                assert server.labels(curl) == ["delivery", None]
            case ["mv", source, target]:
                Path(source).rename(target)
            case ["grod", name, *_]:
                result = grod_cli(*command[1:])
                assert result.status == 0, result.err
                shown[name] = result.out
                transcript += [f"$ {shlex.join(command)}", result.err + result.out]
            case _:
                pytest.fail(f"The test cannot run {command}.")
    print(*transcript, sep="\n")  # With -rP, this is what to copy into the tutorial.

    assert "gift card" in shown["discover"]
    fixed, broken = map(int, re.search(r"(\d+) fixed, (\d+) broken", shown["diff"]).groups())
    before, now = map(float, re.search(r"routed: (.*)% before, (.*)% now", shown["diff"]).groups())
    assert fixed > broken and now < before
    assert len(Path("runs/traffic.jsonl").read_text().splitlines()) == 2
    curl[curl.index("-d") + 1] = json.dumps({"inputs": ["what's left on my gift card"]})
    assert any(server.labels(curl) == ["gift_card"] or time.sleep(0.5) for _ in range(600))
