"""The guide's commands run, in order, and the research page's figures are the recorded ones."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from benchmarks.starting.tables import tables

ROOT = Path(__file__).resolve().parents[2]
PAGE = (ROOT / "docs/guides/starting.md").read_text("utf-8")


def test_the_page_shows_the_recorded_results():
    for table in tables(json.loads((ROOT / "benchmarks/starting/results.json").read_text())):
        assert table in (ROOT / "docs/research/starting.md").read_text("utf-8")


@pytest.mark.real_model
def test_the_guides(tmp_path, monkeypatch, grod_cli):
    shutil.copytree(ROOT / "examples/support_desk", tmp_path / "examples/support_desk")
    monkeypatch.chdir(tmp_path)
    lines = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.S)).replace("\\\n", "").splitlines()
    results = [grod_cli(*shlex.split(line)[1:]) for line in lines]
    assert [each.err for each in results if each.status] == []
    described, predicted, helped, updated, evaluated, proposed, trained = results

    assert "no guarantee" in described.err and "no guarantee" in helped.err
    decisions = re.findall(r"^ +\d+  (\w+)", predicted.out, re.M)
    assert decisions[:3] == ["refund", "delivery", "account_access"]
    assert decisions[-4:] == ["unknown"] * 4
    assert "no guarantee" not in updated.err and "rejects about 5%" in updated.out
    assert float(re.search(r"ignoring rejection +([\d.]+)", evaluated.out)[1]) > 80
    assert re.search(r"^.*password.* \(\d+ rows\)$", proposed.out, re.M)
    assert "too high" in trained.err
