import shutil

import numpy as np
import pytest

import grod
from tests import tiny


def traffic(seed, count=40):
    """Clear messages, some torn between two classes, and unknowns that use a class's words."""
    rng = np.random.default_rng(seed)
    texts, labels = tiny.texts(count, seed)
    for first, second in rng.permuted(np.tile([0, 1, 2], (count, 1)), axis=1)[:, :2]:
        texts.append(" ".join(texts[3 * rng.integers(count) + k] for k in (first, second)))
        labels.append(labels[first])
    odd = tiny.off_topic(count, seed)
    texts += [f"{known} {' '.join(x.split()[:2])}" for known, x in zip(texts, odd, strict=False)]
    return texts, [*labels, *["oos"] * count]


def wrong(model, data):
    return model.evaluate(*data, unknown_label="oos")["traffic"]["wrong_among_routed"]


def routed(model, data):
    return np.mean([label is not None for label in model.predict(data[0])])


SAMPLE, FRESH = traffic(1), traffic(2, 100)
BOUND = ("--max-error", 0.05, "--unknown-label", "oos")


@pytest.fixture
def model(desk, tmp_path):
    return shutil.copytree(desk, tmp_path / "model")


@pytest.fixture
def sample(tmp_path):
    return tiny.write_csv(tmp_path / "sample.csv", *SAMPLE)


def bounded(folder, **options):
    labels = [None if label == "oos" else label for label in SAMPLE[1]]
    return grod.load(folder).calibrate(SAMPLE[0], labels=labels, **{"max_error": 0.05} | options)


def test_the_bound_holds_on_fresh_traffic_and_the_share_routed_is_told(model, sample, grod_json):
    assert wrong(grod.load(model), FRESH) > 0.08
    python = bounded(model)
    told = grod_json("calibrate", model, sample, *BOUND)
    saved = grod.load(model)
    assert wrong(saved, FRESH) < 0.06 and wrong(saved, SAMPLE) <= 0.05
    assert told["routed"] == pytest.approx(routed(saved, SAMPLE)) and told["routed"] > 0.4
    assert python.predict(FRESH[0]) == saved.predict(FRESH[0])


def test_confidence_routes_less(desk):
    sure, plain = (bounded(desk, max_error=0.1, confidence=c) for c in (0.9, None))
    assert 0 < routed(sure, FRESH) < routed(plain, FRESH)


def test_one_file_can_teach_and_calibrate_in_either_order(model, sample, grod_cli):
    first = bounded(model).update(sample, unknown_label="oos")
    assert grod_cli("update", model, sample, "--unknown-label", "oos").status == 0
    # Rows that it has learnt look flawless, so only leaving each out can tighten the threshold.
    unbounded = grod.load(model)
    assert grod_cli("calibrate", model, sample, *BOUND).status == 0
    for each in (first, grod.load(model)):
        assert wrong(each, FRESH) < wrong(unbounded, FRESH)


def test_the_promise_outlives_an_update_and_an_export(model, sample, tmp_path, grod_cli, grod_json):
    grod_cli("calibrate", model, sample, *BOUND)
    more = tiny.write_csv(tmp_path / "more.csv", *tiny.texts(5, seed=9))
    assert "The target is 5% wrong" in grod_cli("update", model, more).out
    assert grod_cli("export", model, "-o", tmp_path / "onnx").status == 0
    assert grod_json("diff", model, tmp_path / "onnx", sample)["changed"] == []
    assert wrong(grod.load(tmp_path / "onnx"), SAMPLE) <= 0.05
    assert grod_json("calibrate", tmp_path / "onnx", "--max-error", 0.15)["max_error"] == 0.15
    assert 0.05 < wrong(grod.load(tmp_path / "onnx"), SAMPLE) <= 0.15


def test_a_bound_out_of_reach_says_what_is_not_and_changes_nothing(model, sample, refusal):
    before = {path: path.read_bytes() for path in model.rglob("*") if path.is_file()}
    message = refusal("calibrate", model, sample, "--max-error", 0.001, "--unknown-label", "oos")
    assert "more labelled rows" in message
    assert before == {path: path.read_bytes() for path in model.rglob("*") if path.is_file()}
    lowest = float(message.split("can reach is ")[1].split(". ")[0])
    assert routed(bounded(model, max_error=lowest), SAMPLE) > 0


def test_images(colours):
    pictures, labels = tiny.images(10, seed=1)
    odd = tiny.odd_images(10)
    model = grod.load(colours).calibrate(reject_rate=0)
    assert None not in model.predict(odd)
    model.calibrate([*pictures, *odd], labels=[*labels, *[None] * 10], max_error=0.05)
    assert model.predict([*pictures, *odd]) == [*labels, *[None] * 10]


def test_bad_input_gets_one_message(model, sample, tmp_path, refusal):
    bare = tiny.write_csv(tmp_path / "bare.csv", SAMPLE[0])
    assert "label" in refusal("calibrate", model, bare, "--max-error", 0.1)
    assert "sample of traffic" in refusal("calibrate", model, "--max-error", 0.1)
    assert "not a label" in refusal("calibrate", model, sample, *BOUND[:3], "other")
    few = tiny.write_csv(tmp_path / "few.csv", *tiny.texts(1, seed=1))
    assert "3 rows" in refusal("calibrate", model, few, "--max-error", 0.1)
