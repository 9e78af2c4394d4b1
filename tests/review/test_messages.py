import numpy as np
import pytest

import grod
from grod._util.arrays import unit_length
from grod.review import searching
from tests import tiny
from tests.review.reviews import UNKNOWN, given, logged, reviewing, rows_of, truth

KNOWN, ODD = tiny.texts(3, 1)[0], tiny.off_topic(3)


def append(path, *lines):
    with path.open("a") as file:
        file.writelines(lines)


def test_the_traffic_is_listed_newest_first_and_filtered(model, log, output):
    append(log, given(ODD[0], 9, "login", "teacher"), given(KNOWN[0], 0, "delivery", "feedback"))
    with reviewing(model, log, output) as tab:
        assert tab.texts("messages") == [*KNOWN, *ODD][::-1]
        tab.give(KNOWN[1], UNKNOWN)
        assert tab.texts("messages", decision="unknown") == [ODD[2], ODD[1], KNOWN[1]]
        assert tab.texts("messages", label="delivery") == [KNOWN[7], KNOWN[4], KNOWN[0]]
        assert tab.texts("messages", label="login", by="teacher") == [ODD[0]]
        assert tab.texts("messages", by="feedback") == [KNOWN[0]]
        assert tab.texts("messages", by="you") == [KNOWN[1]]
        assert tab.go("messages", by="model", decision="routed")["total"] == 7


def test_words_are_found_in_the_text_and_the_other_columns(model, tmp_path, output):
    rows = ["text,ticket", "Café REFUNDED twice,T-8841", "refund please,T-12", "请退款给我,T-13"]
    (data := tmp_path / "tickets.csv").write_text("\n".join(rows), "utf-8")
    with reviewing(model, data, output, text_column=["text"]) as tab:
        for words, found in {
            "refund": 2,
            "cafe refu": 1,
            "fund": 0,
            "8841": 1,
            "退款": 1,
            "(": 0,
        }.items():
            assert tab.go("messages", words=words)["total"] == found, words


def test_likeness_finds_a_topic_by_a_text_or_by_a_message(tab):
    assert truth(tab.texts("messages", meaning="zebra violin comet glacier")[0]) == UNKNOWN
    first, *others = tab.texts("messages", like=tab.id_of(text := tiny.off_topic(1)[0]))
    assert (first, {truth(each) for each in others[:3]}) == (text, {UNKNOWN})


def test_a_large_index_finds_what_a_plain_search_does(monkeypatch):
    monkeypatch.setattr(searching, "SEGMENT_ROWS", 50)
    rng, words, likeness = np.random.default_rng(0), searching.WordIndex(), searching.Likeness()
    texts = tiny.texts(80)[0]
    for start in range(0, len(texts), 30):
        words.extend(texts[start : start + 30])
    assert words.matching("pass code").tolist() == ["password" in x and "code" in x for x in texts]
    points = rng.normal(size=(5000, 20)) @ rng.normal(size=(20, 128)) + rng.normal(size=(5000, 128))
    for part in np.split(points := unit_length(points).astype("float32"), 10):
        likeness.extend(part)
    among = np.arange(5000) % 2 == 0
    exact = np.argsort(-np.where(among, points @ points[4998], -1))[:20]
    assert likeness.nearest(points[4998], among, 20).tolist() == exact.tolist()


def test_an_opened_message_says_why(tab, model):
    texts = tab.texts("messages")[::5]
    for text, expected in zip(texts, grod.load(model).decide(texts, explain=True), strict=True):
        why = tab.get(f"inputs/{tab.id_of(text)}")["why"]
        assert why["decision"] == (expected.label or UNKNOWN)
        assert (why["margin"] < 0) == expected.unknown
        assert [x["word"] for x in why["words"]] == [x["word"] for x in expected.words]
        assert why["nearest"][0]["text"] == tiny.texts()[0][expected.nearest[0]["row"] - 1]


def test_many_are_labelled_at_once_and_back_no_bound(tab, output):
    rows = tab.go("messages")["rows"][:5]
    tab.act("give", ids=[row["id"] for row in rows], label="arts")
    saved = [(row["text"], row["label"], row["origin"]) for row in rows_of(output)]
    assert saved == [(row["text"], "arts", "search") for row in rows]
    assert "needs a labelled random sample" in tab.send("apply", max_error=0.2).json()["detail"]


def test_every_unknown_is_in_a_group_or_can_be_listed(tab, traffic):
    append(traffic, "the\r\nplease help\r\n")
    tab.get("pulse")
    tab.act("regroup")
    grouped = sum(group["rows"] for group in tab.go("groups")["listed"])
    loose = tab.go("messages", decision="ungrouped")["total"]
    assert loose and grouped + loose == tab.go("messages", decision="unknown")["total"]


def test_a_growing_log_is_followed_without_encoding_twice(model, log, output, encoded):
    line = logged("late parcel", 12, "delivery")
    with reviewing(model, log, output) as tab:
        upto = tab.go("messages")["upto"]
        encoded.clear()
        append(log, line[:40])
        assert tab.get("pulse")["rows"] == 12
        append(log, line[40:], given(ODD[0], 9, "login", "feedback"))
        assert (tab.get("pulse")["rows"], encoded, tab.alerts()) == (13, ["late parcel"], {})
        assert tab.texts("messages", upto=upto)[0] == ODD[2]
        assert tab.texts("messages", words="run 12") == ["late parcel"]
        assert tab.texts("labels") == [ODD[0]]


def test_a_growing_table_is_followed_too(tab, traffic):
    append(traffic, "late parcel\r\n")
    assert (tab.get("pulse")["rows"], tab.texts("messages")[0]) == (41, "late parcel")


def test_the_question_on_the_page_is_the_one_that_is_answered(model, log, output):
    with reviewing(model, log, output) as tab:
        asked = tab.go("sample")["question"]["input"]
        append(log, *(logged(text, 20 + i, "login") for i, text in enumerate(tiny.texts(40, 7)[0])))
        tab.get("pulse")
        assert tab.get("state", view="sample")["content"]["question"]["input"] != asked
        tab.act("label", label="arts", seen=[asked["id"]])
        assert tab.send("label", label="arts", seen=[asked["id"]]).status_code == 409
    assert [row["text"] for row in rows_of(output)] == [asked["text"]]


@pytest.mark.parametrize("restart", [False, True])
def test_a_trimmed_log_loses_no_label_and_asks_nothing_twice(model, log, output, restart):
    def trim():
        lines = log.read_text().splitlines(keepends=True)
        log.write_text("".join([*lines[6:], logged("late parcel", 12, "delivery")]))

    with reviewing(model, log, output) as tab:
        tab.label_sample()
        trim()
        if not restart:
            assert "cleared from the log" in tab.alerts()["trimmed"]
            assert (len(tab.label_sample()), tab.state["rows"]) == (1, 13)
    with reviewing(model, log, output) as tab:
        assert len(tab.label_sample()) == restart
        assert tab.content["chart"]["rows"] == len(rows_of(output)) == 13
