"""Self-training on unlabelled rows."""

import numpy as np
import pytest

import grod
from grod.errors import InputError
from grod.storage.saved import open_model
from tests import tiny

# Each description has two of its topic's eight words, and only traffic shows the other six.
CLASSES = {label: " ".join(words.split()[:2]) for label, words in tiny.TOPICS.items()}
POOL, POOL_LABELS = tiny.texts(60)
TEXTS, LABELS = tiny.texts(40, seed=1)
UNDESCRIBED = [" ".join(words.split()[2:]) for words in tiny.TOPICS.values()]


@pytest.fixture
def fit(embed):
    return lambda *rows, **data: grod.Classifier(embed, verbose=False).fit(*rows, **data)


def test_unlabelled_rows_teach_words_that_no_description_has(fit):
    alone, helped = fit(classes=CLASSES), fit(classes=CLASSES, unlabelled=POOL)
    assert alone.predict(UNDESCRIBED) == [None] * 3
    assert helped.predict([*UNDESCRIBED, "zebra violin comet"]) == [*CLASSES, None]
    assert helped.score(TEXTS, LABELS) > max(0.95, alone.score(TEXTS, LABELS))


def test_skewed_traffic_with_other_topics_does_no_harm(fit):
    billing = [text for text, label in zip(POOL, POOL_LABELS, strict=True) if label == "billing"]
    helped = fit(classes=CLASSES, unlabelled=[*billing, *POOL[:9], *tiny.off_topic(100)])
    assert helped.score(TEXTS, LABELS) >= fit(classes=CLASSES).score(TEXTS, LABELS)
    assert set(helped.predict(tiny.off_topic(seed=1))) == {None}


def test_skewed_rows_move_the_names_far_less_than_even_ones(fit):
    def weight(pool):
        return fit(classes=CLASSES, unlabelled=pool)._model.detector.bank.guesses["weight"][0]

    billing = POOL[::3]
    assert weight([*billing, *POOL[:9]]) < weight(POOL) / 10


def test_guesses_back_no_claim_and_are_no_examples(embed, capsys):
    model = grod.Classifier(embed, keep_examples=True).fit(classes=CLASSES, unlabelled=POOL)
    said = capsys.readouterr().err
    assert "no guarantee" in said and "Accuracy" not in said
    assert model._model.calibration.rows == 0
    assert model.decide(POOL[:1], explain=True)[0].nearest == []
    with pytest.raises(InputError, match="too few rows"):
        model.audit()


def test_labelled_rows_have_no_say_in_the_guesses(fit):
    def guesses(labels):
        model = fit(TEXTS[:21], labels, classes=CLASSES, unlabelled=[*POOL, *TEXTS[:21]])
        assert model._model.calibration.rows == 21
        return model._model.detector.bank.guesses["top"]

    expected = fit(classes=CLASSES, unlabelled=POOL)._model.detector.bank.guesses["top"]
    np.testing.assert_allclose(guesses(LABELS[:21]), expected, atol=1e-4)
    np.testing.assert_allclose(guesses(LABELS[1:22]), expected, atol=1e-4)


def test_guesses_yield_to_labels(fit):
    helped = fit(classes=CLASSES, unlabelled=POOL).update(TEXTS, LABELS)
    alone = fit(classes=CLASSES).update(TEXTS, LABELS)
    np.testing.assert_allclose(helped.predict_proba(POOL), alone.predict_proba(POOL), atol=1e-3)


def test_guesses_are_saved_and_follow_their_classes(fit, embed, tmp_path):
    fit(classes=CLASSES, unlabelled=POOL).save(tmp_path / "model")
    model = grod.load(tmp_path / "model", backbone=embed)
    model.update(rename_classes={"login": "access"}, remove_classes=["billing"])
    assert model.predict(UNDESCRIBED) == [None, "delivery", "access"]
    model.update(["violin opera"], ["art"]).update(rename_classes={"access": "delivery"})
    assert model.predict(UNDESCRIBED[1:]) == ["delivery"] * 2


@pytest.mark.parametrize(("rows", "pool"), [(120, POOL), (9, TEXTS[:9])])
def test_a_pool_that_cannot_help_is_said_to_change_nothing(embed, capsys, rows, pool):
    grod.Classifier(embed).fit(TEXTS[:rows], LABELS[:rows], unlabelled=pool)
    assert "unlabelled changes nothing" in capsys.readouterr().err


def test_unlabelled_rows_alone_are_sent_to_discover(fit):
    with pytest.raises(InputError, match="use discover"):
        fit(unlabelled=POOL)


def test_the_command_reads_the_pool_and_its_int8_export_keeps_it(grod_cli, backbone, tmp_path):
    (tmp_path / "classes.txt").write_text("invoice\nparcel\npassword\n")
    (tmp_path / "log.csv").write_text("a,b\n" + "".join(f"zebra comet,{x}\n" for x in POOL))
    data = "--classes", tmp_path / "classes.txt", "--unlabelled", tmp_path / "log.csv"
    chosen = "--text-column", "b", "--backbone", backbone("bert")
    assert grod_cli("train", *data, *chosen, "-o", tmp_path / "model").status == 0
    assert grod_cli("export", tmp_path / "model", "-o", tmp_path / "int8", "--int8").status == 0
    assert grod_cli("update", tmp_path / "int8", "--rename-class", "parcel=box").status == 0
    export = open_model(tmp_path / "int8")
    assert export.detector.bank.guessed == ["invoice", "box", "password"]
    assert export.info.text_column == "b"
