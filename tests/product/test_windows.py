"""A long text is read in windows, alike in a model, after an update and in an export."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

import grod
from grod.data import examples_from_lists
from grod.data.joining import digests_of
from grod.embedders.windows import Windows
from grod.embeddings import Embeddings
from grod.encoders.terms import Terms
from grod.model.updating import update_model
from grod.storage.saved import open_model
from grod.training.weighing import weighed
from tests import tiny

# The tiny backbone reads 64 tokens at once, and so 8 windows of 62 words by default.
ROOM, WINDOWS = 62, 8
PREAMBLE = "please help " * (ROOM // 2)


def buried(per_class, seed=0):
    """Texts whose first windows are all the same."""
    texts, labels = tiny.texts(per_class, seed)
    return [PREAMBLE + f"{text} " * 10 for text in texts], labels


@pytest.fixture(scope="module", params=["frozen", "grod"])
def folder(request, backbone, tmp_path_factory):
    options = {"verbose": False} if request.param == "frozen" else tiny.QUICK | {"epochs": 1}
    model = grod.Classifier(backbone("bert"), method=request.param, **options).fit(*buried(60))
    root = tmp_path_factory.mktemp("windows")
    model.save(root / "model")
    model.export(root / "export")
    model.export(root / "int8", int8=True)
    return root


@pytest.mark.parametrize("name", ["model", "export", "int8"])
def test_what_follows_the_first_window_decides_and_is_learnt(folder, name):
    model = grod.load(folder / name)
    assert model.score(*buried(10, seed=1)) > 0.9
    odd = [PREAMBLE + f"{text} " * 10 for text in tiny.off_topic(20)]
    model.update(odd[:12], ["odd"] * 12)
    assert model.score(odd[12:], ["odd"] * 8) > 0.8


def test_an_export_answers_as_its_model_up_to_the_limit(folder):
    sizes = (3, ROOM, ROOM + 1, 3 * ROOM, WINDOWS * ROOM, WINDOWS * ROOM + 1, 50_000)
    words = " ".join(tiny.texts()[0]).split() * 60
    texts = [" ".join(words[:size]) for size in sizes]
    model, export = (grod.load(folder / name).decide(texts) for name in ("model", "export"))
    for found in (model, export):
        assert [each.truncated for each in found] == [False] * 5 + [True] * 2
        scores = [each.ood_score for each in found]
        assert scores[4:] == pytest.approx([scores[4]] * 3, abs=1e-4)
        assert scores == pytest.approx([each.ood_score for each in model], abs=1e-3)


def test_the_bank_has_the_views_that_a_new_text_gets(folder):
    model = open_model(folder / "model")
    bank, texts = model.detector.bank, buried(60)[0]
    found = model.embedder.embed([texts[each["row"] - 1] for each in bank.previews])
    assert set(found) == set(bank.embeddings) > {"words"}
    for name, view in bank.embeddings.items():
        np.testing.assert_allclose(found[name], view, atol=0.05)


def test_a_served_export_outlives_its_folder(folder, tmp_path):
    served = open_model(shutil.copytree(folder / "export", tmp_path / "export"), to_serve=True)
    shutil.rmtree(tmp_path / "export")
    texts = buried(1, seed=1)[0]
    assert served.decide(texts) == open_model(folder / "export").decide(texts)


@pytest.mark.parametrize(
    ("options", "read"),
    [({"max_length": 20}, 18), ({"max_length": 128}, 2 * ROOM), ({"score": "knn"}, ROOM)],
)
def test_max_length_is_the_limit_and_a_head_reads_one_window(backbone, options, read):
    model = grod.Classifier(backbone("bert"), method="frozen", verbose=False, **options)
    found = model.fit(*tiny.texts(10)).decide(["fee " * read, "fee " * (read + 1)])
    assert [each.truncated for each in found] == [False, True]


def test_a_model_from_classes_reads_in_windows_too(backbone):
    model = grod.Classifier(backbone("bert"), verbose=False).fit(classes=tiny.TOPICS)
    assert not model.decide(["fee " * 2 * ROOM])[0].truncated


def test_each_window_has_the_special_tokens_and_the_prompt():
    class Letters:
        max_length, prompt = 6, "q "

        def token_ids(self, text, special):
            return ["<", *text.split(), ">"] if special else text.split()

    later, cut = Windows(Letters(), 3).later("a b c d e f g")
    assert (["".join(each) for each in later], cut) == (["<qdef>", "<qg>"], False)
    assert Windows(Letters(), 2).later("a b c d e f g")[1]


def test_the_words_weight_is_kept_by_updates_and_exports(folder):
    weights = {}
    for name in ("model", "export", "int8"):
        model = update_model(open_model(folder / name), examples_from_lists(*buried(1, seed=2)))[0]
        weights[name] = model.detector.bank.view_weights["words"]
    assert len(set(weights.values())) == 1
    assert b"refund" not in (folder / "model/terms.safetensors").read_bytes()


def test_short_texts_get_no_words(text_model):
    assert "words" not in open_model(text_model).detector.bank.embeddings


@pytest.mark.parametrize(("telling", "share"), [("words", 0.75), ("top", 0)])
def test_left_out_votes_choose_the_view_that_tells_the_classes(folder, telling, share):
    embedder, rng = open_model(folder / "model").embedder, np.random.default_rng(0)
    examples = examples_from_lists(*tiny.texts(20))
    views = {name: rng.normal(size=(60, 30)) for name in embedder.view_weights}
    telling = "pretrained" if telling == "top" and embedder.views.pretrained else telling
    views[telling] += 1.5 * np.tile(np.eye(3), (20, 10))
    parts = [(examples, Embeddings({name: view.astype("f4") for name, view in views.items()}))]
    embedder = replace(embedder, words_share=0.0)
    assert weighed(embedder, parts, None).words_share == share
    # Rows that the encoder learnt from say nothing of new ones, except in the pretrained view.
    after_training = weighed(embedder, parts, digests_of(examples)).words_share
    assert after_training == (share if embedder.views.pretrained else 0)


def test_the_words_view_counts_tokens_and_pairs_whatever_the_padding():
    terms = Terms.fit([[torch.tensor([5, 6, 7 + i])] for i in range(3)])
    assert len(terms.tensors["hashes"]) == 3  # 5, 6, and the pair of them
    rows = [torch.tensor(ids) for ids in ([5, 6], [6, 5], [9], [5, 0, 0, 0])]
    found = terms.embed(rows)
    assert (found > 0).sum(axis=1).tolist() == [3, 2, 0, 1]
    np.testing.assert_allclose(found[0], terms.embed(rows[:1])[0], 1e-6)
