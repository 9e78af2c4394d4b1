import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from grod.errors import InputError
from grod.serving.server import run_server
from grod.serving.settings import Settings, api_key_from_environment
from tests.serving import fakes
from tests.serving.fakes import client_of, labels, metric, post, wait_until


def is_closed(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def test_sigterm_finishes_running_and_queued_requests():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, fakes.__file__], **pipes) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())[0]
            with client_of(url) as client, ThreadPoolExecutor() as pool:
                running = pool.submit(post, client, "wait", "red")
                assert process.stdout.readline() == "running\n"
                waiting = pool.submit(post, client, "red")
                wait_until(lambda: metric(client, "grod_queued_inputs") == 1)
                process.send_signal(signal.SIGTERM)
                wait_until(lambda: is_closed(client.base_url.port))
                process.stdin.close()
                assert labels(running.result()) == [None, "red"]
                assert labels(waiting.result()) == ["red"]
            assert process.wait(60) == 0
        finally:
            process.kill()


def test_a_port_in_use_is_reported_before_the_model_loads():
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        with pytest.raises(InputError, match=f"Port {port} .* already in use"):
            run_server(lambda: pytest.fail("loaded"), Settings(), "127.0.0.1", port)


def test_a_queue_shorter_than_a_request_is_refused():
    with pytest.raises(InputError, match="--max-queue"):
        Settings(max_inputs=10, max_queue=9)


def test_the_key_comes_from_the_environment_and_cannot_be_empty(monkeypatch):
    monkeypatch.delenv("GROD_API_KEY", raising=False)
    assert api_key_from_environment() is None
    monkeypatch.setenv("GROD_API_KEY", "sesame\n")
    assert api_key_from_environment() == "sesame"
    monkeypatch.setenv("GROD_API_KEY", "")
    with pytest.raises(InputError, match="GROD_API_KEY"):
        api_key_from_environment()
