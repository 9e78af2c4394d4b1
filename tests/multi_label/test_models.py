import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from PIL import Image
from scipy.sparse import csr_array
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import MultiLabelBinarizer
from tokenizers import Tokenizer

import grod
from grod.errors import InputError
from grod.methods.binary import BinaryCrossEntropy, BinaryGrod
from tests import tiny
from tests.multi_label import tagged

TEXTS, LABELS = tagged.texts(240)
NEW_TEXTS, NEW_LABELS = tagged.texts(100, seed=1)
X, Y = tagged.vectors()
marks = MultiLabelBinarizer(classes=sorted(tiny.TOPICS)).fit([]).transform


def classifier(*backbone, **options):
    return grod.Classifier(*backbone, **{"multi_label": True, "verbose": False} | options)


@pytest.fixture(scope="module")
def tuned(backbone):
    return classifier(backbone("bert"), **tiny.QUICK).fit(TEXTS, LABELS)


@pytest.mark.parametrize("kind", [np.array, csr_array, pd.DataFrame])
def test_a_matrix_goes_in_and_comes_out(kind):
    true = np.insert(marks(Y), 1, 0, axis=1)  # No row has the second label.
    model = classifier(reject_rate=0).fit(X, kind(true))
    assert model.classes_.tolist() == [0, 1, 2, 3]
    assert f1_score(true, model.predict(X), average="micro") > 0.98
    assert not model.predict_proba(X)[:, 1].any() and model.score(X, kind(true)) > 0.95
    assert model.update(X[:5] + 0.1, kind(true[:5])).predict(X).shape == true.shape


def test_a_frames_columns_keep_their_order_through_a_save(tmp_path):
    frame = pd.DataFrame(marks(Y), columns=["z", "a", "m"])
    classifier(reject_rate=0).fit(X, frame).save(tmp_path / "model")
    model = grod.load(tmp_path / "model")
    assert model.classes_.tolist() == ["z", "a", "m"]
    assert f1_score(frame, model.predict(X), average="macro") > 0.98
    assert model.evaluate(X, frame.to_numpy())["micro_f1"] > 0.98


def test_numbers_stay_numbers():
    numbers = [[{"billing": 10, "delivery": 9, "login": 2}[name] for name in own] for own in Y]
    model = classifier(reject_rate=0).fit(X, numbers)
    assert model.classes_.tolist() == [2, 9, 10]
    assert [set(each) for each in model.predict(X[:20])] == [set(each) for each in numbers[:20]]


def test_cross_validation_scores_it_by_f1():
    assert cross_val_score(classifier(), X, marks(Y), cv=2, scoring="f1_micro").min() > 0.9


def test_the_binary_loss_is_the_literal_one():
    torch.manual_seed(0)
    method, features = BinaryCrossEntropy(5, 3), torch.randn(8, 5)
    true = torch.cat([torch.randint(2, (8, 3)), torch.zeros(8, 1, dtype=torch.long)], dim=1)
    p, y = method.head(features).sigmoid(), true[:, :3]
    literal = -(y * p.log() + (1 - y) * (1 - p).log()).sum(dim=1).mean()
    assert method.loss(features, true).item() == pytest.approx(literal.item(), rel=1e-5)


def test_synthetic_outliers_raise_the_unknown_output():
    torch.manual_seed(0)
    features, true = torch.randn(32, 5), torch.randint(2, (32, 4)) * torch.tensor([1, 1, 1, 0])

    def slope(**options):
        method = BinaryGrod(5, 3, **options)
        method.start(features, true, true.sum(dim=0))
        method.loss(features, true).backward()
        return method.head.bias.grad[-1]

    assert slope() < 0 < slope(synthetic_weight=0)


@pytest.mark.parametrize("method", ["grod", "ce"])
def test_fine_tuning_changes_the_encoder_and_learns(backbone, tuned, method):
    model = tuned
    if method == "ce":
        model = classifier(backbone("bert"), method="ce", **tiny.QUICK)
        model.fit(TEXTS, LABELS, val=tagged.texts(80, seed=2))
    frozen = classifier(backbone("bert")).fit(TEXTS[:20], LABELS[:20])
    before, after = (each._fitted().embedder.embed(TEXTS[:3])["top"] for each in (frozen, model))
    assert not np.allclose(before, after, atol=1e-2)
    assert model.evaluate(NEW_TEXTS, NEW_LABELS)["micro_f1"] > 0.9


def test_real_unknowns_are_learnt(backbone):
    model = classifier(backbone("bert"), **tiny.QUICK).fit(TEXTS, LABELS, outliers=tiny.off_topic())
    assert all(each.unknown for each in model.decide(tiny.off_topic(seed=1)))


@pytest.mark.parametrize("int8", [False, True])
def test_an_export_gives_the_labels_by_itself_and_learns(tuned, tmp_path, int8):
    folder, texts = tmp_path / "export", [*NEW_TEXTS, *tiny.off_topic(5)]
    tuned.export(folder, int8=int8)
    export = grod.load(folder)
    same = (marks(export.predict(texts)) == marks(tuned.predict(texts))).all(axis=1)
    assert same.mean() >= (0.9 if int8 else 1)
    more, labels = tagged.texts(150, seed=3)
    export.update(["zebra violin invoice"], [["music", "billing"]])
    export.calibrate(more, labels=labels, max_error=0.03).save(folder, overwrite=True)

    session = onnxruntime.InferenceSession(folder / "model.onnx")
    encoded = Tokenizer.from_file(str(folder / "tokenizer.json")).encode_batch(texts)
    feed = {"input_ids": [x.ids for x in encoded]}
    feed["attention_mask"] = [x.attention_mask for x in encoded]
    (given,) = session.run(["labels"], {name: np.array(each) for name, each in feed.items()})
    names = np.array(json.loads((folder / "grod.json").read_text())["labels"])
    expected = grod.load(folder).predict(texts)
    assert np.mean([set(names[x]) == set(y) for x, y in zip(given, expected, strict=True)]) > 0.98


def test_photos_get_several_labels(backbone):
    def photos(seed):
        rng = np.random.default_rng(seed)
        lit = rng.random((60, 3)) < 0.5
        pixels = [rng.normal(40 + 170 * each, 20, (32, 32, 3)).clip(0, 255) for each in lit]
        return [Image.fromarray(each.astype("uint8")) for each in pixels], lit.astype(int)

    model = classifier(backbone("vit")).fit(*photos(0))
    assert model.evaluate(*photos(1))["micro_f1"] > 0.9


def test_a_greeting_within_a_line_stays_since_it_may_be_a_label(tuned):
    assert tuned.decide(["Hello, my parcel is late"], explain=True)[0].read_as is None


def test_declared_labels_need_no_rows(backbone):
    model = classifier(backbone("bert")).fit(classes=tiny.TOPICS)
    assert model.predict([tiny.TOPICS["login"]]) == [["login"]]
    assert model.update(TEXTS, LABELS).evaluate(NEW_TEXTS, NEW_LABELS)["micro_f1"] > 0.9
    with pytest.raises(InputError, match="does not go with multi_label"):
        classifier(backbone("bert")).fit(classes=tiny.TOPICS, unlabelled=TEXTS)


def test_the_commands_say_what_they_measured(grod_cli, backbone, tmp_path):
    def written(name, texts, labels):
        return tiny.write_csv(tmp_path / name, texts, [";".join(own) for own in labels])

    train, model = written("train.csv", TEXTS, LABELS), tmp_path / "model"
    test = written("test.csv", NEW_TEXTS + tiny.off_topic(9), NEW_LABELS + [["(unknown)"]] * 9)
    done = grod_cli("train", train, "--multi-label", "--backbone", backbone("bert"), "-o", model)
    assert done.status == 0 and "Micro-F1 is" in done.err
    shown = grod_cli("evaluate", model, test).out
    assert "Micro-F1, ignoring rejection" in shown and "Labels given to all 109 rows" in shown
    found = json.loads(grod_cli("calibrate", model, test, "--max-error", 0.1, "--json").out)
    assert found["after"]["wrong_among_given"] <= 0.1 and not found["guaranteed"]
