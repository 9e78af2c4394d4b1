"""A long text gives the tokens that it would if it were tokenised whole, at the cost of a part."""

import random

import pytest
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers

from grod.encoders import TextEncoder
from grod.encoders.recipe import Recipe
from grod.graph.feeds import TextFeeder
from tests import tiny

LIMIT = 12
WORDS = " ".join(tiny.TOPICS.values()).split()


def trained_tokenizer(kind, side):
    options = {"vocab_size": 120, "special_tokens": ["[UNK]", "[CLS]"], "show_progress": False}
    model, splitter, trainer = {
        "wordpiece": (models.WordPiece(), pre_tokenizers.BertPreTokenizer(), "WordPieceTrainer"),
        "bpe": (models.BPE(), pre_tokenizers.ByteLevel(), "BpeTrainer"),
        "unigram": (models.Unigram(), pre_tokenizers.Metaspace(), "UnigramTrainer"),
    }[kind]
    if kind == "unigram":
        options["unk_token"] = "[UNK]"
    tokenizer = Tokenizer(model)
    tokenizer.pre_tokenizer = splitter
    tokenizer.train_from_iterator(tiny.texts()[0], getattr(trainers, trainer)(**options))
    tokenizer.post_processor = processors.TemplateProcessing(
        single="[CLS] $A", special_tokens=[("[CLS]", 1)]
    )
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, truncation_side=side)


def preparers(tokenizer, backbone):
    """Functions from texts to their ids and whether each was cut: PyTorch's, and the export's."""
    model = transformers.AutoModel.from_pretrained(backbone("bert"))
    encoder = TextEncoder(model, tokenizer, Recipe("mean", LIMIT))
    exported = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    exported.enable_truncation(LIMIT, direction=tokenizer.truncation_side)
    exported.enable_padding()
    feeder = TextFeeder(exported.to_str())

    def prepare(texts):
        rows, truncated = encoder.prepare(texts)
        return [row.tolist() for row in rows], truncated

    def feed(texts):
        feeds, truncated = feeder.feeds(texts)
        pairs = (zip(each.rows, each.arrays["input_ids"].tolist(), strict=True) for each in feeds)
        return [ids for _, ids in sorted(pair for some in pairs for pair in some)], truncated

    return prepare, feed


def awkward_text(rng):
    """Words among long gaps and long words, so that a cut can fall anywhere."""
    parts = [
        lambda: " ".join(rng.choices(WORDS, k=rng.choice([1, 3, 300]))),
        lambda: " " * rng.choice([1, 790, 820, 3300]),
        lambda: "".join(rng.choices(WORDS, k=rng.choice([15, 25, 400]))),
        lambda: "語" * rng.choice([1, 900]),
    ]
    return " ".join(rng.choice(parts)() for _ in range(rng.randint(1, 5)))


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("kind", ["wordpiece", "bpe", "unigram"])
def test_the_tokens_are_those_of_the_whole_text(backbone, kind, side):
    tokenizer, rng = trained_tokenizer(kind, side), random.Random(0)
    texts = [awkward_text(rng) for _ in range(150)]
    expected = tokenizer(texts, truncation=True, max_length=LIMIT)["input_ids"]
    too_long = [len(ids) > LIMIT for ids in tokenizer(texts)["input_ids"]]
    for prepare in preparers(tokenizer, backbone):
        assert prepare(texts) == (expected, too_long)


@pytest.mark.parametrize("side", ["right", "left"])
def test_the_part_that_is_not_read_never_reaches_the_tokenizer(backbone, side):
    words = "late parcel " * 1000
    # A tokenizer cannot take a lone surrogate.
    text = words + "\ud800" if side == "right" else "\ud800" + words
    for prepare in preparers(trained_tokenizer("wordpiece", side), backbone):
        assert prepare([text]) == prepare([words])
