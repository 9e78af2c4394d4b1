import errno
import os
import shutil

import numpy as np
import pytest

import grod
from grod.encoders import TextEncoder
from grod.storage.reuse import FolderWriter
from tests import tiny

TEXTS, LABELS = tiny.texts()
FRESH, FRESH_LABELS = tiny.texts(10, seed=1)
POEMS = tiny.off_topic(40)


@pytest.fixture(scope="module")
def frozen(backbone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("frozen") / "model"
    grod.Classifier(backbone("bert"), verbose=False).fit(TEXTS, LABELS).save(folder)
    return folder


@pytest.fixture
def files(frozen, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(frozen, "model")
    tiny.write_csv("poems.csv", POEMS[:30], ["poem"] * 30)
    return tmp_path


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("tuned", [False, True])
def test_a_new_class_is_learnt_from_its_rows_alone(frozen, text_model, monkeypatch, tuned):
    model, encoded, prepare = grod.load(text_model if tuned else frozen), [], TextEncoder.prepare
    assert set(model.predict(POEMS[30:])) == {None}
    with monkeypatch.context() as patch:
        patch.setattr(TextEncoder, "prepare", lambda s, x: encoded.extend(x) or prepare(s, x))
        model.update(POEMS[:30] + TEXTS[:9], ["poem"] * 30 + LABELS[:9])
    assert encoded == [*POEMS[:30], "poem"]  # and the name of the small class
    assert model.predict(POEMS[30:]).count("poem") >= 7
    assert model.score(FRESH, FRESH_LABELS) > 0.9


def test_updating_images_equals_fitting_afresh(backbone, tmp_path):
    pictures, labels = tiny.images()
    whole = grod.Classifier(backbone("vit"), verbose=False).fit(pictures, labels)
    first = grod.Classifier(backbone("vit"), verbose=False).fit(pictures[:30], labels[:30])
    first.save(tmp_path / "model")
    grown = grod.load(tmp_path / "model").update(pictures[30:], labels[30:])
    probes = tiny.images(3, seed=1)[0] + tiny.odd_images(3)
    for field in ("ood_score", "p_value"):
        found, expected = ([getattr(p, field) for p in m.decide(probes)] for m in (grown, whole))
        assert found == pytest.approx(expected, abs=1e-3)


def test_a_row_given_again_is_relabelled_and_none_means_unknown(frozen, caplog):
    model = grod.load(frozen).update([TEXTS[0].upper(), TEXTS[1]], ["login", None])
    assert "Relabelled: 2 inputs" in caplog.text and "Added" not in caplog.text
    assert model.predict(TEXTS[:3]) == ["login", None, LABELS[2]]


def test_classes_are_removed_renamed_and_merged(frozen):
    model = grod.load(frozen).update(POEMS, ["poem"] * 40, rename_classes={"BILLING": "money"})
    assert model.classes_.tolist() == ["delivery", "login", "money", "poem"]
    model.update(remove_classes=["poem"], rename_classes={"login": "money"})
    assert set(model.predict(POEMS)) == {None}
    expected = ["delivery" if label == "delivery" else "money" for label in FRESH_LABELS]
    assert model.score(FRESH, expected) > 0.9


def test_integer_labels_stay_integers(backbone):
    numbers = [sorted(tiny.TOPICS).index(label) for label in LABELS]
    model = grod.Classifier(backbone("bert"), verbose=False).fit(TEXTS, numbers)
    model.update(POEMS, [10] * 40, remove_classes=[0], rename_classes={1: 7})
    assert model.classes_.tolist() == [2, 7, 10]


def test_named_calibration_rows_outlast_updates_and_saving(frozen, tmp_path, caplog):
    grod.load(frozen).calibrate(FRESH, reject_rate=0.2).save(tmp_path / "model")
    caplog.clear()
    model = grod.load(tmp_path / "model").update(POEMS, [None] * 40)
    assert "at most 20% of known inputs in expectation (30 calibration rows)" in caplog.text
    assert model.predict(FRESH).count(None) == 5


def test_the_command_prints_what_changed_and_remembers_the_unknown_label(files, grod_cli):
    tiny.write_csv("more.csv", FRESH[:3] + POEMS[:5], ["Bill ing", "delivery", "a=b", *"xxxxx"])
    done = grod_cli(
        "update", "model", "more.csv", "--unknown-label", "x", "--rename-class", "login=a=b"
    )
    assert done.out.splitlines()[:4] == [
        "Added: 3 examples.",
        "Added as unknown: 5 examples.",
        "Renamed: 'login' to 'a=b'.",
        "Saved a model of 3 classes to model",
    ]
    assert "'Bill ing' is taken as the class 'billing'" in done.err
    tiny.write_csv("later.csv", POEMS[5:9], "XXXX")
    assert grod_cli("update", "model", "later.csv").out.startswith("Added as unknown: 4")


def test_an_output_folder_leaves_the_model_alone(files, grod_cli):
    before = snapshot(files / "model")
    assert "New classes: 'poem'" in grod_cli("update", "model", "poems.csv", "-o", "new").out
    assert snapshot(files / "model") == before
    assert grod.load("new").predict(POEMS[:1]) == ["poem"]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("", "nothing to update"),
        ("photos", "photos"),
        ("empty.csv", "empty.csv"),
        ("poems.csv --unknown-label other", "--unknown-label other"),
        ("--remove-class poem", "no such class"),
        ("--remove-class login --remove-class billing", "at least two classes"),
        ("--rename-class login", "OLD=NEW"),
        ("--rename-class login=", "empty"),
        ("poems.csv -o model", "--overwrite"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(files, grod_cli, arguments, named):
    tiny.write_folders(files / "photos", *tiny.images(2))
    tiny.write_csv("empty.csv", ["", " "], ["a", "b"])
    before = snapshot(files)
    done = grod_cli("update", "model", *arguments.split())
    assert (done.status, done.out) == (2, "")
    assert named in done.err.splitlines()[-1]
    assert snapshot(files) == before


def test_a_full_disk_leaves_the_old_model_whole(files, grod_cli, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = snapshot(files)
    monkeypatch.setattr(FolderWriter, "write_arrays", full)
    done = grod_cli("update", "model", "poems.csv")
    assert done.status == 1 and "the disk is full" in done.err
    assert snapshot(files) == before


def test_a_loaded_model_does_not_change_when_its_files_do(files):
    model = grod.load("model")
    before = model.decide(FRESH, explain=True)
    for path in (files / "model").rglob("*.safetensors"):
        path.write_bytes(np.zeros(path.stat().st_size, np.uint8).tobytes())
    assert model.decide(FRESH, explain=True) == before


def test_files_that_changed_after_loading_are_written_again(files):
    model = grod.load("model").calibrate(reject_rate=0.1)
    before = model.decide(FRESH)
    (files / "model/backbone/model.safetensors").write_bytes(b"damaged")
    model.save("new")
    assert grod.load("new").decide(FRESH) == before
    assert (files / "model/backbone/model.safetensors").read_bytes() == b"damaged"


def test_a_plain_copy_shares_no_file(files):
    grod.load("model").save("copy")
    assert {path.stat().st_nlink for path in files.glob("copy/**/*") if path.is_file()} == {1}


def test_added_rows_rewrite_only_the_last_part_of_the_bank(files):
    parts = {path.name: path.stat().st_ino for path in files.glob("model/views/*")}
    shutil.copytree("model", "kept", copy_function=os.link)  # so that no inode is used again
    grod.load("model").update(FRESH[:3], FRESH_LABELS[:3]).save("model", overwrite=True)
    same = {name for name in parts if (files / "model/views" / name).stat().st_ino == parts[name]}
    assert (same, len(parts)) == ({"bank-0.safetensors"}, 2)


def test_an_update_that_would_break_a_bound_on_errors_is_refused(frozen):
    model = grod.load(frozen).calibrate(FRESH, labels=FRESH_LABELS, max_error=0.04)
    with pytest.raises(grod.InputError, match="would break the model's bound"):
        model.update(remove_classes=["login"])
    assert len(model.classes_) == 3


def test_a_refused_update_leaves_the_tokenizer_alone(frozen):
    model = grod.load(frozen)
    before = model.decide(["🚚 parcel"])
    with pytest.raises(grod.InputError, match="two classes"):
        model.update(["🚚"], ["delivery"], remove_classes=["login", "billing"])
    assert model.decide(["🚚 parcel"]) == before
