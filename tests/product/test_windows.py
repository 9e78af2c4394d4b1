"""A long text is read in windows, alike in a model, after an update and in an export."""

import shutil

import numpy as np
import pytest

import grod
from grod.embedders.windows import Windows
from grod.storage.saved import open_model
from tests import tiny

# The tiny backbone reads 64 tokens at once, and so 8 windows of 62 words by default.
ROOM, WINDOWS = 62, 8
PREAMBLE = "please help " * (ROOM // 2)


def buried(per_class, seed=0):
    """Texts whose first windows are all the same."""
    texts, labels = tiny.texts(per_class, seed)
    return [PREAMBLE + f"{text} " * 4 for text in texts], labels


@pytest.fixture(scope="module", params=["frozen", "grod"])
def folder(request, backbone, tmp_path_factory):
    options = {"verbose": False} if request.param == "frozen" else tiny.QUICK | {"epochs": 1}
    model = grod.Classifier(backbone("bert"), method=request.param, **options).fit(*buried(20))
    root = tmp_path_factory.mktemp("windows")
    model.save(root / "model")
    model.export(root / "export")
    model.export(root / "int8", int8=True)
    return root


@pytest.mark.parametrize("name", ["model", "export", "int8"])
def test_what_follows_the_first_window_decides_and_is_learnt(folder, name):
    model = grod.load(folder / name)
    assert model.score(*buried(10, seed=1)) > 0.9
    odd = [PREAMBLE + f"{text} " * 4 for text in tiny.off_topic(20)]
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
    bank, texts = model.detector.bank, buried(20)[0]
    found = model.embedder.embed([texts[each["row"] - 1] for each in bank.previews])
    assert set(found) == set(bank.embeddings)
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


def test_each_window_has_the_special_tokens_and_the_prompt():
    class Letters:
        max_length, prompt = 6, "q "

        def token_ids(self, text, special):
            return ["<", *text.split(), ">"] if special else text.split()

    later, cut = Windows(Letters(), 3).later("a b c d e f g")
    assert (["".join(each) for each in later], cut) == (["<qdef>", "<qg>"], False)
    assert Windows(Letters(), 2).later("a b c d e f g")[1]
