import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests import tiny


def _write(root, name, **columns):
    (root / name).parent.mkdir(exist_ok=True)
    pq.write_table(pa.table(columns), root / f"{name}.parquet")


def _encoded(picture):
    picture.save(content := io.BytesIO(), "PNG")
    return {"bytes": content.getvalue(), "path": None}


@pytest.fixture(scope="session")
def data_root(tmp_path_factory):
    """Every data set, at a few rows each."""
    root = tmp_path_factory.mktemp("data")
    images = ["cifar10/train", "cifar10/val", "cifar10/test", "cifar100/train", "cifar100/test"]
    for seed, name in enumerate([*images, "tiny_imagenet/train", "tiny_imagenet/val"]):
        pictures, labels = tiny.images(8 if name.endswith("train") else 3, seed)
        _write(root, name, image=list(map(_encoded, pictures)), label=labels)
    _write(root, "fashion_mnist/test", image=list(map(_encoded, tiny.odd_images(7))))
    tiny.write_folders(root / "svhn/test", tiny.odd_images(6, 1), ["digit"] * 6)
    for seed, split in enumerate(["train", "val", "test"]):
        texts, domains = tiny.texts(10, seed)
        intents = [f"{domain} {i % 2}" for i, domain in enumerate(domains)]
        _write(root, f"clinc150/{split}", text=texts, label=intents, domain=domains)
        _write(root, f"imdb/{split}", text=texts, label=domains)
    for name in ("clinc150/oos_test", "yelp/test"):
        _write(root, name, text=tiny.off_topic(12))
    return root


@pytest.fixture(scope="session")
def coarse_vit(tmp_path_factory):
    """Its patches are large, so that it stays quick at the protocols' image size."""
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("coarse_vit")
    config = transformers.ViTConfig(
        **tiny.SIZES, intermediate_size=32, image_size=56, patch_size=56
    )
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        transformers.ViTModel(config).save_pretrained(folder)
    transformers.ViTImageProcessorPil(size={"height": 56, "width": 56}).save_pretrained(folder)
    return folder
