import copy
import logging

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

import grod
from grod.detector.bank import UNASKED
from grod.detector.cuts import with_cuts
from grod.detector.fitting import fit_votes
from grod.detector.votes import VoteScorer
from grod.errors import InputError
from tests import tiny
from tests.embedders.servers import bag_of_words
from tests.multi_label import tagged

X, Y = tagged.vectors()
NEW_X, NEW_Y = tagged.vectors(400, seed=1)
ODD = bag_of_words(tiny.off_topic(40))
marks = MultiLabelBinarizer(classes=sorted(tiny.TOPICS)).fit([]).transform


def fitted(inputs=X, labels=Y, **options):
    return grod.Classifier(multi_label=True, verbose=False, **options).fit(inputs, labels)


@pytest.fixture(scope="module")
def model():
    return fitted()


@pytest.fixture(scope="module")
def noisy():
    return fitted(*tagged.vectors(300, noise=2.5))


def test_it_gives_every_label_that_applies_and_tells_none_from_unknown(model):
    found = model.decide(NEW_X)
    known = [(each, true) for each, true in zip(found, NEW_Y, strict=True) if not each.unknown]
    assert 0.88 < len(known) / len(found) < 1
    assert np.mean([sorted(each.labels) == true for each, true in known]) > 0.95
    assert {len(each.labels) for each, _ in known} == {0, 1, 2, 3}
    assert all(each.label == next(iter(each.labels), None) for each in found)
    assert all(each.unknown and each.labels == [] for each in model.decide(ODD))


def test_labels_come_likeliest_first(model):
    for each, row in zip(model.decide(NEW_X), model.predict_proba(NEW_X), strict=True):
        own = [row[list(model.classes_).index(name)] for name in each.labels]
        assert own == sorted(own, reverse=True)


def test_a_single_label_model_has_no_labels_key():
    single = grod.Classifier(verbose=False).fit(bag_of_words(tiny.texts(9)[0]), tiny.texts(9)[1])
    assert "labels" not in single.decide(ODD)[0].to_dict()


def test_evaluate_agrees_with_scikit_learn(noisy):
    inputs, labels = tagged.vectors(300, seed=2, noise=2.5)
    found = noisy.evaluate([*inputs, *ODD], [*labels, *[None] * len(ODD)])
    true, every = marks(labels), marks(copy.copy(noisy).calibrate(reject_rate=0).predict(inputs))
    assert found["micro_f1"] == pytest.approx(f1_score(true, every, average="micro"))
    assert found["macro_f1"] == pytest.approx(f1_score(true, every, average="macro"))
    assert found["exact_match"] == pytest.approx((true == every).all(axis=1).mean())
    given, true = marks(noisy.predict([*inputs, *ODD])), marks(labels + [[]] * len(ODD))
    assert found["given_labels"] == pytest.approx(
        {
            "given": given.sum(),
            "wrong_among_given": (given > true).sum() / given.sum(),
            "recall": (given & true).sum() / true.sum(),
        }
    )
    assert found["classes"]["billing"]["recall"] == (given & true)[:, 0].sum() / true[:, 0].sum()
    assert found["traffic"]["unknown_rows"] == len(ODD)


def test_left_out_votes_are_those_of_a_literal_ridge_regression(model):
    bank = model._fitted().detector.bank
    scorer, votes, _ = fit_votes(bank)
    centres = scorer.tensors["centres"].astype(float)
    kernel = np.exp(-scorer.tensors["sharpness"] * ((centres[:, None] - centres) ** 2).sum(axis=2))
    targets = np.vstack([bank.marks[bank.groups[0]], np.zeros(3)])
    for row in (0, 7, 99):
        rest = np.delete(np.arange(len(centres)), row)
        ridges = np.diag(np.append(np.full(len(rest) - 1, 0.02), 1e-3))
        literal = kernel[row, rest] @ np.linalg.solve(kernel[rest][:, rest] + ridges, targets[rest])
        assert votes[row, :-1] == pytest.approx(literal, abs=2e-3)


def test_a_rare_labels_cut_stays_near_the_common_one():
    rng, true = np.random.default_rng(0), np.zeros((2000, 4))
    true[:600, :3], true[:4, 3] = 1, 1
    # The last two labels both vote low, and only the first of them has the rows to show it.
    votes = (
        true * [1, 1, 0.4, 0.4] + rng.normal(0, 0.05, true.shape) + [0.2, 0.2, 0, 0] * (1 - true)
    )
    scorer, cuts = with_cuts(VoteScorer({}, {}, [], 1.0), votes, true)
    high, _, low, rare = scorer.midpoint + scorer.temperature * np.log(cuts / (1 - cuts))
    assert high == pytest.approx(0.58, abs=0.05) and low == pytest.approx(0.2, abs=0.03)
    assert rare == pytest.approx(0.31, abs=0.03)


def test_trained_rows_move_a_labels_cut_and_not_the_common_one():
    rng, true = np.random.default_rng(0), np.zeros((2000, 3))
    true[::4] = 1
    votes = true * [1, 1, 0.4] + rng.normal(0, 0.05, true.shape) + [0.2, 0.2, 0] * (1 - true)

    def cuts(every_row):
        scorer, found = with_cuts(VoteScorer({}, {}, [], 1.0), votes[:24], true[:24], every_row)
        return scorer.midpoint + scorer.temperature * np.log(found / (1 - found))

    assert cuts(None)[2] > 0.27 and cuts((votes, true))[2] == pytest.approx(0.2, abs=0.04)
    assert cuts((votes + 0.15, true)) == pytest.approx(cuts((votes, true)), abs=0.05)


def test_the_reject_rate_holds_on_average():
    rates = []
    for seed in range(4):
        model = fitted(*tagged.vectors(300, seed, noise=2), reject_rate=0.1)
        rates += [each.unknown for each in model.decide(tagged.vectors(200, seed + 50, 2)[0])]
    assert np.mean(rates) == pytest.approx(0.1, abs=0.03)


def wrong_share(model, column=slice(None)):
    inputs, labels = tagged.vectors(2000, seed=99, noise=2.5)
    given, true = marks(model.predict(inputs))[:, column], marks(labels)[:, column]
    return (given > true).sum() / given.sum()


def test_max_error_holds_the_share_of_wrong_labels(noisy):
    shares = []
    for seed in range(2, 8):
        inputs, labels = tagged.vectors(400, seed, noise=2.5)
        shares.append(
            wrong_share(copy.copy(noisy).calibrate(inputs, labels=labels, max_error=0.08))
        )
    assert wrong_share(noisy) > 0.15
    assert np.mean(shares) == pytest.approx(0.08, abs=0.02)


def test_a_bound_withholds_labels_and_never_turns_them_into_none(noisy):
    inputs, labels = tagged.vectors(400, 2, noise=2.5)
    bounded = copy.copy(noisy).calibrate(inputs, labels=labels, max_error=0.08)
    pairs = list(zip(noisy.decide(inputs), bounded.decide(inputs), strict=True))
    assert all(set(after.labels) <= set(before.labels) for before, after in pairs)
    emptied = [after for before, after in pairs if before.labels and not after.labels]
    assert emptied and all(each.unknown for each in emptied)
    for before, after in pairs:
        assert set(before.labels) <= {*after.labels, *after.alternatives}


def test_a_labels_own_bound_leaves_the_others_and_lives_through_an_update(noisy, tmp_path):
    inputs, labels = tagged.vectors(900, 2, noise=2.5)
    loose = copy.copy(noisy).calibrate(inputs, labels=labels, max_error=0.2)
    strict = copy.copy(loose).calibrate(class_max_error={"login": 0.08})
    first, second = marks(loose.predict(NEW_X)), marks(strict.predict(NEW_X))
    assert (first[:, :2] == second[:, :2]).all()
    strict.update(*tagged.vectors(50, 3, noise=2.5), rename_classes={"login": "sign-in"})
    strict.update(rename_classes={"sign-in": "login"}).save(tmp_path / "model")
    assert wrong_share(grod.load(tmp_path / "model"), 2) < 0.12 < wrong_share(loose, 2)


def test_a_bound_on_labels_never_claims_a_guarantee(noisy, caplog):
    inputs, labels = tagged.vectors(900, 2, noise=2.5)
    with caplog.at_level(logging.INFO, "grod"):
        model = copy.copy(noisy).set_params(verbose=True)
        model.calibrate(inputs, labels=labels, max_error=0.1, confidence=0.9)
    assert "10% wrong among the labels given" in caplog.text
    assert "confidence is approximate" in caplog.text and "At most" not in caplog.text


def test_older_rows_do_not_count_against_a_new_label():
    hidden = [[name for name in own if name != "login"] for own in Y]
    more, labels = tagged.vectors(25, seed=3)
    updated = fitted(X, hidden).update(more, labels)
    absent = fitted([*X, *more], hidden + labels)
    scores = [
        f1_score(marks(NEW_Y)[:, 2], marks(x.predict(NEW_X))[:, 2]) for x in (updated, absent)
    ]
    assert scores[0] > 0.6 > 0.4 > scores[1]
    assert (updated._fitted().detector.bank.marks[: len(X), 2] == UNASKED).all()
    updated.update(X, Y)
    assert (updated._fitted().detector.bank.marks != UNASKED).all()


def test_a_named_group_keeps_the_old_labels_that_it_plainly_has_and_gains_no_others(model):
    def texts(seed):
        poems = tiny.off_topic(20, seed)
        return [*poems[:15], *(f"{x} invoice refund charge price receipt" for x in poems[15:])]

    group = pd.DataFrame({"vector": bag_of_words(texts(0)).tolist(), "label": "poem"})
    updated = copy.copy(model).update(group.assign(origin="group")).calibrate(reject_rate=0)
    found = [*map(sorted, updated.predict(bag_of_words(texts(1))))]
    assert found[:15].count(["poem"]) >= 14 and found[15:].count(["billing", "poem"]) >= 4


def test_labels_merge_and_go(model):
    merged = copy.copy(model).update(rename_classes={"login": "billing"})
    bank, true = merged._fitted().detector.bank, marks(Y)
    assert bank.labels == ["billing", "delivery"]
    assert bank.class_sizes.tolist() == [(true[:, 0] | true[:, 2]).sum(), true[:, 1].sum()]
    alone = Y.count(["login"])
    assert (
        len(copy.copy(model).update(remove_classes="login")._fitted().detector.bank) == 150 - alone
    )
    bank = copy.copy(model).update(unknown_label="login")._fitted().detector.bank
    assert (len(bank), (bank.classes < 0).sum()) == (150, alone)
    with pytest.raises(InputError, match="cannot have a label called"):
        copy.copy(model).update(rename_classes={"login": "a|b"})


def test_single_label_data_updates_with_a_warning(model, caplog):
    texts, labels = tiny.texts(10)
    updated = copy.copy(model).set_params(verbose=True).update(bag_of_words(texts), labels)
    assert len(updated._fitted().detector.bank) == 180
    assert "has exactly one label" in caplog.text


@pytest.mark.parametrize("labels", [[["a"], ["b"]], [["a", "b"], ["a", "b"]], [["a", "b"], []]])
def test_two_rows_are_enough(labels):
    found = fitted(X[:2], labels, reject_rate=0)
    assert found.predict(X[:2]) == labels and np.isfinite(found.predict_proba(ODD)).all()


def test_landmarks_do_as_well_as_the_exact_fit(model):
    sampled = fitted(score_options={"max_rows": 80})
    assert (
        sampled.evaluate(NEW_X, NEW_Y)["micro_f1"] > model.evaluate(NEW_X, NEW_Y)["micro_f1"] - 0.03
    )


@pytest.mark.parametrize(
    "options", [{"method": "npos"}, {"score": "knn"}, {"keep_head": True, "backbone": "x"}]
)
def test_what_needs_one_label_a_row_is_refused_before_any_work(options):
    with pytest.raises(InputError, match="needs one label a row"):
        fitted("no such file.csv", None, **options)
