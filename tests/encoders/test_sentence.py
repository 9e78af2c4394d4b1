"""Text backbones embed as sentence-transformers and Transformers do."""

import json
import shutil
from copy import deepcopy

import pytest
import torch
import transformers
from sentence_transformers.sentence_transformer import modules
from torch.nn import functional as F

from grod import InputError
from grod.encoders import Batch, TextEncoder
from grod.encoders.source import Source
from tests import tiny
from tests.encoders.embedders import PROMPT, TEXTS, reference, save_embedder, save_full_embedder

POOLINGS = ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]


@pytest.fixture
def embedder(backbone, tmp_path):
    return save_full_embedder(backbone("bert"), tmp_path / "embedder")


def load(folder, pooling=None, size=None):
    return TextEncoder.load(Source(str(folder)), pooling=pooling, size=size)


def features(encoder, texts=TEXTS):
    return encoder(Batch.of(encoder.prepare(texts)[0])).detach()


def assert_close(found, expected):
    torch.testing.assert_close(found, expected, atol=2e-5, rtol=1e-4)


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("include_prompt", [True, False])
@pytest.mark.parametrize("pooling", [*POOLINGS, ("mean", "cls")])
def test_each_pooling_with_a_prompt(backbone, tmp_path, pooling, include_prompt):
    save_embedder(backbone("bert"), tmp_path, pooling, include_prompt=include_prompt, **PROMPT)
    assert_close(features(load(tmp_path)), reference(tmp_path))


@pytest.mark.parametrize("pooling", ["cls", "mean"])
@pytest.mark.parametrize("kind", ["roberta", "distilbert", "t5"])
def test_a_dense_layer_on_each_path(backbone, tmp_path, kind, pooling, caplog):
    save_embedder(backbone(kind), tmp_path, pooling, modules.Dense(32, 16), truncate_dim=8)
    assert_close(features(load(tmp_path)), reference(tmp_path))
    assert "lacks" not in caplog.text  # T5 is saved without its decoder.


def test_the_files_of_older_releases(backbone, tmp_path):
    save_embedder(backbone("bert"), tmp_path, "mean", modules.Normalize())
    switches = {"pooling_mode_mean_tokens": True, "pooling_mode_cls_token": True}
    pooling = {"word_embedding_dimension": 32, "pooling_mode_max_tokens": False, **switches}
    (tmp_path / "1_Pooling/config.json").write_text(json.dumps(pooling))
    reader = {"max_seq_length": 9, "do_lower_case": True}
    (tmp_path / "sentence_bert_config.json").write_text(json.dumps(reader))
    edit(tmp_path / "tokenizer.json", normalizer=None)
    encoder = load(tmp_path)
    assert_close(F.normalize(features(encoder)), reference(tmp_path))
    assert (encoder.size, load(tmp_path, size=30).size) == (9, 30)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("roberta", {"max_seq_length": 9}),
        ("xlm-roberta", {"max_seq_length": 9}),
        ("bert", {"max_seq_length": 12, "processing_kwargs": {"text": {"max_length": 9}}}),
        ("bert", {"processing_kwargs": {"text": {"max_length": 12}, "common": {"max_length": 9}}}),
        ("bert", {"max_seq_length": 12, "tokenizer_args": {"model_max_length": 9}}),
        ("bert", {"max_seq_length": 12, "processor_kwargs": {"model_max_length": 9}}),
    ],
)
def test_the_length_limit_is_followed_wherever_it_is_written(backbone, tmp_path, name, settings):
    save_embedder(backbone("bert"), tmp_path)
    (tmp_path / "sentence_bert_config.json").unlink()
    (tmp_path / f"sentence_{name}_config.json").write_text(json.dumps(settings))
    encoder = load(tmp_path)
    assert encoder.size == 9
    assert_close(features(encoder), reference(tmp_path))


def test_the_embedding_survives_saving_as_a_model_and_as_a_backbone(embedder, tmp_path):
    encoder, saved = load(embedder), tmp_path / "saved"
    encoder.save(saved)
    restored = TextEncoder.restore(saved, json.loads(json.dumps(encoder.settings)))
    expected = reference(embedder)
    for each in (encoder, restored, load(saved)):
        assert_close(features(each), expected)


def test_a_copy_of_the_top_blocks_gives_the_whole_embedding(embedder):
    encoder = load(embedder)
    below = encoder.lower(Batch.of(encoder.prepare(TEXTS)[0]), 2)
    assert_close(encoder.upper(below, deepcopy(encoder.blocks[2:]), None), reference(embedder))


def test_a_chosen_pooling_and_format_1_use_the_transformer_alone(embedder, backbone):
    expected = features(load(backbone("bert"), "last", 40))
    assert torch.equal(features(load(embedder, "last", 40)), expected)
    restored = TextEncoder.restore(embedder, {"pooling": "last", "size": 40})
    assert torch.equal(features(restored), expected)


def test_a_pooling_file_alone_is_followed(backbone, tmp_path):
    folder = shutil.copytree(backbone("bert"), tmp_path / "sentence")
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(json.dumps({"pooling_mode_mean_tokens": True}))
    assert load(folder).pooling == "mean"


def _rename_a_module(folder):
    path = folder / "modules.json"
    path.write_text(path.read_text().replace(".LayerNorm", ".Router"))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: shutil.rmtree(f / "1_Pooling"), "1_Pooling/config.json is missing. Set pooling"),
        (lambda f: (f / "2_Dense/model.safetensors").unlink(), "2_Dense has no model.safetensors"),
        (lambda f: (f / "2_Dense/model.safetensors").write_text("x"), "Cannot read"),
        (lambda f: (f / "modules.json").write_text("[{"), "Cannot read modules.json"),
        (lambda f: edit(f / "1_Pooling/config.json", pooling_mode="sum"), "no pooling 'sum'"),
        (lambda f: edit(f / "2_Dense/config.json", activation_function="a.Own"), "activation Own"),
        (lambda f: edit(f / "2_Dense/config.json", use_residual=True), "not a plain layer"),
        (_rename_a_module, "Router is unsupported"),
    ],
)
def test_what_cannot_be_followed_is_refused(embedder, damage, message):
    damage(embedder)
    with pytest.raises(InputError, match=message):
        load(embedder)
    assert load(embedder, "mean").pooling == "mean"


def test_siglips_text_tower_gives_its_pooled_output(backbone, tmp_path):
    sizes = tiny.SIZES | {"intermediate_size": 64}
    text = sizes | {"vocab_size": 64, "max_position_embeddings": 16}
    config = transformers.SiglipConfig(text_config=text, vision_config=sizes | {"image_size": 16})
    model = transformers.SiglipModel(config).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(backbone("bert"))
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path)
    ids = tokenizer(TEXTS, padding="max_length", truncation=True, max_length=16)["input_ids"]
    assert_close(features(load(tmp_path)), model.text_model(torch.tensor(ids)).pooler_output)


@pytest.mark.real_model
def test_the_default_encoder_is_sentence_transformers_but_for_its_length():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    texts = ["Where is my parcel?", "The invoice is wrong. " * 900]
    encoder = load(name)
    found = features(encoder, texts)
    assert_close(F.normalize(found), reference(name, texts))
    assert torch.equal(found, features(load(name, "mean", 256), texts))
