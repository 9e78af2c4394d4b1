"""The main path in Firefox. Playwright drives only its own build, so this speaks Marionette."""

import json
import shutil
import socket
import subprocess

import pytest

import grod
from tests import tiny
from tests.review.pages import SETTLED
from tests.review.reviews import rows_of
from tests.serving.fakes import wait_until

ENTER = "\ue007"


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._receive()
        self.send("NewSession", timeouts={"implicit": 120_000})

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))

    def send(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        *_, error, result = self._receive()
        assert not error, error
        return result

    def find(self, selector):
        """It waits for the element to appear."""
        return next(
            iter(self.send("FindElement", using="css selector", value=selector)["value"].values())
        )

    def text(self, selector):
        return self.send("GetElementText", id=self.find(selector))["value"]

    def click(self, selector):
        self.find(SETTLED)
        self.send("ElementClick", id=self.find(selector))

    def type(self, text):
        self.find(SETTLED)
        keys = [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")]
        self.send("PerformActions", actions=[{"type": "key", "id": "keys", "actions": keys}])


@pytest.fixture
def firefox(tmp_path):
    if not (executable := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("needs Firefox on PATH (Debian: apt-get install firefox-esr)")
    (profile := tmp_path / "profile").mkdir()
    (profile / "user.js").write_text('user_pref("marionette.port", 0);')
    command, port = (
        [executable, "--headless", "--marionette", "--profile", profile],
        profile / "MarionetteActivePort",
    )
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: port.exists() and port.read_text())
            with socket.create_connection(("127.0.0.1", int(port.read_text())), 180) as link:
                yield Firefox(link.makefile("rwb"))
        finally:
            process.terminate()


def test_a_message_is_corrected_a_group_named_and_both_applied(firefox, tab, model, output):
    text = tiny.texts(8, 1)[0][0]
    firefox.send("Navigate", url=tab.url)
    firefox.type(text + ENTER)
    firefox.click(".rows:has(mark) li:last-child a")
    assert "Why the model says so" in firefox.text(".why")
    firefox.type("login" + ENTER)
    assert firefox.text(".verdicts div + div") == "You say\nlogin"
    firefox.send("Back")
    firefox.click('body:not(:has(dialog)) [href="#groups"]')
    firefox.find(".members")
    firefox.type("arts" + ENTER * 2)
    firefox.find("nav.groups .done")
    firefox.click('[href="#sample"]')
    firefox.click(".proposed")
    firefox.find(".chart circle, #figures .tiles")
    firefox.click('[href="#apply"]')
    firefox.click(".finish .primary:enabled")
    firefox.find(".finish:not(:has(.primary)) button")
    first, *_, last = rows_of(output)
    assert (first["text"], first["label"], last["origin"]) == (text, "login", "sample")
    assert "arts" in grod.load(model).classes_
