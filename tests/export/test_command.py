"""`grod export`, and the other commands on what it writes."""

import copy
import json
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import grod
from grod.export import tracing
from grod.serving.reloading import ModelFolder
from grod.storage.manifest import read_manifest, write_manifest
from grod.storage.saved import open_model
from tests import tiny
from tests.export.graph import decided_by_the_graph
from tests.serving import fakes

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "run_onnx.py"
TEXTS = [*tiny.texts(5, seed=7)[0], *tiny.off_topic(6), "late parcel " * 300]


@pytest.fixture(scope="module")
def trained_on_a_file(tmp_path_factory, backbone):
    root = tmp_path_factory.mktemp("from_file")
    data = tiny.write_csv(root / "train.csv", *tiny.texts(70))
    grod.Classifier(backbone("bert"), **tiny.QUICK).fit(data).save(root / "model")
    return root / "model", data


def assert_refused(result, *words):
    assert result.status == 2
    assert all(str(word) in result.err for word in words), result.err


@pytest.mark.parametrize("modality", ["text", "image"])
def test_an_export_decides_and_explains_as_its_model_does(exports, modality, request):
    inputs = [*TEXTS, ""] if modality == "text" else [*tiny.images(3, 7)[0], *tiny.odd_images(3)]
    model = grod.load(request.getfixturevalue(f"{modality}_model"))
    expected = model.decide(inputs, explain=True)
    found = copy.deepcopy(grod.load(exports / modality)).decide(inputs, explain=True)
    assert {each.unknown for each in expected} == {True, False}
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours.label, ours.p_value, ours.error) == (
            theirs.label,
            theirs.p_value,
            theirs.error,
        )
        if not ours.error:
            assert ours.ood_score == pytest.approx(theirs.ood_score, rel=1e-3, abs=1e-4)
            assert ours.nearest[0]["label"] == theirs.nearest[0]["label"]
    onnx.checker.check_model(exports / modality / "model.onnx")


def test_evaluate_and_the_truncation_notice(exports, text_model, fresh_csv, grod_cli):
    ours, theirs = (
        grod_cli("evaluate", each, fresh_csv, "--json") for each in (exports / "text", text_model)
    )
    assert ours.status == 0 and json.loads(ours.out) == json.loads(theirs.out)
    result = grod_cli("predict", exports / "int8", "--text", TEXTS[0], "--text", TEXTS[-1])
    assert "1 of 2 texts are longer" in result.err


def test_serving_an_export(exports):
    export = open_model(exports / "int8")
    with fakes.serving_folder(
        ModelFolder(exports / "int8", partial(open_model, to_serve=True))
    ) as client:
        assert fakes.labels(fakes.post(client, *TEXTS)) == [p.label for p in export.decide(TEXTS)]


@pytest.mark.parametrize("how", ["command", "python"])
def test_recalibrating_rewrites_the_graph(exports, tmp_path, fresh_csv, grod_cli, how):
    folder = shutil.copytree(exports / "text", tmp_path / "export")
    before = decided_by_the_graph(folder, TEXTS)
    if how == "command":
        assert grod_cli("calibrate", folder, fresh_csv, "--reject-rate", 0.7).status == 0
    else:
        grod.load(folder).calibrate(reject_rate=0.7).save(folder, overwrite=True)
    after = decided_by_the_graph(folder, TEXTS)
    assert after != before
    assert after == [(each.unknown, each.p_value) for each in grod.load(folder).decide(TEXTS)]


def test_int8_is_calibrated_on_its_own_scores(exports, text_model):
    export, model = open_model(exports / "int8"), open_model(text_model)
    known = tiny.texts(seed=1)[0]
    kept, own, original = (
        export.calibration.scores,
        *(np.sort(each.run(known).ood_scores) for each in (export, model)),
    )
    # Calibration scores are all raised by one small margin.
    assert np.ptp(kept - own) < 1e-6 < 1e-5 < np.ptp(kept - original)
    assert decided_by_the_graph(exports / "int8", TEXTS) == [
        (each.unknown, each.p_value) for each in export.decide(TEXTS)
    ]


def test_int8_finds_the_calibration_rows_again(trained_on_a_file, tmp_path, grod_cli):
    model, _ = trained_on_a_file
    result = grod_cli("export", model, "-o", tmp_path / "out", "--int8")
    assert result.status == 0
    assert "on 42 rows" in result.out and "Accuracy" in result.out
    rows = [open_model(each).detector.calibration_rows()[0] for each in (model, tmp_path / "out")]
    assert sorted(rows[0]) == sorted(rows[1])


def test_int8_asks_for_data_when_the_rows_are_lost(
    trained_on_a_file, text_model, tmp_path, grod_cli
):
    def export(model):
        return grod_cli("export", model, "-o", tmp_path / "out", "--int8")

    model, data = trained_on_a_file
    assert_refused(export(text_model), "did not come from a file", "--data")
    original = data.read_bytes()
    try:
        tiny.write_csv(data, *tiny.texts(35))
        assert_refused(export(model), f"rows are not in {data}", "--data")
        data.unlink()
        assert_refused(export(model), data, "is not there", "--data")
    finally:
        data.write_bytes(original)
    assert not list(tmp_path.iterdir())


def test_int8_without_labels_reports_agreement_and_skips_training_rows(
    text_model, tmp_path, grod_cli
):
    data = tiny.write_csv(tmp_path / "known.csv", tiny.texts(10, seed=2)[0] + tiny.texts(5)[0])
    result = grod_cli("export", text_model, "-o", tmp_path / "out", "--int8", "--data", data)
    assert result.status == 0 and "the model was trained on them" in result.err
    assert "Same best guess" in result.out and "Accuracy" not in result.out


def test_int8_reports_the_accuracy_on_class_folders(image_model, tmp_path, grod_cli):
    pictures, labels = tiny.images(8, seed=3)
    labels[:2] = labels[1::-1]
    data = tiny.write_folders(tmp_path / "known", pictures, labels)
    result = grod_cli("export", image_model, "-o", tmp_path / "out", "--int8", "--data", data)
    before, after = (
        grod.load(each).score(pictures, labels) for each in (image_model, tmp_path / "out")
    )
    assert f"{before:.2%} before, {after:.2%} after" in result.out


def test_int8_finds_labels_under_a_new_column_name(text_model, fresh_csv, tmp_path, grod_cli):
    result = grod_cli("export", text_model, "-o", tmp_path / "out", "--int8", "--data", fresh_csv)
    assert f"{grod.load(text_model).score(*tiny.texts(seed=1)):.2%} before" in result.out


@pytest.mark.parametrize("score", ["odin", "godin"])
def test_gradient_scores_are_refused_by_name(backbone, tmp_path, grod_cli, score):
    options = {**tiny.QUICK, "epochs": 1, "method": "godin", "score": score}
    grod.Classifier(backbone("bert"), **options).fit(*tiny.texts(5)).save(tmp_path / "model")
    result = grod_cli("export", tmp_path / "model", "-o", tmp_path / "out", "--int8")
    assert_refused(result, f"'{score}' cannot be exported")
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_bad_usage_is_refused(exports, text_model, fresh_csv, tmp_path, grod_cli):
    out = tmp_path / "out"
    assert_refused(grod_cli("export", exports / "text", "-o", out), "an export already")
    assert_refused(grod_cli("export", text_model, "-o", out, "--data", fresh_csv), "--int8")
    assert_refused(grod_cli("export", text_model, "-o", out, "--text-column", "a"), "--data")
    assert_refused(grod_cli("export", text_model, "-o", exports / "text"), "--overwrite")
    assert_refused(grod_cli("export", text_model, "-o", text_model, "--overwrite"), "grod model")
    assert_refused(grod_cli("predict", exports / "text", "--text", "a", "--device", "cuda"), "CPU")
    assert not list(tmp_path.iterdir())


def test_a_graph_that_ignores_padding_fails_parity(text_model, tmp_path, grod_cli, monkeypatch):
    monkeypatch.setattr(tracing, "encoder_graph", partial(tracing.encoder_graph, padded=False))
    result = grod_cli("export", text_model, "-o", tmp_path / "out")
    assert result.status == 1 and "parity check failed" in result.err
    assert not list(tmp_path.iterdir())


def test_external_data_is_never_read(exports, tmp_path, grod_cli, monkeypatch):
    folder = shutil.copytree(exports / "text", tmp_path / "export")
    content, model = read_manifest(folder), onnx.load(folder / "model.onnx")
    tensor = model.graph.initializer[0]
    (tmp_path / "outside.bin").write_bytes(numpy_helper.to_array(tensor).tobytes())
    onnx.external_data_helper.set_external_data(tensor, "outside.bin")
    tensor.ClearField("raw_data")
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    del content["format_version"]
    write_manifest(folder, content.pop("kind"), content)
    monkeypatch.chdir(tmp_path)
    assert_refused(grod_cli("predict", folder, "--text", "card"), "data in other files")


def run_without(modules, code, *arguments):
    """Run Python where these packages look as if they were not installed."""
    prelude = f"import runpy, sys\nsys.modules.update(dict.fromkeys({modules!r}))\n"
    command = [sys.executable, "-c", prelude + code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [json.loads(line)["label"] for line in done.stdout.splitlines()]


def test_the_example_needs_only_onnx_runtime_and_the_tokenizer(exports):
    blocked = ["torch", "transformers", "onnx", "grod"]
    code = f"runpy.run_path({str(EXAMPLE)!r})"
    labels = run_without(blocked, code, exports / "int8", *TEXTS)
    assert labels == grod.load(exports / "int8").predict(TEXTS)


def test_a_served_export_holds_no_rows_and_outlives_its_files(exports, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    folder = shutil.copytree(exports / "int8", tmp_path / "export")
    served, expected = open_model(folder, to_serve=True), open_model(folder).decide(TEXTS)
    shutil.rmtree(folder)
    assert served.decide(TEXTS) == expected
    assert len(served.detector.bank) == 0
