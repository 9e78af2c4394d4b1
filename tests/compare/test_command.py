import csv
import json
import shutil

import pytest

from grod.cli import main
from grod.errors import InputError
from grod.studies import run
from grod.studies.compare import files
from grod.studies.folder import open_folder
from grod.studies.store import read_notes
from grod.training.checkpoints import Checkpoints
from grod.training.loop import Loop
from tests import tiny

RESULTS = ("results.json", "results.csv", "results.md")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    tiny.write_csv(folder / "train.csv", *tiny.texts(24))
    tiny.write_csv(folder / "test.csv", *tiny.texts(10, seed=1))
    # Unknowns that are hard to tell, so that the metrics differ from run to run.
    mixed = zip(tiny.off_topic(20), tiny.texts(7, seed=2)[0], strict=False)
    tiny.write_csv(folder / "near.csv", [f"{odd.split()[0]} {text}" for odd, text in mixed])
    tiny.write_csv(folder / "far.csv", tiny.off_topic(10, seed=1))
    return folder


@pytest.fixture(scope="module")
def budget(backbone):
    return ["--backbone", backbone("bert"), "--epochs", 2, "--lr", 2e-3, "--train-layers", 1]


@pytest.fixture(scope="module")
def command(data, budget):
    def arguments(folder, *more, ood=True):
        sets = ["--test", data / "test.csv", *(["--ood", data / "near.csv"] if ood else [])]
        small = ["--methods", "ce", "--scores", "energy", "--seeds", 1]
        return ["compare", data / "train.csv", "-o", folder, *sets, *budget, *small, *more]

    return arguments


@pytest.fixture(scope="module")
def finished(tmp_path_factory, command):
    folder = tmp_path_factory.mktemp("finished") / "study"
    more = ("--methods", "grod,godin", "--scores", "auto,energy,vim", "--seeds", 2)
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, command(folder, *more))))
    assert stop.value.code == 0
    return folder


@pytest.fixture
def study(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "study")


@pytest.fixture(autouse=True)
def without_report_extra(monkeypatch):
    """Drawing takes most of a small comparison's time, so only `finished` does it."""

    def missing():
        raise InputError("Install the extra.")

    monkeypatch.setattr(files, "require_report_extra", missing)


@pytest.fixture
def trainings(monkeypatch):
    """Each run that starts to train: its method, seed, layers, rows and outliers."""
    calls, train = [], run.train

    def counting(split, options, *rest, **more):
        sets = (split.train, split.outliers)
        calls.append((options.method, options.seed, options.train_layers, *sets))
        return train(split, options, *rest, **more)

    monkeypatch.setattr(run, "train", counting)
    return calls


def read(folder):
    return json.loads((folder / "results.json").read_text(encoding="utf-8"))


def entries(folder):
    return {(e["method"], e["score"], e["ood"], e["metric"]): e for e in read(folder)["results"]}


def test_every_format_holds_the_results(finished):
    found = entries(finished)
    assert list(read(finished)["methods"]) == ["ce", "frozen", "grod", "godin"]
    assert found["frozen", None, None, "train_seconds"]["mean"] > 0
    with open(finished / "results.csv", newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [float(row["mean"]) for row in rows[:-1]] == [e["mean"] for e in found.values()]
    assert (rows[-1]["method"], rows[-1]["score"]) == ("godin", "vim")
    assert "linear head" in rows[-1]["not_run"]
    auroc = f"{100 * found['grod', 'energy', 'near', 'auroc']['mean']:.1f} ±"
    for name in ("results.md", "report.html"):
        text = (finished / name).read_text(encoding="utf-8").replace("<small>", "")
        assert auroc in text and "flatters" in text and "godin with vim" in text
    assert ", seed 0</h1>" in text


def test_auto_is_paired_with_the_baseline_under_the_score_that_it_means(finished):
    found = entries(finished)
    meanings = [each["auto_score"] for each in read(finished)["methods"].values()]
    assert meanings == ["votes", "votes", "votes", "godin"]
    own, baseline = (found[method, "godin", "near", "auroc"] for method in ("godin", "ce"))
    differences = [a - b for a, b in zip(own["per_seed"], baseline["per_seed"], strict=True)]
    assert own["versus_ce"]["per_seed"] == differences
    assert ("grod", "godin", "near", "auroc") not in found


@pytest.mark.parametrize(
    ("method", "score"),
    [*(("grod", score) for score in ("energy", "odin", "votes", "fused")), ("frozen", "votes")],
)
def test_a_kept_run_measures_as_train_and_evaluate_do(
    grod_cli, command, study, data, budget, tmp_path, method, score
):
    """`odin`, `fused` and `far` are new to the folder, so they come from the kept weights."""
    far = ("--ood", data / "far.csv")
    assert grod_cli(*command(study, "--methods", method, "--scores", score, *far)).status == 0
    options = (*budget[: 2 if method == "frozen" else None], "--method", method, "--score", score)
    grod_cli("train", data / "train.csv", "-o", tmp_path / "model", *options)
    sets = (data / "test.csv", "--ood", data / "near.csv", *far)
    expected = json.loads(grod_cli("evaluate", tmp_path / "model", *sets, "--json").out)
    found = {key[1:]: e["mean"] for key, e in entries(study).items() if key[0] == method}
    assert found[score, None, "accuracy"] == expected["accuracy"]
    assert score == "votes" or found[None, None, "accuracy"] == expected["accuracy"]
    assert found[score, None, "known_rejected"] == expected["known_rejected"]
    for name, metrics in expected["ood"].items():
        del metrics["rows"]
        assert {metric: found[score, name, metric] for metric in metrics} == pytest.approx(metrics)


def test_only_what_is_new_is_trained(grod_cli, command, study, data, trainings):
    before = entries(study)
    result = grod_cli(*command(study, "--seeds", 3, "--scores", "energy,mds"))
    assert [call[:3] for call in trainings] == [("ce", 2, 1), ("ce", 2, 0)]
    assert trainings[0][3] == trainings[1][3]
    for key in (("ce", "energy", "near", "auroc"), ("ce", "energy", None, "ms_per_input")):
        assert entries(study)[key]["per_seed"][:2] == before[key]["per_seed"]
    assert "Which should you use?" in result.out


def test_scoring_time_includes_the_encoder_pass(finished):
    folder = finished / "runs" / "ce-seed0"
    for features in folder.glob("features-*"):
        scores = folder / features.name.replace("features", "score-energy")
        assert read_notes(scores)["seconds"] > read_notes(features)["seconds"] > 0
    assert len(list(folder.glob("features-*"))) == 2  # test and unknowns


def test_an_interrupted_run_resumes_to_the_same_result(
    grod_cli, command, finished, tmp_path, monkeypatch
):
    step = Loop.step

    def interrupted(loop, batch):
        if loop.steps_done == loop.batches.per_epoch:
            raise KeyboardInterrupt
        return step(loop, batch)

    with monkeypatch.context() as patch:
        patch.setattr(Loop, "step", interrupted)
        patch.setattr(Checkpoints, "due", lambda _, epoch_ended: epoch_ended)
        assert grod_cli(*command(tmp_path)).status == 1
    result = grod_cli(*command(tmp_path))
    assert "Resuming at step" in result.err
    key = ("ce", "energy", "near", "aupr_in")
    assert entries(tmp_path)[key]["per_seed"] == entries(finished)[key]["per_seed"][:1]
    assert ("ce", None, None, "train_seconds") not in entries(tmp_path)
    assert "interrupted" in result.out and "One seed gives no interval" in result.out
    assert not list(tmp_path.rglob("checkpoint*"))


def test_without_the_extra_only_the_page_is_skipped(grod_cli, command, study):
    result = grod_cli(*command(study))
    assert result.status == 0 and "report.html is skipped. Install the extra." in result.err
    assert {path.name for path in study.iterdir()} == {*RESULTS, "comparison.json", "runs"}


def test_held_out_classes_stay_out_when_unknowns_are_added(grod_cli, command, tmp_path, trainings):
    assert grod_cli(*command(tmp_path, ood=False)).status == 0
    (held_out,) = read(tmp_path)["held_out_classes"]
    assert set(trainings[0][3].labels) == set(tiny.TOPICS) - {held_out}
    assert grod_cli(*command(tmp_path)).status == 0
    assert read(tmp_path)["ood"] == {"near": 20, "held-out classes": 10}
    assert read(tmp_path)["test_rows"] == 20 and len(trainings) == 2


def test_only_methods_that_take_outliers_see_them(grod_cli, command, data, tmp_path, trainings):
    result = grod_cli(*command(tmp_path, "--methods", "oe", "--outliers", data / "near.csv"))
    assert [call[0] for call in trainings if call[4]] == ["oe"]
    assert "oe †" in result.out and "ce †" not in result.out
    assert "near.csv repeats 20 rows of the data used for training" in result.err


def test_images_with_unknowns_marked_by_a_label(grod_cli, backbone, tmp_path):
    colours = {**tiny.COLOURS, "other": (230, 230, 230)}
    train = tiny.write_folders(tmp_path / "train", *tiny.images(8, 0, colours))
    test = tiny.write_folders(tmp_path / "test", *tiny.images(3, 1, colours))
    sets = (train, "--test", test, "--unknown-label", "other", "-o", tmp_path / "out")
    options = ("--backbone", backbone("vit"), "--epochs", 1, "--seeds", 1, "--methods", "ce")
    for score in ("auto", "odin"):
        result = grod_cli("compare", *sets, *options, "--scores", score)
        assert result.status == 0, result.err
    found = read(tmp_path / "out")
    assert (found["classes"], found["ood"], found["held_out_classes"]) == (3, {"other": 3}, [])


def refusal(result):
    assert (result.status, result.out) == (2, "")
    return result.err


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (("--methods", "oe"), "needs real outliers"),
        (("--methods", "gord"), "--methods has no 'gord'"),
        (("--scores", ","), "--scores is empty"),
        (("--seeds", 0), "--seeds must be at least 1"),
    ],
)
def test_bad_options_leave_nothing_behind(grod_cli, command, tmp_path, more, message):
    assert message in refusal(grod_cli(*command(tmp_path / "new", *more)))
    assert not list(tmp_path.iterdir())


def test_vectors_are_refused(grod_cli, tmp_path):
    vectors = tmp_path / "vectors.jsonl"
    rows = ({"embedding": [1, i, 0.5], "label": "abc"[i % 3]} for i in range(30))
    vectors.write_text("\n".join(map(json.dumps, rows)))
    result = grod_cli("compare", vectors, "--test", vectors, "-o", tmp_path / "new")
    assert "vectors.jsonl holds vectors" in refusal(result)
    assert not (tmp_path / "new").exists()


def test_two_classes_are_too_few_to_hold_one_out(grod_cli, command, tmp_path):
    test = tiny.write_csv(tmp_path / "two.csv", ["invoice", "parcel"], ["billing", "delivery"])
    result = grod_cli(*command(tmp_path / "new", "--test", test, ood=False))
    assert "at least 3 classes" in refusal(result)


def test_a_folder_made_otherwise_is_refused(grod_cli, command, study, tmp_path, trainings):
    before = (study / "results.json").read_bytes()
    other = tiny.write_csv(tmp_path / "other.csv", *tiny.texts(10, seed=5))
    assert "--epochs was 2, and is now 3" in refusal(grod_cli(*command(study, "--epochs", 3)))
    assert "the test data changed" in refusal(grod_cli(*command(study, "--test", other)))
    assert "trained on every class" in refusal(grod_cli(*command(study, ood=False)))
    assert "holds other files" in refusal(grod_cli(*command(tmp_path)))
    with open_folder(study):
        assert "Another comparison is running" in refusal(grod_cli(*command(study)))
    (study / "runs" / "ce-seed0" / "trained.safetensors").write_bytes(b"cut")
    assert "trained.safetensors is damaged" in refusal(grod_cli(*command(study)))
    assert (study / "results.json").read_bytes() == before and not trainings


def test_a_folder_of_an_earlier_layout_is_refused(grod_cli, command, study, trainings):
    record = json.loads((study / "comparison.json").read_text())
    del record["layout"]
    (study / "comparison.json").write_text(json.dumps(record))
    assert "another version of grod" in refusal(grod_cli(*command(study)))
    assert not trainings
