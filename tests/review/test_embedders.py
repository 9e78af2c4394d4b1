"""Serving and reviewing a model of vectors, and one that embeds through an endpoint."""

import csv
import json
import sys

import numpy as np
import pytest

import grod
from grod.serving.reloading import ModelFolder
from grod.storage.saved import open_model
from tests import tiny
from tests.browser import browser_page, fits_width
from tests.embedders.servers import bag_of_words, mock_endpoint
from tests.review.reviews import MISLABELLED, Tab, contents, reviewing, rows_of, running, truth
from tests.serving.fakes import labels, post, serving_folder

GROD = [sys.executable, "-m", "grod"]
TRAFFIC = [*tiny.texts(8, 1)[0], *tiny.off_topic(16)]


def write_table(path, texts, classes):
    columns = zip(texts, classes, bag_of_words(texts).tolist(), strict=True)
    with path.open("w", newline="") as file:
        rows = ([f"<b>T-{i}</b>", *cells] for i, cells in enumerate(columns, 1))
        csv.writer(file).writerows([["ticket", "body", "team", "embedding"], *rows])
    return path


@pytest.fixture
def model(grod_cli, tmp_path):
    texts, classes = tiny.texts()
    data = write_table(tmp_path / "train.csv", [*texts, MISLABELLED], [*classes, "login"])
    columns = ("--vector-column", "embedding", "--label-column", "team")
    assert grod_cli("train", data, "-o", tmp_path / "model", *columns).status == 0
    return tmp_path / "model"


@pytest.fixture
def traffic(tmp_path):
    return write_table(tmp_path / "traffic.csv", TRAFFIC, ["a guess"] * len(TRAFFIC))


def test_a_vector_is_shown_by_its_rows_other_cells_and_taught(model, traffic, output, grod_cli):
    before = contents(model)
    with reviewing(model, traffic, output) as tab:
        members = tab.content["group"]["members"]
        for each in members:
            assert each["cells"] == [f"ticket: <b>T-{TRAFFIC.index(each['text']) + 1}</b>"]
        tab.act("label", label="arts")
        assert tab.go("suspects")["suspect"]["input"]["text"] == MISLABELLED
        tab.act("label", label="delivery")
        for _ in range(30):
            asked = tab.go("sample")["question"]
            tab.act("label", label=asked["earlier"] or truth(asked["input"]["text"]))
        assert tab.act("apply", max_error=0.2)["waiting"] == 0
    assert grod.load(model).predict(bag_of_words([members[0]["text"]])) == ["arts"]
    first = rows_of(output)[0]
    expected = bag_of_words([TRAFFIC[int(first["row"]) - 1]])[0].astype("float32")
    np.testing.assert_array_equal(np.float32(json.loads(first["vector"])), expected)
    with reviewing(model, traffic, output) as tab:
        assert tab.go("sample")["chart"]["rows"] == 30
        tab.act("back")
    assert contents(model) == before
    assert "New classes: 'arts'" in grod_cli("update", model, output).out


def test_a_servers_log_of_vectors_is_discovered_and_reviewed(model, output, tmp_path, grod_cli):
    log, vectors = tmp_path / "log.jsonl", bag_of_words(TRAFFIC)
    with serving_folder(ModelFolder(model, open_model), log=log) as client:
        assert labels(post(client, *vectors.tolist())) == grod.load(model).predict(vectors)
    found = json.loads(grod_cli("discover", model, log, "--json").out)
    with reviewing(model, log, output) as tab:
        members = tab.content["group"]["members"]
    assert {each["text"] for each in members} == {
        f"Row {row} of log.jsonl" for row in found["groups"][0]["rows"]
    }


def test_the_page_shows_cells_as_text_on_a_phone(model, traffic, output):
    with browser_page(width=390) as page, reviewing(model, traffic, output) as tab:
        for view in ("messages", "groups", "suspects", "sample"):
            page.goto(f"{tab.url}/#{view}")
            page.locator(f'[href="#{view}"][aria-current]').wait_for()
            assert "ticket: <b>T-" in page.locator("main").inner_text() and fits_width(page)


def test_an_endpoint_is_given_again_and_may_fail_for_a_while(grod_cli, tmp_path, output):
    model, log = tmp_path / "model", tmp_path / "log.jsonl"
    data = tiny.write_csv(tmp_path / "train.csv", *tiny.texts())
    with mock_endpoint() as endpoint:
        url = ["--embeddings-url", endpoint.url]
        assert grod_cli("train", data, "-o", model, "--backbone", "small", *url).status == 0
        serve = ["serve", model, "--port", "0", "--log", log]
        review = ["review", model, data, "-o", output, "--port", "0"]
        for command in (serve, review):
            assert "--embeddings-url again" in grod_cli(*command).err

        with running([*GROD, *serve, *url]) as client:
            endpoint.answer = lambda _: (429, "{}")
            refusal = post(client, "card")
            assert (refusal.status_code, "rate limit" in refusal.json()["detail"]) == (502, True)
            endpoint.answer = bag_of_words
            assert labels(post(client, tiny.texts()[0][0])) == ["billing"]

        review[2] = tiny.write_csv(tmp_path / "traffic.csv", TRAFFIC)
        with running([*GROD, *review, *url]) as client:
            (tab := Tab(client)).act("label", label="arts")
            before, endpoint.answer = contents(model), lambda _: (429, "{}")
            assert "rate limit" in tab.send("apply").json()["detail"]
            assert contents(model) == before
            endpoint.answer = bag_of_words
            tab.act("apply")
            assert "arts" in tab.state["classes"]
