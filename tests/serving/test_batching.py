from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from grod.errors import GrodError, InputError
from tests.serving.fakes import ColourModel, labels, metric, post, serving, start_upload, wait_until


@contextmanager
def queued(client, model, requests, blocker="wait"):
    """Keep the model busy while these requests queue up in order. Gives their futures."""
    with ThreadPoolExecutor(len(requests) + 1) as pool:
        try:
            pool.submit(post, client, blocker)
            assert model.entered.wait(60)
            futures, total = [], 0
            for inputs in requests:
                futures.append(pool.submit(post, client, *inputs))
                total += len(inputs)
                wait_until(lambda total=total: metric(client, "grod_queued_inputs") == total)
            yield futures
        finally:
            model.gate.set()


def test_concurrent_requests_share_a_batch_and_get_their_own_answers():
    model = ColourModel()
    requests = [["red"], ["weather", "red"], ["blue"]]
    with serving(model) as client, queued(client, model, requests) as futures:
        assert client.get("/health").status_code == 200
    assert model.batches == [["wait"], ["red", "weather", "red", "blue"]]
    assert [labels(f.result()) for f in futures] == [["red"], [None, "red"], ["<b>blue</b>"]]
    assert [p["row"] for p in futures[1].result().json()["predictions"]] == [1, 2]


def test_an_input_that_crashes_the_model_spares_its_neighbours():
    model = ColourModel()
    requests = [["red"], ["crash", "red"], ["weather"]]
    with serving(model) as client, queued(client, model, requests) as futures:
        pass
    assert model.batches[1] == ["red", "crash", "red", "weather"]
    assert [labels(f.result()) for f in futures] == [["red"], ["error", "red"], [None]]


def test_unusable_vectors_spare_the_other_requests_of_their_batch():
    model, red = ColourModel("vector"), [255, 0, 0]
    requests = [[[1, 2]] * 3, [red], [[0, 0, 0], red]]
    with serving(model) as client, queued(client, model, requests, [1, 2, 3]) as futures:
        pass
    assert len(model.batches) == 2
    assert [labels(f.result()) for f in futures] == [["error"] * 3, ["red"], ["error", "red"]]


def test_an_input_that_the_endpoint_refuses_spares_its_neighbours():
    model = ColourModel()
    with serving(model) as client, queued(client, model, [["red"], ["refused"]]) as futures:
        pass
    spared, refused = (each.result() for each in futures)
    assert labels(spared) == ["red"]
    assert (refused.status_code, refused.json()["detail"]) == (
        502,
        "The endpoint refused an input.",
    )


@pytest.mark.parametrize("kind", [GrodError, InputError])
def test_an_endpoint_that_is_down_is_502_until_it_is_back(kind):
    model = ColourModel()
    with serving(model) as client:
        model.outage = kind("The endpoint is down.")
        answer = post(client, "", *["red"] * 40)
        assert (answer.status_code, answer.json()) == (502, {"detail": "The endpoint is down."})
        assert len(model.batches) == 2  # and not one for each input
        assert client.get("/health").json()["drift"]["recent_inputs"] == 0
        model.outage = None
        assert labels(post(client, "red")) == ["red"]


def test_a_small_request_does_not_wait_for_all_of_a_large_one():
    model = ColourModel()
    requests = [["red", "weather"] * 100, ["blue"]]
    with serving(model) as client, queued(client, model, requests) as futures:
        pass
    assert [len(batch) for batch in model.batches] == [1, 64, 64, 64, 9]
    assert model.batches[2][0] == "blue"
    assert labels(futures[0].result()) == ["red", None] * 100


def test_a_full_queue_is_503_until_there_is_room():
    model = ColourModel()
    with serving(model, max_inputs=2, max_queue=3) as client:
        with queued(client, model, [["red", "red"], ["red"]]) as futures:
            refusal = post(client, "red")
        assert (refusal.status_code, refusal.headers["Retry-After"]) == (503, "1")
        assert [labels(f.result()) for f in futures] == [["red", "red"], ["red"]]
        assert labels(post(client, "red", "red")) == ["red", "red"]


def test_a_request_whose_client_hung_up_is_never_computed():
    model, body = ColourModel(), b'{"inputs": ["blue", "blue"]}'
    with serving(model) as client:
        with queued(client, model, [["red"]]) as futures:
            with start_upload(client, len(body), body):
                wait_until(lambda: metric(client, "grod_queued_inputs") == 3)
            wait_until(lambda: metric(client, "grod_requests_total", status="499") == 1)
            assert metric(client, "grod_queued_inputs") == 1
        assert labels(futures[0].result()) == ["red"]
    assert model.batches == [["wait"], ["red"]]


def test_explanations_take_turns_with_other_requests_and_stay_out_of_them():
    model = ColourModel()
    with serving(model) as client, ThreadPoolExecutor() as pool, queued(client, model, []):
        explained = pool.submit(post, client, "blue", "blue", params={"explain": True})
        wait_until(lambda: metric(client, "grod_queued_inputs") == 2)
        plain = pool.submit(post, client, "red")
        wait_until(lambda: metric(client, "grod_queued_inputs") == 3)
    assert model.batches == [["wait"], ["blue"], ["red"], ["blue"]]
    assert explained.result().text.count("top_classes") == 2
    assert "top_classes" not in plain.result().text
