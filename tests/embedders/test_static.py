import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from sentence_transformers import SentenceTransformer

import grod
from grod._util.arrays import unit_length
from grod.embedders.static import StaticEmbedder
from tests import tiny

TEXTS = [*tiny.texts(2)[0], "Late PARCEL", "no such words", "late parcel " * 300]


@pytest.mark.parametrize("layout", ["sentence-transformers", "model2vec"])
def test_it_embeds_as_sentence_transformers_does(static_backbone, tmp_path, layout):
    folder = shutil.copytree(static_backbone, tmp_path / "static")
    if layout == "model2vec":
        path, rng = next(folder.rglob("model.safetensors")), np.random.default_rng(0)
        table = load_file(path)["embedding.weight"].copy()
        arrays = {"embeddings": table[:9], "mapping": rng.integers(9, size=len(table))}
        save_file(arrays | {"weights": rng.random(len(table), np.float32)}, path)
    expected = SentenceTransformer(str(folder), device="cpu").encode(TEXTS)
    found = StaticEmbedder.find(str(folder), None).embed(TEXTS)["top"]
    np.testing.assert_allclose(unit_length(found), expected, atol=1e-5)


def test_what_cannot_be_followed_is_refused_by_name(static_backbone, tmp_path):
    def fit(**options):
        grod.Classifier(folder, **options).fit(*tiny.texts(5))

    folder = shutil.copytree(static_backbone, tmp_path / "static")
    with pytest.raises(grod.InputError, match="does not apply to a static backbone"):
        fit(method="grod")
    with pytest.raises(grod.InputError, match="revision is for hub models"):
        fit(revision="v1")
    next(folder.rglob("tokenizer.json")).unlink()
    with pytest.raises(grod.InputError, match=r"it has no tokenizer\.json"):
        fit()
    modules = json.loads((folder / "modules.json").read_text())
    (folder / "modules.json").write_text(json.dumps([modules[0], {"type": "a.LSTM", "path": ""}]))
    with pytest.raises(grod.InputError, match="its module LSTM is unsupported"):
        fit()
