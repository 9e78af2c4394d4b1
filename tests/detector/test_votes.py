from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from grod.data.near_copies import unknown_fingerprints
from grod.detector import fitting, gains, votes
from grod.detector.bank import UNKNOWN
from grod.detector.calibration_rows import CalibrationSet
from grod.detector.detector import Detector
from grod.embeddings import Embeddings
from grod.errors import InputError
from grod.metrics import ood_metrics
from tests.detector.banks import FIVE_PERCENT, bank_of, clouds

CLASSES = np.arange(120) % 4


def rejected(detector, classes, seed=1000):
    return detector.decide(clouds(classes, seed)).rejected


@pytest.mark.parametrize(
    "weights",
    [
        {"top": 0.7, "lower": 0.2},
        {"top": 0.35, "pretrained": 0.35, "lower": 0.2},
        {"top": 0.7, "lower": 0.05},
        {"top": 0.2, "pretrained": 0.5, "lower": 0.05},
    ],
)
@pytest.mark.parametrize("of_images", [False, True])
def test_votes_follow_the_documented_formula(weights, of_images, monkeypatch):
    monkeypatch.setattr("grod.detector.bank.FEWEST_FOR_MEAN", len(CLASSES))

    def views_of(classes, seed):
        pretrained = clouds(classes, seed + 2)["top"]
        return Embeddings({**clouds(classes, seed), "pretrained": pretrained}).only(*weights)

    bank = replace(
        bank_of(CLASSES, views_of(CLASSES, 0)), view_weights=weights, of_images=of_images
    )
    queries = views_of(CLASSES[:9], 1)

    def unit(rows):
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    mean = unit(bank.embeddings["lower"]).mean(axis=0)

    def joined(views):
        views = {**views, "lower": unit(views["lower"]) - mean}
        return np.hstack([weight**0.5 * unit(views[name]) for name, weight in weights.items()])

    rows = joined(bank.embeddings)
    own = cdist(rows, rows, "sqeuclidean")
    width = max(1.25 * np.median(np.sort(own)[:, 1]), 0.1 * own.mean())
    origin, total = (rows.mean(axis=0), 1) if of_images else (0 * rows[0], 0.3)
    rows, targets = np.vstack([rows, origin]), np.vstack([np.eye(4)[CLASSES], np.zeros(4)])
    kernel, ours = (np.exp(-cdist(x, rows, "sqeuclidean") / width) for x in (rows, joined(queries)))

    def answers(kept, ours):
        ridges = np.diag(np.where(kept < 120, 0.05, 0.001))
        found = ours[:, kept] @ np.linalg.solve(kernel[kept][:, kept] + ridges, targets[kept])
        return found, -(found.max(axis=1) + total * found.sum(axis=1) + 0.5 * ours[:, kept].max(1))

    scorer, *left_out = fitting.fit_votes(bank)
    found, scores = scorer.forward(queries, np)
    expected = answers(np.arange(121), ours)
    assert found[:, :4] == pytest.approx(expected[0], abs=1e-4)
    assert scores == pytest.approx(expected[1], abs=1e-4)
    refit = answers(np.delete(np.arange(121), 7), kernel[7:8])
    assert left_out[0][7, :4] == pytest.approx(refit[0][0], abs=1e-4)
    assert left_out[1][7] == pytest.approx(refit[1][0], abs=1e-4)


def test_a_family_is_left_out_of_its_rows_and_of_a_query():
    bank, query = bank_of(CLASSES), clouds(CLASSES[:1], seed=1)
    families = np.append(np.arange(120), 4)
    families[[8, 12]] = 4
    scorer, found, scores = fitting.fit_votes(bank, families=families, queries=query)
    tensors = scorer.tensors

    def kernel(views):
        points = votes.place(votes.joined_views(views, scorer.weights, tensors, np), tensors)
        return votes.kernel_values(*points, tensors, np)

    kept = np.delete(np.arange(121), [4, 8, 12])
    gram = np.exp(-tensors["sharpness"] * cdist(*[tensors["centres"][kept]] * 2, "sqeuclidean"))
    targets = np.vstack([np.eye(4)[CLASSES], np.zeros(4)])[kept]
    ours = kernel(Embeddings.join([bank.embeddings.take([4, 8, 12]), query]))[:, kept]
    expected = ours @ np.linalg.solve(gram + np.diag(np.where(kept < 120, 0.05, 0.001)), targets)
    assert found[[4, 8, 12, 120], :4] == pytest.approx(expected, abs=1e-4)
    familiarity = expected.max(axis=1) + 0.3 * expected.sum(axis=1) + 0.5 * ours.max(axis=1)
    assert scores[[4, 8, 12, 120]] == pytest.approx(-familiarity, abs=1e-4)


def test_a_class_of_scattered_rows_does_not_claim_unrelated_inputs():
    rng = np.random.default_rng(0)

    def rows(count, topic=0.0, own=0.0):
        top = rng.normal(size=(count, 400))
        top[:, 0] += topic
        top[np.arange(count), 1 + np.arange(count) % 2] += own
        return Embeddings({"top": top.astype(np.float32)})

    views = Embeddings.join([rows(100, 8, 16), rows(50, 8)])
    scorer = fitting.fit_votes(bank_of(np.append(np.arange(100) % 2, [2] * 50), views))[0]
    assert abs(scorer.forward(rows(200), np)[0][:, 2].mean()) < 0.05
    assert scorer.forward(rows(200, 8), np)[0][:, 2].mean() > 0.5


def test_a_name_is_one_more_example_and_never_calibrates():
    bank, name = bank_of(CLASSES), clouds(np.array([9]), spread=0)
    named = Detector.fit(replace(bank, names=["class 2"], name_embeddings=name), FIVE_PERCENT)
    like_it = clouds(np.full(20, 9), seed=1, spread=0.3)
    assert (named.scorer.score(like_it).probabilities.argmax(axis=1) == 2).all()
    assert named.decide(name).accepted[0]
    assert len(named.calibration.scores) == len(named.left_out.guesses) == 120


def test_repeating_rows_changes_nothing():
    bank = bank_of(CLASSES)
    repeated = bank.take(np.concatenate([np.arange(120), *[np.arange(60)] * 2]))
    once, thrice = (Detector.fit(each, FIVE_PERCENT) for each in (bank, repeated))
    assert thrice.calibration.scores == pytest.approx(once.calibration.scores, abs=1e-6)


def test_duplicates_that_disagree_share_their_target():
    bank = bank_of(CLASSES).take(np.append(np.arange(120), 0))
    bank = replace(bank, classes=np.append(CLASSES, 1))
    found = fitting.fit_votes(bank)[0].forward(bank.embeddings.take([0]), np)[0][0]
    assert found[:2] == pytest.approx([0.5, 0.5], abs=0.1)


@pytest.mark.parametrize("max_rows", [16_000, 60])
def test_the_promised_rate_holds_over_many_draws(max_rows):
    detectors = (
        Detector.fit(bank_of(np.arange(200) % 4, seed=s), FIVE_PERCENT, max_rows=max_rows)
        for s in range(40)
    )
    rates = [rejected(each, np.arange(400) % 4).mean() for each in detectors]
    assert 0.035 < np.mean(rates) < 0.065


def test_a_projection_keeps_the_promise_and_the_classes(monkeypatch):
    monkeypatch.setattr(fitting, "PROJECTED_FROM", 100)
    monkeypatch.setattr(fitting, "AXES", 30)
    classes = np.arange(1200) % 4
    detector = Detector.fit(bank_of(classes), FIVE_PERCENT)
    assert detector.scorer.tensors["centres"].shape == (1201, 30)
    assert 0.03 < rejected(detector, classes).mean() < 0.07
    assert np.mean(detector.left_out.guesses == classes) > 0.98


def test_landmarks_cover_even_the_smallest_class():
    classes = np.append(np.arange(600) % 3, [3, 3])
    scorer = fitting.fit_votes(bank_of(classes), max_rows=40)[0]
    assert len(scorer.tensors["centres"]) == 40 + 1
    assert (
        np.mean(scorer.score(clouds(np.full(50, 3), seed=1)).probabilities.argmax(axis=1) == 3)
        > 0.8
    )


def test_a_small_class_beside_large_ones_is_mostly_accepted(monkeypatch):
    bank, small = bank_of(np.append(np.arange(900) % 3, [3] * 10)), np.full(200, 3)
    assert rejected(Detector.fit(bank, FIVE_PERCENT), small).mean() < 0.25
    monkeypatch.setattr(gains, "GAIN_POWER", 0)
    monkeypatch.setattr(gains, "BOOST_POWER", 0)
    assert rejected(Detector.fit(bank, FIVE_PERCENT), small).mean() > 0.5


def test_real_unknowns_raise_the_score_of_their_like_and_never_calibrate():
    classes = np.append(CLASSES, [UNKNOWN] * 20)
    taught, plain = (Detector.fit(bank_of(c), FIVE_PERCENT) for c in (classes, CLASSES))
    unknowns = clouds(np.full(30, UNKNOWN), seed=1)
    assert (
        np.median(
            taught.scorer.score(unknowns).ood_scores - plain.scorer.score(unknowns).ood_scores
        )
        > 0.5
    )
    assert len(taught.calibration.scores) == 120


def test_only_rows_that_the_encoder_never_saw_calibrate():
    detector = Detector.fit(bank_of(CLASSES, trained=range(90)), FIVE_PERCENT)
    expected = np.sort(detector.left_out.ood_scores[90:])
    assert detector.calibration.scores == pytest.approx(expected, abs=1e-3)


def test_named_rows_take_over_and_those_in_the_bank_are_left_out():
    bank, outside = bank_of(CLASSES, trained=range(5)), clouds(CLASSES[:10], seed=1)
    views = Embeddings.join([bank.embeddings.take(slice(20)), outside])
    sample = CalibrationSet(np.r_[0:20, 500:510], [""] * 30, views, unknown_fingerprints(30))
    detector = Detector.fit(bank, FIVE_PERCENT, sample)
    expected = np.r_[detector.left_out.ood_scores[5:20], detector.scorer.score(outside).ood_scores]
    assert detector.calibration.scores == pytest.approx(np.sort(expected), abs=1e-3)


def test_a_change_of_style_is_caught_when_the_classes_are_mixed():
    rng = np.random.default_rng(0)

    def reviews(rows, foreign=0.0):
        views = rng.normal(size=(2, rows, 24)).astype(np.float32)
        views[:, :, 0] += 5
        views[:, :, -4:] *= 0.05 + foreign  # directions in which known rows hardly vary
        return Embeddings({"top": views[0], "lower": views[1]})

    scorer = fitting.fit_votes(bank_of(np.arange(400) % 2, reviews(400)))[0]
    scores = (scorer.score(each).ood_scores for each in (reviews(200), reviews(200, foreign=0.3)))
    assert scorer.trust == 0
    assert ood_metrics(*scores)["auroc"] > 0.95


@pytest.mark.parametrize("classes", [[0, 1], [0, 0, 1, 1], [0] * 50 + [1]])
@pytest.mark.parametrize("spread", [0, 1])
def test_tiny_and_degenerate_banks_give_finite_answers(classes, spread):
    views = clouds(np.array(classes) * spread, spread=spread)
    detector = Detector.fit(bank_of(classes, views), FIVE_PERCENT)
    assert detector.decide(clouds(CLASSES)).finite.all()


def test_too_many_votes_are_refused():
    with pytest.raises(InputError, match="rows times classes"):
        fitting.check_size(100_000, 10_000)


@pytest.mark.parametrize("trained", [(), range(600)])
def test_confidence_is_about_the_chance_of_being_right(trained):
    classes = np.arange(600) % 2
    bank = bank_of(classes, clouds(classes, spread=4), trained=trained)
    named = [f"class {k}" for k in classes]
    sample = CalibrationSet(
        np.arange(1000, 1600), named, clouds(classes, seed=1, spread=4), unknown_fingerprints(600)
    )
    scorer = Detector.fit(bank, FIVE_PERCENT, sample).scorer
    probabilities = scorer.score(clouds(classes, seed=2, spread=4)).probabilities
    accuracy = np.mean(probabilities.argmax(axis=1) == classes)
    assert accuracy < 0.9
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.04)


def test_a_small_bank_of_images_keeps_its_origin_at_zero():
    """At the mean, each row would stand out when it is left out, and too few would be rejected."""
    bank = bank_of(CLASSES, clouds(CLASSES, 0))
    found = fitting.fit_votes(replace(bank, of_images=True))[2]
    assert np.array_equal(found, fitting.fit_votes(bank)[2])
