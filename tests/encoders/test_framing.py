"""A model and its export show the backbone the same picture, as the model was trained to."""

import json
import shutil

import numpy as np
import pytest
import transformers
from PIL import Image

import grod
from grod.data import ImageRef
from grod.data.framing import FRAME, GREY_GROUND
from grod.encoders import ImageEncoder
from grod.encoders.source import Source
from grod.graph.feeds import ImageFeeder
from tests import tiny
from tests.data.test_photos import on_clear

PROCESSORS = {
    "plain": transformers.BitImageProcessorPil(
        size={"shortest_edge": 18}, crop_size={"height": 16, "width": 16}
    ),
    "with steps of its own": transformers.ConvNextImageProcessorPil(
        size={"shortest_edge": 16}, crop_pct=0.8
    ),
}


def at_the_edge(colour, width=96):
    image = Image.new("RGB", (width, 32), "grey")
    image.paste(colour, (0, 0, 24, 32))
    return image


@pytest.fixture(params=PROCESSORS)
def cropping(request, backbone, tmp_path):
    folder = shutil.copytree(backbone("vit"), tmp_path / "backbone")
    PROCESSORS[request.param].save_pretrained(folder)
    return folder


def test_a_model_and_its_export_see_edges_and_white_shapes(cropping, tmp_path):
    def pictures(sizes):
        return [
            picture
            for size in sizes
            for picture in (
                at_the_edge("red", 90 + size),
                at_the_edge("blue", 90 + size),
                on_clear("white", "ellipse", (4, 4, 36 + size, 36 + size)),
                on_clear("white", "rectangle", (20, 0, 24 + size // 2, 48)),
            )
        ]

    classes = ["red", "blue", "disc", "bar"]
    model = grod.Classifier(str(cropping), method="frozen", reject_rate=0, verbose=False)
    model.fit(pictures(range(0, 10, 2)), classes * 5).save(tmp_path / "model")
    grod.load(tmp_path / "model").export(tmp_path / "export")
    for each in (model, grod.load(tmp_path / "model"), grod.load(tmp_path / "export")):
        assert list(each.predict(pictures([3, 7]))) == classes * 2


def test_settings_from_before_framing_crop_and_use_white(cropping, tmp_path):
    encoder = ImageEncoder.load(Source(str(cropping)), pooling=None, size=None)
    encoder.save(tmp_path / "old")
    path = tmp_path / "old/preprocessor_config.json"
    settings = json.loads(path.read_text())
    del settings[FRAME], settings[GREY_GROUND]
    path.write_text(json.dumps(settings))
    images = [ImageRef(at_the_edge("red")).ready(), ImageRef(on_clear("white")).ready()]
    rows, _ = ImageEncoder.restore(tmp_path / "old", encoder.settings).prepare(images)
    (feed,), _ = ImageFeeder.load(tmp_path / "old").feeds(images)
    for found in (np.concatenate(rows), feed.arrays["pixels"]):
        assert [np.unique(each).tolist() for each in found] == [[128], [255]]


def test_a_kept_head_sees_what_its_own_processor_shows(cropping):
    config = transformers.AutoConfig.from_pretrained(cropping, num_labels=len(tiny.COLOURS))
    transformers.AutoModelForImageClassification.from_config(config).save_pretrained(cropping)
    encoder = ImageEncoder.load(Source(str(cropping)), pooling="head", size=None)
    (row,), _ = encoder.prepare([ImageRef(at_the_edge("red"))])
    assert row.unique().tolist() == [128]
