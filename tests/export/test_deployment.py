"""An export where only its own requirements are installed."""

import json
import re
import shutil
import signal
import subprocess
import sys
from functools import partial
from importlib import metadata

import numpy as np
import pyarrow
import pytest
import transformers
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from PIL import Image
from pyarrow import parquet

import grod
from benchmarks.teaching.replay import chat_server
from grod.data import ImageRef, input_key, stream_records
from grod.data.resizing import PLAIN_PROCESSORS, to_pixels
from grod.graph.feeds import ImageFeeder
from tests import tiny
from tests.data.test_photos import heic
from tests.export.graph import decided_by_the_graph
from tests.review.reviews import Tab, contents, running
from tests.serving import fakes


def installed_by(folder, *more):
    """The distributions that installing the export's requirements would bring."""
    lines = (folder / "requirements.txt").read_text().splitlines()
    waiting, found = [*more, *(line for line in lines if not line.startswith("#"))], set()
    while waiting:
        wanted = Requirement(waiting.pop())
        name = canonicalize_name(wanted.name)
        if name not in found and (not wanted.marker or wanted.marker.evaluate({"extra": ""})):
            found.add(name)
            waiting += metadata.requires(name) or []
    return found


@pytest.fixture(scope="module")
def light_python(exports):
    return python_with(exports / "int8")


def python_with(folder, *more):
    """The start of a command that runs code as if nothing else were installed."""
    allowed = installed_by(folder, *more) | {"grod-ood"}
    blocked = [
        module
        for module, owners in metadata.packages_distributions().items()
        if allowed.isdisjoint(map(canonicalize_name, owners))
    ]
    assert {"torch", "transformers", "pyarrow"} <= set(blocked)
    prelude = f"""
import runpy, sys
from importlib.machinery import PathFinder

class Blind(PathFinder):
    @classmethod
    def find_spec(cls, name, *rest):
        return None if name in {blocked!r} else super().find_spec(name, *rest)

sys.meta_path[sys.meta_path.index(PathFinder)] = Blind
"""
    return lambda code: [sys.executable, "-c", prelude + code]


@pytest.fixture
def name():
    return "int8"


@pytest.fixture
def light_grod(exports, name):
    start = python_with(exports / name)("runpy.run_module('grod', run_name='__main__')")
    return lambda *arguments: [*start, *map(str, arguments)]


def run(command, status=0):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


@pytest.mark.parametrize("name", ["int8", "image"])
def test_predict_calibrate_and_serve(exports, light_grod, tmp_path, name):
    folder = shutil.copytree(exports / name, tmp_path / "export")
    inputs, labels = (tiny.images if name == "image" else tiny.texts)(10, seed=7)
    if name == "image":
        data = tiny.write_folders(tmp_path / "data", inputs, labels)
        (given := tmp_path / "phone.heic").write_bytes(heic(inputs[0]))
        first, request = ImageRef(given), {"files": {"inputs": given.read_bytes()}}
    else:
        given = data = tiny.write_csv(tmp_path / "data.csv", inputs, labels)
        first, request = inputs[0], {"json": {"inputs": inputs[:1]}}

    run(light_grod("calibrate", folder, data, "--max-error", 0.4, "--confidence", 0.9))
    run(light_grod("calibrate", folder, "--reject-rate", 0.3))
    export = grod.load(folder)
    (expected,) = export.decide([first])
    assert export.promised_rate_ == 0.3
    assert decided_by_the_graph(folder, [first]) == [(expected.unknown, expected.p_value)]

    out = run(light_grod("predict", folder, given, "--format", "jsonl", "--explain")).stdout
    assert json.loads(out.splitlines()[0])["p_value"] == expected.p_value

    command = light_grod("serve", folder, "--port", 0, "--log", tmp_path / "log.jsonl")
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            line = server.stderr.readline()
            url = re.search(r"http://127\.0\.0\.1:\d+", line)
            assert url, line
            with fakes.client_of(url[0]) as client:
                (answer,) = client.post("/predict", **request).json()["predictions"]
                assert answer["p_value"] == expected.p_value
                assert client.get("/metrics").status_code == 200
            server.send_signal(signal.SIGTERM)
            assert server.wait(60) == 0
        finally:
            server.kill()
    (logged,) = stream_records(tmp_path / "log.jsonl", export._fitted().modality)
    assert input_key(logged.input) == input_key(first)


def test_serve_learns_from_a_teacher_with_only_its_client_added(exports, tmp_path):
    folder = shutil.copytree(exports / "int8", tmp_path / "export")
    truth = dict(zip(*tiny.texts(20, seed=7), strict=True))
    command = python_with(folder, "openai")("runpy.run_module('grod', run_name='__main__')")
    with chat_server(lambda text: truth.get(text, "(unknown)")) as chat:
        command += ["serve", str(folder), "--port", "0", "--learn"]
        command += ["--teacher", chat.url, "--teacher-model", "big"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                url = next(filter(None, (re.search(r"http://\S+", x) for x in server.stderr)))
                with fakes.client_of(url[0]) as client:
                    fakes.post(client, *truth)
                    reloads = partial(fakes.metric, client, "grod_reloads_total", outcome="loaded")
                    fakes.wait_until(reloads)
                server.send_signal(signal.SIGTERM)
                assert server.wait(60) == 0
            finally:
                server.kill()
    assert grod.load(folder)._model.detector.bank.origins.count("check") >= 25
    inputs = list(truth)[:1]
    expected = [(each.unknown, each.p_value) for each in grod.load(folder).decide(inputs)]
    assert decided_by_the_graph(folder, inputs) == expected


@pytest.mark.parametrize("name", ["int8", "image"])
def test_review_applies_and_goes_back(exports, light_grod, tmp_path, name):
    folder = shutil.copytree(exports / name, tmp_path / "export")
    if name == "image":
        data = tiny.write_folders(tmp_path / "data", tiny.odd_images(), ["all"] * 20) / "all"
        for path in data.glob("*.png"):
            path.with_suffix(".heic").write_bytes(heic(Image.open(path)))
            path.unlink()
    else:
        data = tiny.write_csv(tmp_path / "data.csv", tiny.off_topic())
    before = contents(folder)
    with running(
        light_grod("review", folder, data, "-o", tmp_path / "l.csv", "--port", 0)
    ) as client:
        (tab := Tab(client)).act("label", label="odd")
        tab.act("apply")
        assert "odd" in grod.load(folder).classes_
        tab.act("back")
    assert contents(folder) == before
    assert "'odd'" in run(light_grod("update", folder, tmp_path / "l.csv")).stdout


def test_what_needs_more_says_what_to_install(
    exports, text_model, fresh_csv, light_grod, light_python, tmp_path
):
    folder = shutil.copytree(exports / "int8", tmp_path / "export")
    table = tmp_path / "data.parquet"
    parquet.write_table(pyarrow.table({"text": ["card"]}), table)
    whole = "pip install . in the checkout"
    for arguments, advice in [
        (["train", fresh_csv, "-o", tmp_path / "model"], whole),
        (["predict", text_model, "--text", "card"], whole),
        (["predict", folder, table], "pip install pyarrow"),
    ]:
        error = run(light_grod(*arguments), status=2).stderr
        assert advice in error and "Traceback" not in error
    assert "Accuracy" in run(light_grod("evaluate", folder, fresh_csv)).stdout
    run(light_python(f"import grod; grod.load({str(folder)!r}).predict(['card'])"))


def test_the_deployment_files_may_be_edited_and_are_then_kept(exports, grod_cli, tmp_path):
    folder = shutil.copytree(exports / "text", tmp_path / "export")
    original = (folder / "requirements.txt").read_text()
    (folder / "requirements.txt").write_text(f"{original}pyarrow\n")
    assert grod_cli("calibrate", folder, "--reject-rate", 0.2).status == 0
    assert [path.name for path in folder.glob("*.previous*")] == ["requirements.previous.txt"]
    assert (folder / "requirements.previous.txt").read_text().endswith("pyarrow\n")
    assert (folder / "requirements.txt").read_text() == original
    recipe = (folder / "Dockerfile").read_text()
    assert "--no-deps" in recipe and re.search(r"^USER [1-9]\d*\b", recipe, re.MULTILINE)


SQUARE, CROP = {"height": 30, "width": 22}, {"do_center_crop": True}
SETTINGS = [
    {},
    {"size": SQUARE, "do_center_crop": False, "resample": 0},
    {"size": {"shortest_edge": 37}, "crop_size": SQUARE, **CROP},
    {"size": {"shortest_edge": 19}, "crop_size": SQUARE, **CROP},  # The crop is the larger.
]


def assert_same_pixels(feeder, processor):
    rng = np.random.default_rng(0)
    for sides in [(32, 32), (91, 50), (3, 7), (201, 333), (2, 500)]:
        image = Image.fromarray(rng.integers(256, size=(*sides, 3), dtype=np.uint8))
        (feed,), _ = feeder.feeds([ImageRef(image)])
        np.testing.assert_array_equal(feed.arrays["pixels"][0], to_pixels(processor, image))


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("name", PLAIN_PROCESSORS)
def test_images_are_resized_as_transformers_does(name, settings):
    processor = getattr(transformers, f"{name}ImageProcessorPil")(**settings)
    feeder = ImageFeeder(processor.to_json_string())
    assert feeder.packages == ("pillow-heif",)
    assert_same_pixels(feeder, processor)


def test_a_processor_with_steps_of_its_own_adds_transformers(image_model, tmp_path):
    classifier = grod.load(image_model)
    encoder = classifier._fitted().embedder.encoder
    size = {"shortest_edge": encoder.height}
    encoder.processor = transformers.ConvNextImageProcessorPil(size=size, crop_pct=0.5)
    classifier.export(tmp_path / "export")
    assert "transformers" in installed_by(tmp_path / "export")
    assert_same_pixels(ImageFeeder.load(tmp_path / "export"), encoder.processor)
