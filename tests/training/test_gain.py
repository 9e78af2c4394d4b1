import numpy as np
import pytest
import torch

import grod
from grod.detector.bank import UNASKED, UNKNOWN
from grod.training import choosing
from grod.training.batches import random_spans
from grod.training.gain import Errors, Gain, gain_over_frozen, squared_errors
from tests import tiny

TEXTS, LABELS = tiny.texts()


def test_squared_errors_follow_the_formula():
    votes = np.array([[0.5, 0.25, 0.0], [0.5, 0.0, 1.0]])
    classes = np.array([0, UNKNOWN])
    assert squared_errors(votes, classes, None).tolist() == [0.3125, 0.25]
    assert squared_errors(votes, classes, np.array([[1, UNASKED], [0, 0]])).tolist() == [0.25, 0.25]


def test_the_report_states_both_changes():
    worse = Errors(np.array([0.5, 1.5]), np.array([False, True]))
    better = Errors(np.array([0.5, 1.0]), np.array([False, False]))
    assert Gain(worse, better).describe() == (
        "On 2 held-out rows, fine-tuning lowered the squared error of the votes by 25.0%, and "
        "changed the accuracy by +50.0 points."
    )
    assert "raised the squared error of the votes by 33.3%" in Gain(better, worse).describe()
    assert not Gain(better, better).pays


@pytest.mark.parametrize("layers", [1, 2, "all"])
@pytest.mark.parametrize("named", [False, True])
def test_the_baseline_is_the_frozen_model_on_the_held_out_rows(
    backbone, monkeypatch, layers, named
):
    gains, validation = [], {"val": tiny.texts(10, seed=1)} if named else {}
    monkeypatch.setattr(
        "grod.training.fitting.gain_over_frozen",
        lambda *given: gains.append(gain_over_frozen(*given)),
    )
    tuned = grod.Classifier(backbone("bert"), train_layers=layers, **tiny.QUICK)
    tuned = tuned.fit(TEXTS, LABELS, **validation)._model
    frozen = grod.Classifier(backbone("bert"), method="frozen", verbose=False)
    frozen = frozen.fit(TEXTS, LABELS, **validation)._model.detector
    bank = frozen.bank
    object.__setattr__(bank, "training_digests", tuned.detector.bank.training_digests)
    expected = Errors.of(bank, frozen.calibration_set).squared
    assert len(gains[0]) == len(expected) >= 20
    assert np.sort(gains[0].before.squared) == pytest.approx(np.sort(expected), abs=1e-3)
    assert not np.allclose(gains[0].after.squared, gains[0].before.squared, atol=1e-4)


@pytest.mark.parametrize("pays", [True, False])
def test_auto_keeps_the_frozen_model_unless_tuning_pays(backbone, monkeypatch, caplog, pays):
    monkeypatch.setattr(choosing, "MIXED_FINE_TUNING_ROWS", 60)
    monkeypatch.setattr(Gain, "pays", pays)
    auto, frozen, asked = (
        grod.Classifier(backbone("bert"), method=method).fit(TEXTS, sorted(LABELS))
        for method in ("auto", "frozen", "grod")
    )
    assert ("'frozen', because fine-tuning gained nothing" in caplog.text) != pays
    found, expected = (m.predict_proba(TEXTS[:9]) for m in (auto, asked if pays else frozen))
    assert found == pytest.approx(expected, abs=1e-5)
    assert asked._model.info.options.method == "grod"


def test_mixed_classes_train_harder_and_the_saved_model_answers_alike(backbone, tmp_path):
    model = grod.Classifier(backbone("bert"), method="grod", verbose=False)
    model.fit(TEXTS, sorted(LABELS)).save(tmp_path / "m")
    loaded = grod.load(tmp_path / "m")
    assert loaded._model.info.options.lr == 3e-4
    assert loaded._model.embedder.view_weights["top"] == pytest.approx(0.6 + 0.4 * 0.35)
    assert loaded.predict_proba(TEXTS[:9]) == pytest.approx(model.predict_proba(TEXTS[:9]))


@pytest.mark.parametrize("length", [1, 64, 65, 71, 256])
def test_a_long_row_trains_on_ordered_spans_with_both_ends(length):
    rows = [random_spans(torch.arange(length), [seed], 64).tolist() for seed in range(9)]
    for row in rows:
        assert row == sorted(set(row)) and (row[0], row[-1]) == (0, length - 1)
        assert min(length, 57) <= len(row) <= 64
    assert (len({*map(tuple, rows)}) > 1) == (length > 64)
