import errno
import json
import os
import resource
import threading
from datetime import UTC, datetime

import pytest

from grod.data import Record, read_examples
from grod.errors import InputError
from grod.model import Prediction
from grod.serving import traffic_log
from grod.serving.log_file import Entry, LogFile
from grod.serving.settings import Settings
from grod.serving.wire import IMAGES, TEXTS
from tests.serving.fakes import ColourModel, labels, logged, metric, png, post, serving, wait_until

LIMIT = 4000


@pytest.fixture
def log(tmp_path):
    return tmp_path / "traffic.jsonl"


def entries(*contents):
    return [
        Entry("2030-01-01T00:00:00.000Z", "id", "0" * 12, content, None, "red")
        for content in contents
    ]


def texts(log):
    return read_examples(log, labelled=False).inputs


def test_the_log_holds_real_usable_inputs_and_reads_back_unchanged(log):
    sent = ["red", '"two"\nlines\u2028\x1b[31m', "=1+1 返金 🙂"]
    with serving(ColourModel(), log=log) as client:
        answers = post(client, *sent, "", "crash").json()["predictions"]
        post(client, "blue", params={"trial": True})
        health = client.get("/health").json()
        wait_until(lambda: metric(client, "grod_log_lines_total", outcome="written") == 3)
    assert texts(log) == sent and health["drift"]["recent_inputs"] == 3
    first, second, _ = logged(log)
    assert datetime.fromisoformat(first.pop("time")).tzinfo == UTC
    assert first == {
        "id": answers[0]["id"],
        "model": health["model"],
        "text": "red",
        "decision": "red",
        "best_guess": "red",
    }
    assert second["decision"] is None


def test_no_reader_takes_a_decision_for_a_true_label(log):
    with serving(ColourModel(), log=log) as client:
        post(client, *["red", "blue", "weather"] * 20)
    with pytest.raises(InputError, match="no labels"):
        read_examples(log)


def test_images_are_kept_as_sent_and_move_with_the_log(tmp_path):
    with serving(ColourModel("image"), log=tmp_path / "here/traffic.jsonl") as client:
        client.post("/predict", files=[("inputs", ("../x.exe", png("red"))), ("inputs", b"?")])
    there = (tmp_path / "here").rename(tmp_path / "there")
    (line,) = logged(there / "traffic.jsonl")
    assert line["image"].endswith(".png") and (there / line["image"]).read_bytes() == png("red")
    assert read_examples(there / "traffic.jsonl", labelled=False).modality == "image"


def test_a_restart_mends_a_line_torn_at_any_byte(log):
    LogFile(log, TEXTS, LIMIT).append(entries("één", "two"))
    whole = log.read_bytes()
    for size in range(len(whole) + 1):
        log.write_bytes(whole[:size])
        LogFile(log, TEXTS, LIMIT).append(entries("three"))
        kept = ["één", "two"][: whole[:size].count(b"}")]
        assert [line["text"] for line in logged(log)] == [*kept, "three"]


def test_the_log_keeps_the_newest_texts_within_its_limit(log):
    sent = [f"message {number}" for number in range(200)]
    file = LogFile(log, TEXTS, LIMIT)
    for start in range(0, 200, 5):
        file.append(entries(*sent[start : start + 5]))
        assert log.stat().st_size <= LIMIT
    kept = texts(log)
    assert kept == sent[-len(kept) :] and log.stat().st_size > LIMIT / 2
    assert file.append(entries("x" * LIMIT, "small")) == 1
    assert texts(log)[-1] == "small"


def test_a_log_that_is_mounted_as_a_single_file_goes_on_at_its_limit(log, monkeypatch):
    def mounted(*_):
        raise OSError(errno.EBUSY, os.strerror(errno.EBUSY))

    monkeypatch.setattr(os, "replace", mounted)
    sent, file = [f"message {number}" for number in range(100)], LogFile(log, TEXTS, LIMIT)
    for text in sent:
        file.append(entries(text))
    assert texts(log) == sent[-len(logged(log)) :] and log.stat().st_size <= LIMIT


def test_images_count_toward_the_limit_across_restarts_and_go_with_their_lines(log, tmp_path):
    for _ in range(20):
        LogFile(log, IMAGES, LIMIT).append(entries(png("red"), png("blue")))
        images = set(tmp_path.glob("traffic-images/*"))
        assert images == {tmp_path / line["image"] for line in logged(log)}
        assert sum(path.stat().st_size for path in (log, *images)) <= LIMIT


def test_trimming_deletes_no_file_outside_the_images_folder(log, tmp_path):
    (mine := tmp_path / "mine.png").write_bytes(png("red"))
    line = {"time": "", "model": "", "image": "traffic-images/../mine.png", "decision": None}
    log.write_text(json.dumps(line | {"best_guess": "red"}) + "\n")
    file = LogFile(log, IMAGES, LIMIT)
    for _ in range(40):
        file.append(entries(png("red")))
    assert "mine" not in log.read_text() and mine.exists()


def test_a_log_that_is_moved_away_starts_again(log, tmp_path):
    file = LogFile(log, TEXTS, LIMIT)
    file.append(entries("one"))
    log.rename(tmp_path / "monday.jsonl")
    file.append(entries("two"))
    assert (texts(tmp_path / "monday.jsonl"), texts(log)) == (["one"], ["two"])


def test_a_write_that_runs_out_of_room_leaves_no_part_of_a_line(log):
    file = LogFile(log, TEXTS, LIMIT)
    file.append(entries("one"))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError):
        resource.setrlimit(resource.RLIMIT_FSIZE, (log.stat().st_size + 20, limits[1]))
        try:
            file.append(entries("two"))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [line["text"] for line in logged(log)] == ["one"]


def test_a_log_that_cannot_be_written_fails_no_request_and_recovers(log, caplog):
    with serving(ColourModel(), log=log) as client:
        log.unlink()
        log.mkdir()
        for lost in (1, 2):
            assert labels(post(client, "red")) == ["red"]
            wait_until(
                lambda n=lost: metric(client, "grod_log_lines_total", outcome="dropped") == n
            )
        log.rmdir()
        post(client, "blue")
    assert texts(log) == ["blue"]
    assert caplog.text.count("left out of the traffic log") == 1


def test_a_slow_disk_costs_log_lines_and_neither_time_nor_memory():
    entered, gate = threading.Event(), threading.Event()

    def write(waiting):
        entered.set()
        assert gate.wait(60)
        return len(waiting)

    large = [("id", Record(1, "x" * 2**20), Prediction(row=1))]
    traffic = traffic_log.TrafficLog(write, TEXTS)
    traffic.record(large, "model")
    assert entered.wait(60)
    for _ in range(99):
        traffic.record(large, "model")
    gate.set()
    traffic.close()
    assert (traffic.written, traffic.dropped) == (64, 36)


@pytest.mark.parametrize(
    "content",
    [
        '{"text": "my training data", "label": "mine"}\n',
        '{"time": "noon", "text": "without a last line break"}',
        '{"time": "", "model": "", "image": "a.png", "decision": null, "best_guess": "a"}\n',
        "notes",
    ],
)
def test_a_file_that_is_not_this_kind_of_log_is_left_alone(log, content):
    log.write_text(content)
    with pytest.raises(InputError, match="other than a server's log of texts"):
        LogFile(log, TEXTS, LIMIT)
    assert log.read_text() == content


def test_a_shared_unwritable_or_misnamed_log_is_refused(log):
    def start(path):
        with traffic_log.open_log(path, TEXTS, LIMIT):
            pass

    with traffic_log.open_log(log, TEXTS, LIMIT), pytest.raises(InputError, match="Another"):
        start(log)
    start(log)
    with pytest.raises(InputError, match="Cannot write to"):
        start(log / "inside.jsonl")
    with pytest.raises(InputError, match=r"must end in \.jsonl"):
        Settings(log=log.with_suffix(".csv"))
