import csv
import io
import json
import shutil
import subprocess
import sys

import pytest

import grod
from grod.methods import METHODS
from grod.scores import SCORES
from grod.storage.saved import open_model
from tests import tiny

QUICK = ["--epochs", 2, "--batch-size", 16, "--lr", 2e-3]


@pytest.fixture
def files(tmp_path, monkeypatch, text_model):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(text_model, "model")
    tiny.write_csv("train.csv", *tiny.texts())
    tiny.write_csv("test.csv", *tiny.texts(20, seed=1))
    tiny.write_csv("odd.csv", tiny.off_topic())
    return tmp_path


def test_train_predict_and_evaluate_text(files, grod_cli, backbone):
    flags = ["--backbone", backbone("bert"), "--val", "test.csv", "--max-length", 9, *QUICK]
    trained = grod_cli("train", "train.csv", "-o", "new", *flags, "--score-option", "max_rows=50")
    assert (trained.status, trained.out) == (0, "Saved a model of 3 classes to new\n")
    assert "Rows: 120 to train on and 60 held out." in trained.err
    assert "were truncated" in trained.err
    assert open_model("new").detector.scorer.max_rows == 50

    predicted = grod_cli("predict", "new", "--text", "refund fee " * 9, "--format", "jsonl")
    assert json.loads(predicted.out)["best_guess"] == "billing"
    assert "1 of 1 texts" in predicted.err

    ood = ["--ood", "far=odd.csv", "--ood", "train.csv"]
    found = json.loads(grod_cli("evaluate", "new", "test.csv", *ood, "--json").out)
    assert found["accuracy"] > 0.8
    assert found["ood"]["far"]["auroc"] > 0.8 > found["ood"]["train"]["auroc"]
    metrics = {"auroc", "aupr_in", "aupr_out", "fpr95_ood_positive", "fpr95_id_positive", "caught"}
    assert metrics <= found["ood"]["far"].keys()
    assert (
        f"{found['ood']['far']['auroc']:.2%}" in grod_cli("evaluate", "new", "test.csv", *ood).out
    )


def test_train_predict_and_evaluate_folders_of_images(files, grod_cli, backbone):
    photos = tiny.write_folders(files / "photos", *tiny.images())
    odd = tiny.write_folders(files / "odd", tiny.odd_images(), ["any"] * 20)
    (photos / "red/broken.png").write_bytes(b"no image")
    trained = grod_cli("train", photos, "-o", "new", "--backbone", backbone("vit"), *QUICK)
    assert trained.status == 0
    assert "broken.png" in trained.err
    found = json.loads(grod_cli("evaluate", "new", photos, "--ood", f"odd={odd}", "--json").out)
    assert found["accuracy"] > 0.95 and found["ood"]["odd"]["auroc"] > 0.95
    out = grod_cli("predict", "new", photos / "blue/0.png", "--explain", "--format", "jsonl").out
    assert "blue" in json.loads(out)["nearest"][0]["path"]
    assert "classifies images" in grod_cli("predict", "new", "--text", "a cat").err


def test_predict_writes_one_row_for_each_input_row(files, grod_cli):
    (files / "rows.csv").write_text("id,text\n7,refund fee\n8,\n9,=late parcel\n")
    assert grod_cli("predict", "model", "rows.csv", "-o", "out.csv").status == 0
    rows = list(csv.DictReader(io.StringIO((files / "out.csv").read_text(encoding="utf-8-sig"))))
    assert [(row["row"], row["id"], bool(row["error"])) for row in rows] == [
        ("1", "7", False),
        ("2", "8", True),
        ("3", "9", False),
    ]
    assert not rows[2]["text"].startswith("=")


def test_calibrate_changes_the_saved_threshold_and_not_the_weights(files, grod_cli):
    weights = (files / "model/backbone/model.safetensors").read_bytes()
    assert grod_cli("calibrate", "model", "--reject-rate", 0.2).status == 0
    assert grod.load("model").promised_rate_ == 0.2
    with open("test.csv", "a") as file:
        file.write("zebra opera,animals\n")
    done = grod_cli("calibrate", "model", "test.csv", "--label-column", "label")
    assert "1 because their labels are not its classes" in done.err
    assert "at most 20% of known inputs in expectation (60 calibration rows)" in done.err
    assert "(60 calibration rows)" in (files / "model/README.md").read_text()
    assert (files / "model/backbone/model.safetensors").read_bytes() == weights


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("train gone.csv -o new", "gone.csv"),
        ("train train.csv -o new --text-column body", "body"),
        ("train train.csv -o new --backbone ./gone", "gone"),
        ("train train.csv -o new --score-option k", "NAME=VALUE"),
        ("train train.csv -o model", "--overwrite"),
        ("train train.csv -o . --overwrite", "not a grod model"),
        ("predict gone --text hello", "gone"),
        ("predict model gone.csv", "gone.csv"),
        ("predict model test.csv --text hello", "not both"),
        ("predict model test.csv -o test.csv", "test.csv"),
        ("evaluate model test.csv --ood far=gone.csv", "gone.csv"),
        ("evaluate model test.csv --ood a=odd.csv --ood a=odd.csv", "twice"),
        ("calibrate model", "--reject-rate"),
        ("calibrate gone test.csv", "gone"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(files, grod_cli, command, named):
    def snapshot():
        return {path: path.is_file() and path.read_bytes() for path in files.rglob("*")}

    before = snapshot()
    result = grod_cli(*command.split())
    assert (result.status, result.out) == (2, "")
    assert result.err.splitlines()[-1].startswith("Error: ")
    assert named in result.err.splitlines()[-1]
    assert snapshot() == before


def test_the_help_lists_every_method_and_score(grod_cli):
    words = set(grod_cli("train", "--help").out.replace(",", " ").replace(". ", " ").split())
    assert {*METHODS, *SCORES} <= words | {word.rstrip(".") for word in words}


@pytest.mark.parametrize("command", ["--help", "inspect train.csv"])
def test_light_commands_load_no_torch(files, command):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "grod", *command.split()],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "grod.cli" in imported
    assert not {"torch", "transformers"} & imported
