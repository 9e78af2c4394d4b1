"""The guide's commands run, in order, and the research page's figures are the recorded ones."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from benchmarks.multi_label.tables import tables

ROOT = Path(__file__).resolve().parents[2]
PAGE = (ROOT / "docs/guides/multi-label.md").read_text("utf-8")


def test_the_page_shows_the_recorded_results():
    for table in tables(json.loads((ROOT / "benchmarks/multi_label/results.json").read_text())):
        assert table in (ROOT / "docs/research/multi-label.md").read_text("utf-8")


@pytest.mark.real_model
def test_its_commands(tmp_path, monkeypatch, grod_cli):
    shutil.copytree(ROOT / "examples/support_desk", tmp_path / "examples/support_desk")
    monkeypatch.chdir(tmp_path)
    lines = re.search(r"```sh\n(.*?)```", PAGE, re.S)[1].replace("\\\n", "").splitlines()
    results = [grod_cli(*shlex.split(line)[1:]) for line in lines]
    assert [each.err for each in results if each.status] == []
    both, other = map(json.loads, results[1].out.splitlines())
    assert sorted(both["labels"]) == ["damaged_item", "refund"] and other["unknown"]
    assert float(re.search(r"Wrong among given +([\d.]+)", results[3].out)[1]) < 20
