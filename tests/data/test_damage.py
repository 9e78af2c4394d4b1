"""Whatever happens to a file, it is either read or refused with a message."""

import io
import random
import zipfile

import pandas as pd
import pytest
import yaml
from PIL import Image
from pillow_heif import register_heif_opener

from grod.data import read_examples, stream_records, summarise
from grod.errors import InputError
from tests.data.samples import ROWS

TRIALS = 40
FRAME = pd.DataFrame(ROWS, columns=["text", "label"])
PIECES = [
    b"",
    b'"',
    b",",
    b"\n",
    b"[",
    b"{",
    b"}",
    b":",
    b"-",
    b"\x00",
    b"\xff",
    b"null",
    b"[]",
    b"9",
]
IMAGES = ("png", "jpeg", "tiff", "webp", "gif", "heif")


def intact(suffix):
    stream = io.BytesIO()
    register_heif_opener()
    if suffix == "yml":
        blocks = [{"intent": label, "examples": f"- {text}\n"} for text, label in ROWS]
        return yaml.dump({"nlu": blocks}).encode()
    if suffix in IMAGES:
        Image.linear_gradient("L").resize((32, 32)).save(stream, suffix)
    elif suffix == "jsonl":
        FRAME.to_json(stream, orient="records", lines=True)
    else:
        getattr(FRAME, "to_excel" if suffix == "xlsx" else f"to_{suffix}")(stream)
    return stream.getvalue()


def damage(content, rng):
    if rng.random() < 0.2:
        return content[: rng.randrange(len(content))]
    for _ in range(rng.randint(1, 3)):
        start, piece = rng.randrange(len(content)), rng.choice(PIECES)
        content = content[:start] + piece + content[start + rng.choice([len(piece), 5]) :]
    return content


def damage_inside(content, rng):
    stream = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(stream, "w") as new:
        for name in old.namelist():
            new.writestr(
                name, damage(old.read(name), rng) if rng.random() < 0.3 else old.read(name)
            )
    return stream.getvalue()


@pytest.mark.filterwarnings("ignore:::PIL.*")
@pytest.mark.parametrize(
    "suffix",
    ["csv", "json", "jsonl", "yml", "parquet", "xlsx", *IMAGES],
)
def test_damage_never_crashes_a_reader(write, suffix):
    rng, content, noticed = random.Random(0), intact(suffix), 0
    for trial in range(TRIALS):
        spoil = damage_inside if suffix == "xlsx" and trial % 2 else damage
        path = write(spoil(content, rng), f"d.{suffix}")
        try:
            if suffix in IMAGES:
                (record,) = stream_records(path, "image")
                assert record.error or record.input.load().mode == "RGB"
                noticed += record.error is not None
            else:
                noticed += bool(summarise(read_examples(path)).skipped)
        except InputError:
            noticed += 1
    assert noticed
