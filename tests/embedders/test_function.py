import numpy as np
import pytest
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer

import grod
from tests import tiny
from tests.embedders.servers import bag_of_words

TEXTS, LABELS = tiny.texts(20)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("function") / "model"
    clone(grod.Classifier(bag_of_words, verbose=False)).fit(TEXTS, LABELS).save(folder)
    return folder


@pytest.mark.parametrize(
    ("given", "named"),
    [
        (None, "pass that function again"),
        (lambda texts: bag_of_words(texts, salt="other"), "another vector for the same text"),
        (lambda texts: bag_of_words(texts, width=8), "8 values in place of 48"),
    ],
)
def test_opening_needs_the_same_function(saved, given, named):
    with pytest.raises(grod.InputError, match=named):
        grod.load(saved, backbone=given)


def test_commands_that_embed_nothing_need_no_function(saved, grod_cli):
    assert grod_cli("audit", saved).status == 0
    assert grod_cli("calibrate", saved, "--reject-rate", 0.1).status == 0
    assert "grod.load(path, backbone=" in grod_cli("predict", saved, "--text", "fee").err


def test_a_function_is_refused_for_a_model_that_has_its_own_encoder(text_model):
    with pytest.raises(grod.InputError, match="not trained with this backbone"):
        grod.load(text_model, backbone=bag_of_words)


@pytest.mark.parametrize(
    ("function", "named"),
    [
        (lambda texts: bag_of_words(texts)[:5], "gave 5 vectors for 60 inputs"),
        (lambda texts: [[1.0] * len(text) for text in texts], "all of one length"),
        (lambda texts: bag_of_words(texts)[:, 0], "not one vector per input"),
        (lambda texts: bag_of_words(texts) * [[text != TEXTS[4]] for text in texts], "row 5"),
        (lambda texts: bag_of_words(texts) * 1e25, "row 1 .* is not finite"),
    ],
)
def test_a_bad_answer_gets_one_message(function, named):
    with pytest.raises(grod.InputError, match=named):
        grod.Classifier(function, verbose=False).fit(TEXTS, LABELS)


def test_a_text_with_a_vector_of_zeros_is_unknown_and_spares_the_others():
    model = grod.Classifier(TfidfVectorizer().fit(TEXTS).transform, verbose=False)
    odd, known = model.fit(TEXTS, LABELS).decide(["zebra", TEXTS[0]])
    assert odd.unknown and "zeros" in odd.error and known.label == LABELS[0]
    assert model.decide(["zebra invoice"], explain=True)[0].words[0]["word"] == "invoice"
    with pytest.raises(grod.InputError, match="Input 2 has no probabilities"):
        model.predict_proba([TEXTS[0], "zebra"])


TABLE = dict(zip(TEXTS, bag_of_words(TEXTS), strict=True))


@pytest.mark.parametrize(
    "find", [TABLE.__getitem__, TABLE.get, lambda x: TABLE[TEXTS[TEXTS.index(x)]]]
)
def test_a_function_that_only_looks_vectors_up_is_asked_for_nothing_else(find):
    model = grod.Classifier(lambda texts: [find(text) for text in texts], verbose=False)
    assert model.fit(TEXTS, LABELS).decide(TEXTS[:1], explain=True)[0].label == LABELS[0]


def test_images_come_as_pil_images():
    def colours(pictures):
        return [np.asarray(picture).mean(axis=(0, 1)) for picture in pictures]

    model = grod.Classifier(colours, verbose=False).fit(*tiny.images(10))
    assert model.score(*tiny.images(3, seed=1)) == 1
    assert model.predict(tiny.odd_images(2)) == [None, None]
