"""Pretrained backbones on real data. Each downloads by name the first time."""

import csv
from pathlib import Path

import numpy as np
import pytest
import torch

import grod
from grod.data import read_examples
from grod.encoders import Batch
from grod.methods import METHODS
from grod.storage.saved import open_model

pytestmark = pytest.mark.real_model

DESK = Path(__file__).resolve().parents[2] / "examples/support_desk"
OFF_TOPIC = ["Who painted the Sistine Chapel?", "Recipe for lentil soup", "How far away is Mars?"]


def first_of_each(inputs, labels, start, stop):
    kept = [i for name in set(labels) for i in np.flatnonzero(np.array(labels) == name)[start:stop]]
    return [inputs[i] for i in sorted(kept)], [labels[i] for i in sorted(kept)]


@pytest.fixture(scope="module")
def desk():
    with open(DESK / "train.csv", newline="", encoding="utf-8") as file:
        texts, labels = zip(*list(csv.reader(file))[1:], strict=True)
    return lambda start, stop: first_of_each(texts, labels, start, stop)


def check_batch_independence_and_fast_path(model, inputs, folder):
    together = [each.ood_score for each in model.decide(inputs)]
    alone = [model.decide([each])[0].ood_score for each in inputs]
    assert alone == pytest.approx(together, rel=1e-3, abs=1e-4)
    model.save(folder / "model")
    encoder = open_model(folder / "model").embedder.encoder
    batch = Batch.of(encoder.prepare(inputs)[0]).to(encoder.device)
    torch.testing.assert_close(encoder(batch), encoder.plain(batch), atol=1e-3, rtol=1e-3)
    return encoder


@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns_the_support_desk(desk, method):
    model = grod.Classifier(method=method, score="knn", epochs=1, train_layers=1, verbose=False)
    model.fit(
        *desk(0, 20), outliers=["Tell me a joke", "Will it rain?"] if method == "oe" else None
    )
    found = model.evaluate(*desk(62, 70), ood={"far": OFF_TOPIC})
    assert found["accuracy"] > 0.7
    assert found["ood"]["far"]["auroc"] > 0.8


@pytest.mark.parametrize(
    ("name", "pooling", "least_accuracy"),
    [
        ("google-bert/bert-base-uncased", "cls", 0.35),
        ("FacebookAI/roberta-base", "cls", 0.35),
        ("openai-community/gpt2", "last", 0.25),
    ],
)
def test_text_backbones_learn_eight_classes_from_a_few_rows(
    desk, name, pooling, least_accuracy, tmp_path
):
    model = grod.Classifier(name, epochs=1, train_layers=1, reject_rate=0, verbose=False)
    model.fit(*desk(0, 10))
    texts, labels = desk(65, 70)
    assert model.score(texts, labels) > least_accuracy
    assert check_batch_independence_and_fast_path(model, texts[:4], tmp_path).pooling == pooling


@pytest.mark.parametrize(
    ("name", "size"), [("google/vit-base-patch16-224", 96), ("facebook/dinov2-small", 112)]
)
def test_image_backbones_learn_cifar_classes_from_a_few_photos(shared, name, size, tmp_path):
    photos = read_examples(shared / "data/cifar10/val.parquet")
    photos = photos.subset(np.flatnonzero(np.isin(photos.labels, ["frog", "horse", "ship"])))
    model = grod.Classifier(
        name, epochs=1, train_layers=1, image_size=size, reject_rate=0, verbose=False
    )
    model.fit(*first_of_each(photos.inputs, photos.labels, 0, 8))
    images, labels = first_of_each(photos.inputs, photos.labels, 8, 14)
    assert model.score(images, labels) > 0.7
    check_batch_independence_and_fast_path(model, images[:2], tmp_path)


# Model-written Indonesian, which has no letter outside ASCII.
INDONESIAN = {
    "tagihan": "uang saya belum dikembalikan|biayanya terlalu mahal|tolong kirim faktur|"
    "kartu kredit ditolak|berapa harga langganan|saya ditagih dua kali|pembayaran gagal",
    "kiriman": "paket belum sampai|kurirnya terlambat|di mana barang saya|ubah alamat pengiriman|"
    "kapan pesanan tiba|kotaknya rusak di jalan|lacak nomor resi",
    "akun": "lupa kata sandi|tidak bisa masuk|akun saya terkunci|ganti nama pengguna|"
    "kode verifikasi tidak diterima|hapus profil saya|daftar dengan surel baru",
}


def test_the_encoder_suits_the_language(desk, caplog):
    rows = [(text, label) for label, texts in INDONESIAN.items() for text in texts.split("|")]
    grod.Classifier().fit(*zip(*rows, strict=True))
    assert "rows with sentence-transformers/paraphrase-multilingual" in caplog.text
    caplog.clear()
    grod.Classifier().fit(*desk(0, 5))
    assert "multilingual" not in caplog.text


def test_the_emoji_case_is_told_apart(shared):
    data = read_examples(shared / "cases/emoji_only.csv")
    model = grod.Classifier(verbose=False).fit(data.inputs, data.labels)
    assert model.predict(data.inputs) == data.labels


def test_a_broad_class_does_not_take_the_demos_off_topic_messages(desk):
    messages = (DESK / "messages.txt").read_text(encoding="utf-8").splitlines()
    answers = grod.Classifier(verbose=False).fit(*desk(0, 70)).predict(messages)
    assert None not in answers[:8] and answers[8:].count(None) >= 3
