"""Ordinary uses that lie off the main path."""

import atexit

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import grod
from grod._util.processes import ProcessGroup
from grod.export.int8 import own_calibration_rows
from grod.storage.saved import open_model
from grod.training import store
from tests import tiny

TEXTS, LABELS = tiny.texts(12)
NUMBERS = [sorted(tiny.TOPICS).index(label) for label in LABELS]


@pytest.fixture
def quick(backbone):
    return grod.Classifier(backbone("bert"), **{**tiny.QUICK, "epochs": 1})


def test_training_runs_on_a_device_without_foreach_kernels(quick, monkeypatch):
    """Apple's GPUs are such devices."""
    for name in ("_device_has_foreach_support", "_has_foreach_support"):
        monkeypatch.setattr(nn.utils.clip_grad, name, lambda *_: False)
    assert quick.set_params(epochs=8).fit(TEXTS, LABELS).score(TEXTS, LABELS) > 0.5


def test_a_process_group_with_no_gradients_has_nothing_to_exchange():
    head = nn.Linear(2, 2)
    ProcessGroup(torch.device("cpu"), rank=0, size=2).combine_gradients([], head)
    assert head.weight.grad is None


@pytest.mark.parametrize(("command", "leaves"), [("--version", True), ("no-such-command", False)])
def test_a_process_leaves_its_group_only_after_success(grod_cli, monkeypatch, command, leaves):
    at_exit, left = [], []
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setattr(atexit, "register", at_exit.append)
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.distributed, "destroy_process_group", lambda: left.append(True))
    grod_cli(command)
    for function in at_exit:
        function()
    assert bool(left) == leaves


def test_rows_spill_to_disk_on_a_machine_that_lacks_the_workspace(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "MEMORY_BUDGET_BYTES", 0)
    rows = store.RowStore(tmp_path / "elsewhere.partial")
    rows[0] = torch.arange(3)
    assert rows[0].tolist() == [0, 1, 2]
    rows.close()


@pytest.mark.parametrize("step", ["val", "calibrate"])
def test_the_training_columns_outlive_other_files_columns(quick, tmp_path, step):
    frame = pd.DataFrame({"subject": tiny.off_topic(len(TEXTS)), "body": TEXTS, "team": LABELS})
    other = tmp_path / "other.csv"
    texts, labels = tiny.texts(12, seed=1)
    pd.DataFrame({"text": texts, "label": labels}).to_csv(other, index=False)
    quick.fit(frame, text_column="body", label_column="team", val=other if step == "val" else None)
    if step == "calibrate":
        quick.calibrate(other)
    assert quick.decide(frame.assign(text=frame.subject)) == quick.decide(TEXTS)
    quick.save(tmp_path / "model")
    assert set(own_calibration_rows(open_model(tmp_path / "model")).inputs) <= set(texts)


def test_int8_finds_calibration_rows_in_a_column_that_was_named(quick, grod_cli, tmp_path):
    quick.fit(tiny.write_csv(tmp_path / "train.csv", TEXTS, LABELS)).save(tmp_path / "model")
    fresh, texts = tmp_path / "fresh.csv", tiny.texts(10, seed=1)[0]
    pd.DataFrame({"text": tiny.off_topic(30), "body": texts}).to_csv(fresh, index=False)
    assert grod_cli("calibrate", tmp_path / "model", fresh, "--text-column", "body").status == 0
    assert own_calibration_rows(open_model(tmp_path / "model")).inputs == texts


def test_a_file_of_other_classes_alone_cannot_set_the_threshold(quick, tmp_path):
    quick.fit(tiny.write_csv(tmp_path / "train.csv", TEXTS, LABELS))
    unknowns = tiny.write_csv(tmp_path / "unknown.csv", tiny.off_topic(30), ["other"] * 30)
    with pytest.raises(grod.InputError, match="labels are not its classes"):
        quick.calibrate(unknowns)


def test_a_kept_head_leaves_rows_marked_unknown_out(backbone, grod_cli, tmp_path):
    data = tiny.write_csv(tmp_path / "all.csv", TEXTS + tiny.off_topic(9), LABELS + ["other"] * 9)
    options = [
        "--backbone",
        backbone("bert", ("a", "b")),
        "--keep-head",
        "--unknown-label",
        "other",
    ]
    assert grod_cli("train", data, "-o", tmp_path / "model", *options).status == 0
    detector = open_model(tmp_path / "model").detector
    assert len(detector.bank) + len(detector.calibration_set.labels) == len(TEXTS)


@pytest.mark.parametrize(
    "arguments",
    [
        lambda: (pd.DataFrame({"text": TEXTS, "label": NUMBERS}),),
        lambda: (TEXTS, pd.DataFrame({"label": NUMBERS})),
        lambda: (TEXTS, iter(NUMBERS)),
    ],
)
def test_integer_labels_come_back_as_integers_from_any_container(quick, arguments):
    assert quick.fit(*arguments()).classes_.tolist() == [0, 1, 2]


def test_score_reads_labels_as_fit_does(text_model):
    model = grod.load(text_model)
    accuracy = model.score(TEXTS, LABELS)
    assert accuracy > 0.5
    assert model.score(TEXTS, np.array(LABELS)[:, None]) == accuracy
    assert model.score(TEXTS, pd.DataFrame({"label": LABELS})) == accuracy


def test_unknown_inputs_without_a_name_are_refused(text_model):
    with pytest.raises(grod.InputError, match="ood takes named sets"):
        grod.load(text_model).evaluate(TEXTS, LABELS, ood=tiny.off_topic())


def test_save_and_load_agree_on_the_home_folder(text_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    grod.load(text_model).save("~/router")
    assert grod.load("~/router").classes_.tolist() == sorted(tiny.TOPICS)


def test_validation_rows_that_are_all_training_rows_still_give_a_threshold(quick, caplog):
    assert quick.fit(*tiny.texts(), val=tiny.texts()).promised_rate_ == 0.05
    assert "so others are held out" in caplog.text
