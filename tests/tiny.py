"""Tiny random backbones, and data that they can learn in a few steps."""

import csv
import json
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

TOPICS = {
    "billing": "invoice charge refund payment card price receipt fee",
    "delivery": "parcel courier late tracking address shipped box door",
    "login": "password account locked reset email code username browser",
}
FILLER = "my the is please help with about a"
OFF_TOPIC = "zebra violin comet glacier poem cactus opera volcano"
COLOURS = {"blue": (30, 60, 220), "green": (40, 200, 60), "red": (220, 40, 30)}
SIZES = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 4}
IMAGE_PROCESSORS = dict.fromkeys(["vit", "dinov2", "swin", "beit", "convnext", "clip"], "ViT") | {
    "dinov3_vit": "DINOv3ViT",
    "efficientnet": "EfficientNet",
    "siglip": "Siglip",
    "siglip2": "Siglip2",
}
# Options under which a random backbone learns the data below.
QUICK = {"epochs": 2, "batch_size": 16, "lr": 2e-3, "verbose": False}


def texts(per_class=40, seed=0):
    rng = np.random.default_rng(seed)
    rows = [
        (
            " ".join(
                rng.permutation(
                    [*rng.choice(words.split(), rng.integers(3, 8)), *rng.choice(FILLER.split(), 2)]
                )
            ),
            label,
        )
        for _ in range(per_class)
        for label, words in TOPICS.items()
    ]
    return [text for text, _ in rows], [label for _, label in rows]


def off_topic(count=30, seed=0):
    rng = np.random.default_rng(seed)
    return [" ".join(rng.choice(OFF_TOPIC.split(), rng.integers(4, 9))) for _ in range(count)]


def images(per_class=30, seed=0, colours=COLOURS):
    rng = np.random.default_rng(seed)
    rows = [
        (rng.normal(colour, 25, (*rng.integers(20, 40, 2), 3)).clip(0, 255).astype("uint8"), label)
        for _ in range(per_class)
        for label, colour in colours.items()
    ]
    return [Image.fromarray(pixels) for pixels, _ in rows], [label for _, label in rows]


def odd_images(count=20, seed=0):
    return images(count, seed, {"odd": (230, 230, 230)})[0]


def write_csv(path, inputs, labels=None):
    with open(path, "w", newline="", encoding="utf-8") as file:
        columns = {"text": inputs} if labels is None else {"text": inputs, "label": labels}
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return path


def write_folders(root, pictures, labels):
    for i, (picture, label) in enumerate(zip(pictures, labels, strict=True)):
        (root / label).mkdir(parents=True, exist_ok=True)
        picture.save(root / label / f"{i}.png")
    return root


def _tokenizer(special):
    words = " ".join([*TOPICS.values(), FILLER, OFF_TOPIC]).split()
    vocabulary = {w: i for i, w in enumerate(["[CLS]", "[PAD]", "[SEP]", "[UNK]", *words])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokens = {"unk_token": "[UNK]"}
    if special:
        tokenizer.post_processor = processors.TemplateProcessing(
            single="[CLS] $A [SEP]", special_tokens=[("[CLS]", 0), ("[SEP]", 2)]
        )
        tokens |= {"cls_token": "[CLS]", "sep_token": "[SEP]", "pad_token": "[PAD]"}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **tokens)


def _config(kind, **extra):
    text = {"vocab_size": 64, "max_position_embeddings": 64, "initializer_range": 0.1}
    bert = {**text, **SIZES, "intermediate_size": 64, "pad_token_id": 1}
    image = {**SIZES, "image_size": 16, "patch_size": 4}
    towers = {"text_config": bert, "vision_config": {**image, "intermediate_size": 64}}
    settings = {
        "bert": bert,
        "roberta": bert,
        "mpnet": bert,
        "distilbert": {**text, **SIZES, "hidden_dim": 64, "pad_token_id": 1},
        "gpt2": {**text, **SIZES, "bos_token_id": 2, "eos_token_id": 2},
        "t5": {**SIZES, "vocab_size": 64, "d_ff": 64, "d_kv": 8, "pad_token_id": 1},
        "xlnet": {"vocab_size": 64, "d_model": 32, "n_layer": 2, "n_head": 4, "d_inner": 64}
        | {"pad_token_id": 1, "initializer_range": 0.1},
        "vit": {**image, "intermediate_size": 64},
        "dinov2": image,
        "swin": {"image_size": 16, "patch_size": 2, "embed_dim": 16, "window_size": 2}
        | {"depths": [1, 1], "num_heads": [2, 2]},
        "beit": {**image, "intermediate_size": 64},
        "dinov3_vit": {**image, "intermediate_size": 64, "num_register_tokens": 2},
        "convnext": {"num_stages": 2, "hidden_sizes": [8, 16], "depths": [1, 1]},
        "efficientnet": {"width_coefficient": 0.05, "depth_coefficient": 0.1, "hidden_dim": 64}
        | {"initializer_range": 0.5},
        **dict.fromkeys(["clip", "siglip", "siglip2"], towers),
    }
    return transformers.AutoConfig.for_model(kind, **settings[kind], **extra)


def _save_image_processor(kind, folder):
    side = 32 if kind == "efficientnet" else 16
    settings = {"image_processor_type": f"{IMAGE_PROCESSORS[kind]}ImageProcessor"}
    settings["size"] = {"height": side, "width": side}
    if kind == "dinov3_vit":
        settings |= {"image_mean": [0.4] * 3, "image_std": [0.2] * 3, "resample": 2}
    Path(folder, "preprocessor_config.json").write_text(json.dumps(settings))


def save_backbone(kind, folder, classes=None):
    """A random model of this architecture; with `classes`, one that has a classification head."""
    is_image = kind in IMAGE_PROCESSORS
    loader, extra = transformers.AutoModel, {}
    if classes:
        task = "Image" if is_image else "Sequence"
        loader = getattr(transformers, f"AutoModelFor{task}Classification")
        extra = {"id2label": dict(enumerate(classes))}
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        loader.from_config(_config(kind, **extra)).save_pretrained(folder)
    if is_image:
        _save_image_processor(kind, folder)
    else:
        _tokenizer(special=kind != "gpt2").save_pretrained(folder)
    return folder
