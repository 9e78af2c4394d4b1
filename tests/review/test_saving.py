import errno
import os
import sys

import pytest

from grod.errors import InputError
from tests import tiny
from tests.review.reviews import Tab, contents, reviewing, rows_of, running


def test_a_killed_review_goes_on_where_it_was_and_can_undo_it_all(model, traffic, output):
    command = [sys.executable, "-m", "grod", "review", model, traffic, "-o", output, "--port", "0"]
    with running(command) as client:
        tab = Tab(client)
        tab.act("stray", id=tab.content["group"]["members"][0]["id"])
        tab.act("label", label="arts")
        group, grouped = tab.go("groups", at=0), sorted(output.read_text().splitlines())
        tab.label_sample(4)
        sample = tab.act("undo")
    with (output.parent / "labels.review" / "journal.jsonl").open("a") as journal:
        journal.write('\n{"summary": "torn')
    with reviewing(model, traffic, output) as tab:
        assert tab.go("sample") == sample
        for _ in range(3):
            tab.act("undo")
        assert (tab.go("groups", at=0), sorted(output.read_text().splitlines())) == (group, grouped)
    with reviewing(model, traffic, output) as tab:
        tab.act("undo")
        assert not any(each["stray"] for each in tab.act("undo")["group"]["members"])
        assert (rows_of(output), tab.state["undo"]) == ([], None)


def test_a_full_disk_refuses_the_action_and_loses_nothing(tab, output, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    tab.label_sample(2)
    before, question = output.read_bytes(), tab.content["question"]
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert "the disk is full" in tab.send("label", label="login").json()["detail"]
    assert (output.read_bytes(), tab.go("sample")["question"]) == (before, question)


def test_edits_to_the_file_are_kept(tab, output):
    tab.label_sample(1, "login")
    output.write_text(output.read_text().replace(",login,", ",by hand,"))
    assert tab.send("label", label="billing").status_code == 409
    tab.label_sample(1, "billing")
    assert [row["label"] for row in rows_of(output)] == ["by hand", "billing"]


def test_a_later_log_adds_to_the_same_sample(model, traffic, output, tmp_path):
    with reviewing(model, traffic, output) as tab:
        tab.label_sample(5)
    later = tiny.write_csv(tmp_path / "later.csv", tiny.texts(1, seed=9)[0])
    with reviewing(model, later, output) as tab:
        assert len(tab.label_sample()) == 3
        assert tab.content["chart"]["rows"] == 8


def test_two_reviews_cannot_share_a_file(tab, model, traffic, output):
    with pytest.raises(InputError, match="Another review"), reviewing(model, traffic, output):
        pass


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("traffic.csv", "which this command reads"),
        ("model/labels.csv", "which this command reads"),
        ("labels.xlsx", "must end in .csv"),
        ("mine.csv", "not a review's labels"),
        ("broken.csv", "in UTF-8"),
        ("mine.csv/labels.csv", "Cannot write"),
    ],
)
def test_a_bad_destination_is_refused(grod_cli, model, traffic, tmp_path, target, message):
    (tmp_path / "mine.csv").write_text("name,city\nAda,Paris\n")
    (tmp_path / "broken.csv").write_text("text,label\ncafé,food\n", "cp1252")
    before = contents(tmp_path)
    result = grod_cli("review", model, traffic, "-o", tmp_path / target, "--port", 0)
    assert (result.status, message in result.err) == (2, True), result.err
    assert contents(tmp_path) == before


def test_a_busy_port_is_named(tab, grod_cli, model, traffic, tmp_path):
    port = tab.client.base_url.port
    result = grod_cli("review", model, traffic, "-o", tmp_path / "other.csv", "--port", port)
    assert (result.status, "already in use" in result.err) == (2, True)
