import json
import pickle
import shutil
import threading

import pytest

import grod
from grod.embedders import endpoint as module
from tests import tiny
from tests.embedders import servers
from tests.embedders.servers import bag_of_words

TEXTS, LABELS = tiny.texts(20)
KEY = "sk-very-secret"


@pytest.fixture
def files(endpoint, grod_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GROD_EMBEDDINGS_API_KEY", KEY)
    tiny.write_csv("train.csv", TEXTS, LABELS)
    tiny.write_csv("more.csv", *tiny.texts(2, seed=1))
    url = ("--embeddings-url", endpoint.url)
    assert grod_cli("train", "train.csv", "-o", "model", "--backbone", "small", *url).status == 0
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_key_is_sent_and_neither_it_nor_the_url_is_stored(files, endpoint):
    first = endpoint.requests[0]
    assert (first["path"], first["model"]) == ("/v1/embeddings", "small")
    assert f"Bearer {KEY}" in first["headers"]
    stored = b"".join(contents(files / "model").values())
    assert KEY.encode() not in stored and endpoint.url[7:-3].encode() not in stored
    model = grod.load("model", embeddings_url=endpoint.url)
    assert model.predict(TEXTS[:1]) == LABELS[:1]
    assert KEY.encode() not in pickle.dumps(model)


def test_a_key_for_openai_is_not_sent_elsewhere(endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"Authorization: Bearer {KEY}")
    grod.Classifier("small", embeddings_url=endpoint.url, verbose=False).fit(TEXTS, LABELS)
    assert all(KEY not in each["headers"] for each in endpoint.requests)


def test_a_key_may_end_a_line_and_a_url_may_have_a_query(endpoint, monkeypatch):
    model = grod.Classifier("small", embeddings_url=f"{endpoint.url}/?version=2", verbose=False)
    monkeypatch.setenv("GROD_EMBEDDINGS_API_KEY", f"{KEY}\n")
    model.fit(TEXTS, LABELS)
    assert endpoint.requests[0]["path"] == "/v1/embeddings?version=2"
    assert f"Bearer {KEY}\n" in endpoint.requests[0]["headers"]
    monkeypatch.setenv("GROD_EMBEDDINGS_API_KEY", f"“{KEY}”")
    with pytest.raises(grod.InputError, match="GROD_EMBEDDINGS_API_KEY holds a character"):
        model.fit(TEXTS, LABELS)


@pytest.mark.parametrize("url", ["127.0.0.1/v1", "http://", "http://[::1", "http://127.0.0.1:x/v1"])
def test_a_malformed_url_is_refused(url):
    with pytest.raises(grod.InputError, match="must be the base of an OpenAI-compatible API"):
        grod.Classifier("small", embeddings_url=url, verbose=False).fit(TEXTS, LABELS)


@pytest.mark.parametrize("command", ["predict", "update", "evaluate", "calibrate", "discover"])
def test_nothing_is_sent_unless_the_url_is_given_again(files, endpoint, grod_cli, command):
    endpoint.requests.clear()
    done = grod_cli(command, "model", "more.csv")
    assert done.status == 2 and "Pass --embeddings-url again" in done.err
    assert endpoint.requests == []
    assert grod_cli(command, "model", "more.csv", "--embeddings-url", endpoint.url).status == 0


def error(status, message):
    return lambda _: (status, json.dumps({"error": {"message": message}}))


@pytest.mark.parametrize(
    ("answer", "named"),
    [
        (lambda texts: threading.Event().wait(0.5) or bag_of_words(texts), "timed out"),
        (error(429, "slow down"), "rate limit"),
        (error(401, f"bad key {KEY}"), "Set GROD_EMBEDDINGS_API_KEY"),
        (error(404, f"no model small for {KEY}"), "HTTP 404: no model small"),
        (lambda _: (200, "<html>"), "did not answer with embeddings"),
        (lambda _: (200, "{}"), "did not answer with embeddings"),
        (lambda texts: bag_of_words(texts)[1:], "gave 6 vectors for 7 inputs"),
        (lambda texts: [[1.0] * len(text) for text in texts], "all of one length"),
        (lambda texts: bag_of_words(texts, salt="v2"), "has changed since this model was trained"),
        (lambda texts: bag_of_words(texts, width=64), "64 values in place of 48"),
    ],
)
def test_a_failure_gets_one_message_and_leaves_the_model_whole(
    files, endpoint, grod_cli, monkeypatch, answer, named
):
    if named == "timed out":
        monkeypatch.setattr(module, "TIMEOUT_SECONDS", 0.05)
        monkeypatch.setattr(module, "RETRIES", 0)
    before, endpoint.answer = contents(files), answer
    done = grod_cli("update", "model", "more.csv", "--embeddings-url", endpoint.url)
    assert (done.status, done.out) == (2, "")
    assert named in done.err.splitlines()[-1] and KEY not in done.err
    assert contents(files) == before


def test_a_passing_rate_limit_is_waited_out(files, endpoint):
    answers = [bag_of_words, *[error(429, "slow down")] * 2]
    endpoint.answer = lambda texts: answers.pop()(texts)
    assert grod.load("model", embeddings_url=endpoint.url).predict(TEXTS[:1]) == LABELS[:1]


def test_a_change_of_model_is_noticed_after_loading_too(files, endpoint):
    model = grod.load("model", embeddings_url=endpoint.url)
    model.predict(TEXTS[:1])
    endpoint.answer = lambda texts: bag_of_words(texts, salt="v2")
    with pytest.raises(grod.InputError, match="has changed"):
        model.predict(TEXTS[:1])


def test_a_long_text_is_cut_and_marked(files, endpoint):
    model = grod.load("model", embeddings_url=endpoint.url)
    assert [each.truncated for each in model.decide(["fee " * 999, "fee"])] == [True, False]
    assert max(map(len, endpoint.requests[-1]["input"])) == 1024


@pytest.mark.real_model
@pytest.mark.skipif(not shutil.which("llama-server"), reason="needs llama.cpp's llama-server")
def test_llama_cpp_gives_the_model_that_its_vectors_give(tmp_path, monkeypatch):
    from sentence_transformers import SentenceTransformer

    name = "sentence-transformers/all-MiniLM-L6-v2"
    probes = [*tiny.texts(3, seed=1)[0], *tiny.off_topic(3), "late parcel " * 400]
    local = grod.Classifier(SentenceTransformer(name, device="cpu"), verbose=False)
    expected = local.fit(TEXTS, LABELS).decide(probes)
    file = servers.write_gguf(name, tmp_path / "model.gguf")
    with servers.llama_server(file, KEY, "--embeddings") as url:
        remote = grod.Classifier("minilm", embeddings_url=url, verbose=False)
        with pytest.raises(grod.InputError, match="refused the key"):
            remote.fit(TEXTS, LABELS)
        monkeypatch.setenv("GROD_EMBEDDINGS_API_KEY", KEY)
        remote.fit(TEXTS, LABELS).save(tmp_path / "model")
        model = grod.load(tmp_path / "model", embeddings_url=url)
        found = model.decide(probes)
    assert [each.label for each in found] == [each.label for each in expected]
    scores = [each.ood_score for each in expected[:-1]]
    assert [each.ood_score for each in found[:-1]] == pytest.approx(scores, abs=0.02)
    with pytest.raises(grod.InputError, match="cannot be reached"):
        model.predict(probes)
