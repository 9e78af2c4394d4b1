"""`update --fine-tune`"""

import copy

import numpy as np
import pytest

import grod
from grod.data.joining import digests
from grod.model.summary import describe_quality
from grod.storage.saved import open_model
from tests import tiny

TEXTS, LABELS = tiny.texts()
FRESH, FRESH_LABELS = tiny.texts(20, seed=1)
SAMPLE, SAMPLE_LABELS = tiny.texts(30, seed=2)
POEMS = tiny.off_topic(60)


@pytest.fixture(scope="module")
def fitted(backbone):
    return grod.Classifier(backbone("bert"), keep_examples=True, verbose=False).fit(TEXTS, LABELS)


@pytest.fixture
def model(fitted):
    return copy.deepcopy(fitted)


def scores(model):
    return [each.ood_score for each in model.decide(FRESH[:5] + POEMS[-5:])]


def bank_of(model):
    return model._model.detector.bank


def test_it_trains_on_examples_and_real_unknowns_and_keeps_the_classes(grod_cli, model, tmp_path):
    model.update(POEMS[:20], [None] * 20, rename_classes={"billing": "money"}).save(tmp_path / "m")
    before = open_model(tmp_path / "m")
    done = grod_cli("update", tmp_path / "m", "--fine-tune")
    after = open_model(tmp_path / "m")
    bank = after.detector.bank
    assert after.labels == ["money", "delivery", "login"]
    assert bank.previews == before.detector.bank.previews
    assert np.array_equal(bank.classes, before.detector.bank.classes)
    assert bank.trained[bank.classes < 0].any() and bank.trained[bank.classes >= 0].any()
    # A fifth is held out, and only its known rows calibrate.
    assert (~bank.trained).sum() >= 28
    assert len(after.calibration.scores) <= (~bank.trained & (bank.classes >= 0)).sum()
    assert np.allclose(
        bank.embeddings["pretrained"], before.detector.bank.embeddings["top"], atol=1e-5
    )
    assert not np.allclose(bank.embeddings["top"], bank.embeddings["pretrained"], atol=1e-3)
    assert np.allclose(
        after.embedder.embed(TEXTS[:3])["top"], bank.embeddings["top"][:3], atol=1e-4
    )
    assert "held-out rows, fine-tuning" in done.err
    assert [path.name for path in tmp_path.iterdir()] == ["m"]
    assert set(grod.load(tmp_path / "m").predict(POEMS[-10:])) == {None}


def test_it_leaves_the_old_model_alone_and_starts_from_the_pretrained_weights_again(model):
    old, before = model._model, scores(model)
    model.update(fine_tune=True)
    assert [each.ood_score for each in old.decide(FRESH[:5] + POEMS[-5:])] == before
    first, unseen = bank_of(model).embeddings, ~bank_of(model).trained
    model.update(fine_tune=True)
    assert np.array_equal(~bank_of(model).trained, unseen)
    assert np.allclose(bank_of(model).embeddings["top"], first["top"], atol=1e-5)
    assert model.score(FRESH, FRESH_LABELS) > 0.9


def test_a_bound_and_its_calibration_set_stay_and_are_never_trained_on(model, tmp_path):
    traffic, truth = SAMPLE + POEMS[:20], SAMPLE_LABELS + [None] * 20
    model.calibrate(traffic, labels=truth, max_error=0.2, class_max_error={"login": 0.15})
    model.save(tmp_path / "m")
    near_copies = [f"{text}!" for text in SAMPLE[30:40]]
    model = grod.load(tmp_path / "m")
    model.update(SAMPLE[:30] + near_copies, SAMPLE_LABELS[:40], fine_tune=True)
    detector = model._model.detector
    bound = detector.calibration.bound
    assert (bound.max_error, bound.classes["login"].max_error) == (0.2, 0.15)
    assert np.array_equal(detector.calibration_set.digests, digests(traffic))
    assert not np.isin(digests(traffic + near_copies), detector.bank.training_digests).any()
    assert detector.calibration.traffic.rows == len(traffic)
    assert int(describe_quality(detector)[0].split()[4]) > 80  # and not the bank's 40 unseen rows
    now = model._model.embedder.embed(traffic)["top"]
    assert np.allclose(detector.calibration_set.embeddings["top"], now, atol=1e-4)


def test_half_of_new_random_rows_can_still_back_a_bound(model):
    traffic, truth = SAMPLE + POEMS[:30], SAMPLE_LABELS + [None] * 30
    model.update(traffic, truth, fine_tune=True).calibrate(traffic, labels=truth, max_error=0.2)
    assert 55 <= model._model.calibration.traffic.rows <= 65


def test_a_teachers_labels_train_and_its_checks_go_on_backing_the_bound(grod_cli, model, tmp_path):
    model.save(tmp_path / "m")
    rows = zip(SAMPLE, SAMPLE_LABELS, ["check"] * 60 + ["teacher"] * 30, strict=True)
    (tmp_path / "t.csv").write_text("text,label,origin\n" + "\n".join(map(",".join, rows)))
    grod_cli("update", tmp_path / "m", tmp_path / "t.csv")
    grod_cli("calibrate", tmp_path / "m", "--max-error", 0.2)
    grod_cli("update", tmp_path / "m", "--fine-tune")
    after = open_model(tmp_path / "m")
    origins, trained = np.array(after.detector.bank.origins), after.detector.bank.trained
    assert not trained[origins == "check"].any() and trained[origins == "teacher"].mean() > 0.5
    assert after.calibration.bound.against == "teacher"


def test_rows_that_a_wholly_tuned_encoder_once_saw_never_calibrate(backbone):
    options = {"train_layers": "all", "keep_examples": True, **tiny.QUICK}
    model = grod.Classifier(backbone("bert"), **options).fit(TEXTS, LABELS)
    earlier = bank_of(model).training_digests
    model.update(remove_classes=["login"], fine_tune=True)
    assert np.isin(earlier, bank_of(model).training_digests).all()
    assert len(model._model.calibration.scores) > 0


def test_declared_classes_and_guesses_outlive_it(backbone, tmp_path):
    classes = {**dict.fromkeys(tiny.TOPICS, ""), "poem": "zebra violin comet poem"}
    model = grod.Classifier(backbone("bert"), keep_examples=True, verbose=False)
    model.fit(TEXTS, LABELS, classes=classes, unlabelled=POEMS[:40] + SAMPLE)
    model.update(fine_tune=True).save(tmp_path / "m")
    model = grod.load(tmp_path / "m").update(FRESH, FRESH_LABELS)
    assert bank_of(model).guessed == ["poem"]
    assert [each.best_guess for each in model.decide(POEMS[-10:])].count("poem") >= 8


def test_label_sets_with_a_newer_label(backbone):
    model = grod.Classifier(backbone("bert"), keep_examples=True, multi_label=True, verbose=False)
    model.fit(TEXTS, [[label] for label in LABELS]).update(POEMS[:30], [["poem"]] * 30)
    marks = bank_of(model).marks
    model.update(fine_tune=True)
    assert np.array_equal(bank_of(model).marks, marks)
    assert [each.label for each in model.decide(POEMS[-10:])].count("poem") >= 7


def test_images_are_read_from_their_files_again(grod_cli, backbone, tmp_path):
    photos = tiny.write_folders(tmp_path / "photos", *tiny.images(20))
    grod_cli(
        "train", photos, "-o", tmp_path / "m", "--backbone", backbone("vit"), "--keep-examples"
    )
    grod_cli("update", tmp_path / "m", "--fine-tune", "-o", tmp_path / "tuned")
    assert open_model(tmp_path / "tuned").detector.bank.trained.any()
    (photos / "red/2.png").unlink()
    with pytest.raises(grod.InputError, match=r"cannot find 1 example .* Put their files back"):
        grod.load(tmp_path / "m").update(fine_tune=True)


def test_images_that_were_given_in_python_are_still_at_hand(backbone):
    model = grod.Classifier(backbone("vit"), keep_examples=True, verbose=False)
    model.fit(*tiny.images(20)).update(fine_tune=True)
    assert bank_of(model).trained.any() and model.score(*tiny.images(5, seed=1)) > 0.9


def test_calibration_texts_are_stored_only_with_kept_examples(model, text_model, tmp_path):
    grod.load(text_model).calibrate(SAMPLE).save(tmp_path / "private")
    model.calibrate(SAMPLE).save(tmp_path / "kept")
    model.export(tmp_path / "bare", examples=False)
    for name, holds in {"private": False, "kept": True, "bare": False}.items():
        files = (path.read_bytes() for path in (tmp_path / name).rglob("*.json"))
        assert any(SAMPLE[0].encode() in content for content in files) == holds


def test_what_cannot_be_fine_tuned_says_what_to_do(model, backbone, text_model, tmp_path):
    model.update(fine_tune=True).export(tmp_path / "export")
    few = grod.Classifier(backbone("bert"), keep_examples=True, verbose=False).fit(*tiny.texts(8))
    vectors = grod.Classifier(keep_examples=True, verbose=False).fit(np.eye(6), [0, 1] * 3)
    for refused, advice in [
        (grod.load(text_model), "Train again on all your data, with keep_examples"),
        (grod.load(tmp_path / "export"), "Fine-tune its model, and export again"),
        (few, "needs at least 30 labelled rows"),
        (vectors, "needs a transformer"),
    ]:
        with pytest.raises(grod.InputError, match=advice):
            refused.update(fine_tune=True)
