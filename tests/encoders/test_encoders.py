import json
import pickle
import shutil

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from grod import InputError
from grod.data import examples_from_lists
from grod.encoders import ENCODERS, Batch, ImageEncoder, TextEncoder
from grod.encoders.batch import Layout, groups_by_length
from grod.encoders.source import Source
from grod.encoders.tuning import tuning
from tests import tiny

POOLING = {
    "bert": "cls",
    "roberta": "cls",
    "mpnet": "cls",
    "distilbert": "cls",
    "gpt2": "last",
    "t5": "cls",
    "vit": "cls",
    "dinov2": "cls",
    "swin": "mean",
}
PACKED = ["bert", "roberta", "mpnet", "vit", "dinov2"]
IMAGES = ["vit", "dinov2", "swin"]


@pytest.fixture
def load(backbone):
    def loaded(kind, pooling=None, size=None):
        modality = "image" if kind in IMAGES else "text"
        encoder = ENCODERS[modality].load(Source(backbone(kind)), pooling=pooling, size=size)
        inputs = tiny.images(2)[0] if kind in IMAGES else [*tiny.texts(2)[0], "fee", "a [PAD] box"]
        return encoder, encoder.prepare(examples_from_lists(inputs).inputs)[0]

    return loaded


def gradients(encoder, features):
    weights = torch.randn(features.shape, generator=torch.Generator().manual_seed(0))
    encoder.zero_grad()
    (features * weights).sum().backward()
    return {name: p.grad for name, p in encoder.named_parameters() if p.grad is not None}


@pytest.mark.parametrize("kind", POOLING)
def test_a_row_has_the_same_features_alone_as_in_a_batch(load, kind):
    encoder, rows = load(kind)
    assert encoder.pooling == POOLING[kind]
    assert (encoder.architecture is not None) == (kind in PACKED)
    alone = torch.cat([encoder(Batch.of([row])) for row in rows])
    torch.testing.assert_close(encoder(Batch.of(rows)), alone, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("pooling", ["cls", "mean", "last"])
@pytest.mark.parametrize("kind", PACKED)
def test_the_packed_path_equals_the_backbones_own(load, kind, pooling):
    encoder, rows = load(kind, pooling)
    batch = Batch.of(rows)
    torch.testing.assert_close(encoder(batch), encoder.plain(batch), atol=1e-5, rtol=1e-4)
    fast, plain = gradients(encoder, encoder(batch)), gradients(encoder, encoder.plain(batch))
    torch.testing.assert_close(fast, plain, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("stop", range(4))
@pytest.mark.parametrize("kind", PACKED)
def test_running_the_lower_blocks_first_changes_nothing(load, kind, stop):
    encoder, rows = load(kind)
    lower = encoder.lower(Batch.of(rows), stop)
    reversed_rows = Batch.of(lower.rows()[::-1], lower.stage)
    expected = encoder.plain(Batch.of(rows[::-1]))
    torch.testing.assert_close(encoder(reversed_rows), expected, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("kind", ["bert", "mpnet", "gpt2", "vit"])
def test_gradient_checkpointing_recomputes_the_same_gradients(load, kind):
    encoder, rows = load(kind)
    found, kept = [], []
    for checkpointing in (False, True):
        saved = []
        with (
            tuning(encoder, 2, None, checkpointing),
            torch.autograd.graph.saved_tensors_hooks(
                lambda t, s=saved: s.append(t) or t, lambda t: t
            ),
        ):
            found.append(gradients(encoder, encoder(Batch.of(rows))))
        kept.append(len(saved))
    torch.testing.assert_close(*found)
    assert kept[1] < kept[0] / 2


@pytest.mark.parametrize("kind", ["bert", "gpt2", "dinov2"])
def test_only_the_top_blocks_and_the_final_norm_train(load, kind):
    encoder, _ = load(kind)
    with tuning(encoder, 1, None, False):
        trained = {p for p in encoder.parameters() if p.requires_grad}
    final_norm = {"gpt2": "ln_f", "dinov2": "layernorm"}.get(kind)
    expected = set(encoder.blocks[-1].parameters())
    if final_norm:
        expected |= set(getattr(encoder.backbone, final_norm).parameters())
    assert trained == expected


@pytest.mark.parametrize("kind", ["bert", "gpt2"])
def test_odin_steps_along_the_sign_of_the_token_embeddings_gradient(load, kind):
    encoder, rows = load(kind)
    direction = torch.linspace(-1, 1, 32)
    moved = encoder.perturbed(Batch.of(rows[:3]), lambda features: features @ direction, 0.01)
    for ids, found in zip(rows[:3], moved, strict=True):
        embeddings = encoder.backbone.get_input_embeddings()(ids[None]).detach().requires_grad_()

        def features(of):
            hidden = encoder.backbone(inputs_embeds=of).last_hidden_state
            return hidden[0, -1 if kind == "gpt2" else 0]

        (gradient,) = torch.autograd.grad(features(embeddings) @ direction, embeddings)
        expected = features(embeddings + 0.01 * gradient.sign())
        torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


def test_odins_step_on_images_is_in_pixels_from_0_to_1(load):
    encoder, rows = load("vit")
    direction = torch.linspace(-1, 1, 32)
    pixels = (torch.cat(rows) / 255).requires_grad_()

    def features(of):
        return encoder.backbone((of - 0.5) / 0.5).last_hidden_state[:, 0]

    (gradient,) = torch.autograd.grad((features(pixels) @ direction).sum(), pixels)
    moved = encoder.perturbed(Batch.of(rows), lambda found: found @ direction, 0.01)
    torch.testing.assert_close(moved, features(pixels + 0.01 * gradient.sign()), atol=1e-3, rtol=0)


def test_images_are_prepared_as_the_backbones_own_processor_does(load, backbone):
    encoder, rows = load("vit")
    processor = transformers.AutoImageProcessor.from_pretrained(backbone("vit"), backend="pil")
    expected = processor(tiny.images(2)[0], return_tensors="pt")["pixel_values"]
    torch.testing.assert_close(encoder.normalise(torch.cat(rows)), expected)


@pytest.mark.parametrize("kind", ["vit", "dinov2"])
def test_another_image_size_survives_saving(load, kind, tmp_path):
    encoder, rows = load(kind, size=24)
    assert rows[0].shape == (1, 3, 24, 24)
    encoder.save(tmp_path)
    again = ImageEncoder.restore(tmp_path, encoder.settings)
    assert (again.height, again.width) == (24, 24)
    assert torch.equal(again(Batch.of(rows)), encoder(Batch.of(rows)))


@pytest.mark.parametrize("size", [(1, 1), (3, 1), (1, 900)])
def test_any_image_shape_can_be_prepared_and_augmented(load, size):
    encoder, _ = load("vit")
    inputs = examples_from_lists([Image.new("RGB", size, "red")]).inputs
    assert encoder.prepare(inputs)[0][0][0, :, 0, 0].tolist() == [255, 0, 0]
    assert all(encoder.augment(inputs, [[n]])[0].shape == (1, 3, 16, 16) for n in range(20))


def test_views_of_an_image_follow_their_seeds(load):
    encoder, _ = load("vit")
    inputs = examples_from_lists(tiny.images(1)[0][:1] * 3).inputs
    first, same, other = encoder.augment(inputs, [[1], [1], [2]])
    assert torch.equal(first, same)
    assert not torch.equal(first, other)


def test_long_text_is_cut_to_the_limit_and_counted(load):
    encoder, _ = load("bert", size=6)
    rows, truncated = encoder.prepare(["fee " * 4, "fee " * 5, "fee " * 500])
    assert ([len(row) for row in rows], truncated) == ([6, 6, 6], [False, True, True])
    assert all(row[-1] == encoder.processor.sep_token_id for row in rows)


@pytest.mark.parametrize(("kind", "limit"), [("bert", 64), ("roberta", 62), ("gpt2", 64)])
def test_the_length_never_exceeds_the_backbones_positions(load, kind, limit):
    encoder, _ = load(kind, size=1000)
    rows, _ = encoder.prepare(["fee " * 500])
    assert len(rows[0]) == limit
    assert encoder(Batch.of(rows)).isfinite().all()


@pytest.mark.parametrize(("kind", "pooling"), [("bert", "mean"), ("vit", "last")])
@pytest.mark.parametrize("recorded_in", ["the backbone", "format 1's manifest"])
def test_a_saved_backbone_keeps_its_pooling(load, kind, pooling, recorded_in, tmp_path):
    encoder, rows = load(kind, pooling)
    folder = tmp_path / "backbone"
    encoder.save(folder)
    if recorded_in != "the backbone":
        (folder / "embedding.json").unlink()
        runtime = {"encoder": {"pooling": pooling, "size": encoder.size}}
        (tmp_path / "grod.json").write_text(json.dumps({"runtime": runtime}))
    again = type(encoder).load(Source(str(folder)), pooling=None, size=None)
    assert torch.equal(again(Batch.of(rows)), encoder(Batch.of(rows)))


def test_a_kept_heads_backbone_is_pooled_like_any_other(backbone, tmp_path):
    TextEncoder.load(Source(backbone("bert", ("a", "b"))), pooling="head", size=None).save(tmp_path)
    assert TextEncoder.load(Source(str(tmp_path)), pooling=None, size=None).pooling == "cls"


def test_an_unknown_pooling_is_refused(load):
    with pytest.raises(InputError, match="pooling must be mean, cls or last"):
        load("bert", "average")


@pytest.mark.parametrize("kind", ["bert", "gpt2", "xlnet"])
def test_a_kept_head_gives_its_own_logits_in_a_batch_and_after_pickling(backbone, kind):
    folder = backbone(kind, ("a", "b", "c"))
    encoder = TextEncoder.load(Source(folder), pooling="head", size=None)
    rows, _ = encoder.prepare(["fee", *tiny.texts(1)[0]])
    classifier = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    expected = torch.cat([classifier(row[None]).logits for row in rows])
    for each in (encoder, pickle.loads(pickle.dumps(encoder))):
        head = each.own_head()
        logits = torch.nn.functional.linear(each(Batch.of(rows)), head.weight, head.bias)
        torch.testing.assert_close(logits, expected, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("kind", ["bert", "vit"])
def test_overwriting_its_file_does_not_change_a_loaded_encoder(load, kind, tmp_path):
    saved, rows = load(kind)
    saved.save(tmp_path)
    encoder = type(saved).restore(tmp_path, saved.settings)
    with open(tmp_path / "model.safetensors", "r+b") as file:
        file.write(bytes((tmp_path / "model.safetensors").stat().st_size))
    assert torch.equal(encoder(Batch.of(rows)), saved(Batch.of(rows)))


def test_a_backbone_of_the_other_modality_is_refused(backbone):
    with pytest.raises(InputError, match="reads no text"):
        TextEncoder.load(Source(backbone("vit")), pooling=None, size=None)
    with pytest.raises(InputError, match="data is images"):
        ImageEncoder.load(Source(backbone("bert")), pooling=None, size=None)


@pytest.mark.parametrize("lost", ["config.json", "model.safetensors", "tokenizer*"])
def test_an_incomplete_backbone_is_refused_by_name(backbone, tmp_path, lost):
    folder = shutil.copytree(
        backbone("bert"), tmp_path / "part", ignore=shutil.ignore_patterns(lost)
    )
    with pytest.raises(InputError, match="part"):
        TextEncoder.load(Source(str(folder)), pooling=None, size=None)


@pytest.mark.parametrize("seed", range(20))
def test_padding_and_grouping_keep_every_row(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, rng.integers(2, 12), rng.integers(1, 9))
    packed = torch.arange(lengths.sum())
    layout = Layout(torch.tensor(lengths), torch.device("cpu"))
    assert torch.equal(layout.unpad(layout.pad(packed)), packed)
    assert torch.equal(layout.pad(packed)[layout.mask], packed)
    groups = list(groups_by_length(lengths.tolist(), 12))
    assert sorted(i for group in groups for i in group) == list(range(len(lengths)))
    assert all(len(group) * lengths[group].max() <= 12 for group in groups)


def test_dropout_spreads_the_packed_features_as_it_does_the_backbones_own(load):
    encoder, rows = load("bert", "mean")
    batch = Batch.of(rows[:2] * 1000)
    torch.manual_seed(0)
    encoder.blocks[-1].train()
    with torch.no_grad():
        fast, plain = (run(batch)[::2].std(dim=0).mean() for run in (encoder, encoder.plain))
    assert plain > 1e-4
    assert fast / plain == pytest.approx(1, abs=0.05)
