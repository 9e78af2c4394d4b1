"""Rare classes get their share, and what is said of left-out rows still holds for fresh ones."""

import numpy as np
import pytest
from scipy.sparse import csr_array

from grod.detector import gains
from grod.detector.bank import UNKNOWN
from grod.detector.detector import Detector
from grod.embeddings import Embeddings
from grod.graph.engine import Engine
from grod.graph.votes import votes_graph
from grod.traffic.audit import audit
from tests.detector.banks import FIVE_PERCENT, bank_of, clouds

SKEWED = np.repeat(np.arange(6), [60, 60, 60, 60, 5, 5])
EVEN = np.arange(1200) % 6
SPREAD = 2


def fitted(classes=SKEWED, seed=0, views=None):
    bank = bank_of(classes, views or clouds(classes, seed, spread=SPREAD))
    return Detector.fit(bank, FIVE_PERCENT)


def test_rare_classes_gain_much_and_the_others_lose_little(monkeypatch):
    def right():
        found = fitted().decide(clouds(EVEN, 1000, spread=SPREAD)).guesses == EVEN
        return np.array([found[EVEN >= 4].mean(), found[EVEN < 4].mean()])

    boosted = right()
    monkeypatch.setattr(gains, "BOOST_POWER", 0)
    rare, others = boosted - right()
    assert rare > 0.2 and others > -0.06


@pytest.mark.parametrize("sizes", [[5, 5, 5], [300, 300, 30], [20, 20, 10]])
def test_a_class_is_rare_only_if_it_is_small_and_much_smaller_than_the_rest(sizes):
    assert "boosts" not in fitted(np.repeat(np.arange(3), sizes)).scorer.tensors


def test_real_unknowns_get_no_boost():
    boosts = fitted(np.append(SKEWED, [UNKNOWN] * 3)).scorer.tensors["boosts"]
    assert boosts == pytest.approx([1, 1, 1, 1, 6**0.5, 6**0.5, 1])


def test_rare_classes_of_close_paraphrases_get_no_boost():
    views = Embeddings.join([clouds(SKEWED[:240], spread=SPREAD), clouds(SKEWED[240:], spread=0.3)])
    assert "boosts" not in fitted(views=views).scorer.tensors


def test_no_row_or_near_copy_of_it_decides_its_own_boost():
    targets = csr_array(np.eye(7)[SKEWED])
    boosts, family = gains.full_boosts(targets.sum(axis=0)), np.r_[:249, 248, 248]
    votes = targets.toarray() * np.where(SKEWED < 4, 0.8, 0.5)[:, None]
    overall, needs = gains.need(boosts, targets, votes, family)
    assert needs == pytest.approx(0.5) and overall == pytest.approx(0.5)
    votes[248:] /= 2
    overall, needs = gains.need(boosts, targets, votes, family)
    assert overall == pytest.approx(0.75) and needs[248:] == pytest.approx(0.5)


def test_left_out_rows_foretell_fresh_ones():
    found = []
    for seed in range(40):
        detector = fitted(seed=seed)
        fresh = detector.decide(clouds(SKEWED, 1000 + seed, spread=SPREAD))
        right = [(each.guesses == SKEWED)[240:].mean() for each in (detector.left_out, fresh)]
        found.append([fresh.rejected.mean(), *right])
    rejected, left_out, fresh = np.mean(found, axis=0)
    assert 0.035 < rejected < 0.06
    assert fresh - 0.15 < left_out < fresh + 0.02


def test_the_graph_boosts_as_the_scorer_does():
    scorer, views = fitted().scorer, clouds(EVEN[:60], 1, spread=SPREAD)
    engine = Engine(votes_graph(scorer).SerializeToString())
    ((probabilities, scores),) = engine.run(["probabilities", "ood_score"], [dict(views)])
    assert probabilities == pytest.approx(scorer.score(views).probabilities, abs=1e-4)
    assert scores == pytest.approx(scorer.score(views).ood_scores, abs=1e-4)


def test_the_boost_makes_no_label_suspect(monkeypatch):
    bank = fitted().bank
    suspects = [each["index"] for each in audit(bank)["suspects"]]
    monkeypatch.setattr(gains, "BOOST_POWER", 0)
    assert suspects == [each["index"] for each in audit(bank)["suspects"]]
