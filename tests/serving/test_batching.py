from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.serving.fakes import ColourPredictor, labels, metric, post, serving, wait_until


@contextmanager
def queued(client, predictor, requests):
    """Keep the model busy while these requests queue up in order. Gives their futures."""
    with ThreadPoolExecutor(len(requests) + 1) as pool:
        try:
            pool.submit(post, client, "wait")
            assert predictor.entered.wait(60)
            futures, total = [], 0
            for inputs in requests:
                futures.append(pool.submit(post, client, *inputs))
                total += len(inputs)
                wait_until(lambda total=total: metric(client, "grod_queued_inputs") == total)
            yield futures
        finally:
            predictor.gate.set()


def test_concurrent_requests_share_a_batch_and_get_their_own_answers():
    predictor = ColourPredictor()
    requests = [["red"], ["weather", "red"], ["blue"]]
    with serving(predictor) as client, queued(client, predictor, requests) as futures:
        assert client.get("/health").status_code == 200
    assert predictor.batches == [["wait"], ["red", "weather", "red", "blue"]]
    assert [labels(f.result()) for f in futures] == [["red"], [None, "red"], ["<b>blue</b>"]]
    assert [p["row"] for p in futures[1].result().json()["predictions"]] == [1, 2]


def test_an_input_that_crashes_the_model_spares_its_neighbours():
    predictor = ColourPredictor()
    requests = [["red"], ["crash", "red"], ["weather"]]
    with serving(predictor) as client, queued(client, predictor, requests) as futures:
        pass
    assert predictor.batches[1] == ["red", "crash", "red", "weather"]
    assert [labels(f.result()) for f in futures] == [["red"], ["error", "red"], [None]]


def test_a_small_request_does_not_wait_for_all_of_a_large_one():
    predictor = ColourPredictor()
    requests = [["red", "weather"] * 100, ["blue"]]
    with serving(predictor) as client, queued(client, predictor, requests) as futures:
        pass
    assert [len(batch) for batch in predictor.batches] == [1, 64, 64, 64, 9]
    assert predictor.batches[2][0] == "blue"
    assert labels(futures[0].result()) == ["red", None] * 100


def test_a_full_queue_is_503_until_there_is_room():
    predictor = ColourPredictor()
    with serving(predictor, max_inputs=2, max_queue=3) as client:
        with queued(client, predictor, [["red", "red"], ["red"]]) as futures:
            refusal = post(client, "red")
        assert (refusal.status_code, refusal.headers["Retry-After"]) == (503, "1")
        assert [labels(f.result()) for f in futures] == [["red", "red"], ["red"]]
        assert labels(post(client, "red", "red")) == ["red", "red"]
