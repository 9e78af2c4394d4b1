import pytest
from PIL import Image

from grod.data import MODALITIES, input_key, modality_of
from grod.errors import InputError

# Two spellings of one input, and another input.
VALUES = {
    "vector": ([0.5, -0.0], "[0.5 0. ]", [0.5, 1]),
    "text": ("Top  up", "top up", "refund"),
    "image": (
        Image.new("L", (4, 4), 9),
        Image.new("RGB", (4, 4), (9,) * 3),
        Image.new("L", (4, 4)),
    ),
}


@pytest.mark.parametrize("name", MODALITIES)
def test_a_modality_knows_its_inputs_and_their_duplicates(name):
    kind = MODALITIES[name]
    first, same, other = map(kind.decode, VALUES[name])
    assert kind.name == name and modality_of(first) is kind
    assert input_key(first) == kind.digest(same) != kind.digest(other)
    assert kind.preview(first, keep_content=False) == {}
    assert kind.read_preview(kind.preview(first, True)) == (first if kind.has_words else None)
    for unusable in (None, float("nan"), object()):
        with pytest.raises(InputError):
            kind.decode(unusable)


def test_an_images_preview_has_its_path_even_without_content(tmp_path):
    Image.new("L", (200, 100)).save(tmp_path / "a.png")
    kind = MODALITIES["image"]
    image = kind.decode("a.png", tmp_path)
    assert kind.preview(image, False) == {"path": str(tmp_path / "a.png")}
    assert kind.preview(image, True)["thumbnail"].startswith("data:image/jpeg;base64,")
