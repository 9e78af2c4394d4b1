"""Run the commands of docs/guides/teacher.md, in order, with a teacher that knows the labels."""

import csv
import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.traffic.test_tutorial import server  # noqa: F401

pytestmark = pytest.mark.real_model

ROOT = Path(__file__).resolve().parents[2]
DESK = ROOT / "examples/support_desk"


def commands(url):
    blocks = re.findall(
        r"```sh\n(.*?)```", (ROOT / "docs/guides/teacher.md").read_text("utf-8"), re.S
    )
    lines = "".join(blocks).replace("\\\n", "").replace("http://localhost:11434/v1", url)
    return [*map(shlex.split, lines.splitlines())]


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_the_guide(tmp_path, monkeypatch, grod_cli, chat, server):  # noqa: F811
    shutil.copytree(DESK, tmp_path / "examples/support_desk")
    monkeypatch.chdir(tmp_path)
    classes = {row["label"] for row in rows(DESK / "classes.csv")}
    known = rows(DESK / "train.csv") + rows(DESK / "traffic.csv")
    truth = {row["text"]: row["label"] for row in known if row["label"] in classes}
    truth["Where is my parcel?"] = "delivery"
    chat.answer, shown = lambda text: truth.get(text, "(unknown)"), {}
    for command in commands(chat.url):
        match command:
            case ["grod", "serve", *_]:
                server.start(command[1:])
            case ["curl", *_]:
                assert server.labels(command) == ["delivery", None]
                server.process.terminate()  # It may write to the model's folder until then.
                assert server.process.wait() == 0
            case ["grod", name, *_]:
                result = grod_cli(*command[1:])
                assert result.status == 0, result.err
                shown[name] = result.out
            case _:
                pytest.fail(f"This test cannot run {command}.")
    labelled = rows(tmp_path / "labelled.csv")
    own = [row["label"] == row["input_label"] for row in labelled if row["origin"] == "model"]
    assert len(own) > 0.4 * len(labelled) and sum(own) > 0.9 * len(own)
    assert all("Agreement is not accuracy" in shown[k] for k in ("label", "calibrate", "evaluate"))
