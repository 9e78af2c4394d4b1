"""HEIC, pale shapes on a clear ground, and photos that are not square."""

import hashlib
import io

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageDraw

from grod.data import ImageRef, pixels, read_examples, stream_records
from grod.data.framing import FRAME, framed, framing_for
from grod.data.joining import digests
from grod.data.near_copies import fingerprints, near_copy_groups
from grod.data.resizing import plain_pixels
from grod.errors import InputError
from tests.data.test_images import encoded, noise

GREY, WHITE = (128, 128, 128), (255, 255, 255)
CROPPING = {
    "do_resize": True,
    "size": {"shortest_edge": 64},
    "resample": 3,
    "do_center_crop": True,
    "crop_size": {"height": 56, "width": 56},
}
WHOLE = CROPPING | framing_for(CROPPING, 56)


def on_clear(colour, shape="ellipse", box=(8, 8, 40, 40)):
    image = Image.new("RGBA", (48, 48))
    getattr(ImageDraw.Draw(image), shape)(box, fill=colour)
    return image


def heic(image, **options):
    pillow_heif.from_pillow(image).save(file := io.BytesIO(), **options)
    return file.getvalue()


def digest_on_white(image):
    """As models have always stored it."""
    page = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    content = repr((image.size, image.size)).encode() + page.tobytes()
    return hashlib.blake2b(content, digest_size=16).digest()


@pytest.mark.parametrize(
    ("content", "ground"),
    [
        (encoded(on_clear("white")), GREY),
        (encoded(on_clear("white").convert("LA")), GREY),
        (encoded(on_clear("white"), "GIF"), GREY),
        (encoded(on_clear("#f8f8f0"), "WEBP", lossless=True), GREY),
        (encoded(on_clear("#ffffff40")), GREY),
        (encoded(on_clear("black")), WHITE),
        (encoded(on_clear("grey")), WHITE),
        (encoded(Image.new("RGBA", (4, 4), "#ffffff00")), WHITE),
    ],
    ids=range(8),
)
def test_only_a_pale_picture_gets_a_grey_ground(content, ground):
    for image in (ImageRef(content), ImageRef(content).ready()):
        assert image.load().getpixel((0, 0)) == ground
        assert image.load(always_white=True).getpixel((0, 0)) == WHITE


def test_a_huge_picture_has_one_ground_in_every_band(monkeypatch):
    monkeypatch.setattr(pixels, "_LARGE_PIXELS", 600)
    monkeypatch.setattr(pixels, "_BAND_PIXELS", 100)
    image = ImageRef(encoded(on_clear("white"))).load()
    assert image.size == (24, 24)
    assert [image.getpixel((12, y)) for y in (0, 12, 23)] == [GREY, WHITE, GREY]


def test_white_shapes_are_neither_duplicates_nor_near_copies():
    disc, bar = on_clear("white"), on_clear("white", "rectangle", (20, 2, 28, 46))
    images = [ImageRef(each) for each in (disc, bar, encoded(disc), Image.new("L", (48, 48), 255))]
    assert near_copy_groups(fingerprints(images), digests(images)).tolist() == [0, 1, 0, 3]


@pytest.mark.parametrize("colour", ["red", "#fefefe", "#00000000"])
def test_a_picture_that_shows_on_white_or_is_empty_keeps_its_digest(colour):
    assert ImageRef(on_clear(colour)).digest() == digest_on_white(on_clear(colour))


@pytest.mark.parametrize("colour", ["red", "#fafafa", "white"])
def test_a_copy_as_png_is_the_same_to_old_and_new_models(colour):
    image = ImageRef(on_clear(colour))
    copy = ImageRef(image.png())
    assert copy.digest() == image.digest()
    assert all(copy.load(white) == image.load(white) for white in (True, False))


def test_heic_is_read_from_folders_and_streams_and_turned_once(write, tmp_path, monkeypatch):
    stored = Image.new("RGB", (64, 32), "black")
    stored.paste("white", (0, 0, 32, 32))
    exif = Image.Exif()
    exif[0x0112] = 6  # The stored left edge is the top.
    content = encoded(stored, "HEIF", exif=exif.tobytes())
    write(content, "photos/a/IMG_1.HEIC")
    write(heic(noise(0))[:-20], "photos/a/IMG_2.HEIC")
    examples = read_examples(tmp_path / "photos")
    assert [skipped.row for skipped in examples.skipped] == [2]
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(content))))
    (piped,) = stream_records("-", "image")
    for image in (examples.inputs[0].load(), piped.input.load()):
        assert image.size == (32, 64)
        assert image.getpixel((16, 8))[0] > 240 > 15 > image.getpixel((16, 56))[0]


def test_a_heic_is_never_taken_for_its_thumbnail():
    photo = ImageRef(heic(noise(0, (8, 8)).resize((600, 600)), thumbnails=[300]))
    assert photo.ready().load().size == (600, 600)
    assert photo.digest() == ImageRef(photo.load()).digest()


def test_a_heic_too_large_to_decode_is_refused_from_its_header(monkeypatch):
    monkeypatch.setattr(pixels, "MAX_DECODING_BYTES", 5 * 64 * 64)
    with pytest.raises(InputError, match="to decode"):
        ImageRef(heic(noise(0))).load()


@pytest.mark.parametrize("size", [(400, 300), (900, 300), (300, 900), (6000, 300)])
@pytest.mark.parametrize("turn", [0, 180])
def test_a_mark_at_either_end_is_seen_only_when_framed(size, turn):
    image = Image.new("RGB", size)
    image.paste("white", (0, 0, 40, 300) if size[0] > size[1] else (0, 0, 300, 40))
    assert plain_pixels(CROPPING, image.rotate(turn)).max() == 0
    assert plain_pixels(WHOLE, image.rotate(turn)).max() > 30


def test_a_square_is_untouched_and_a_near_square_is_shown_like_it():
    square = noise(0, (6, 6)).resize((300, 300))
    assert np.array_equal(plain_pixels(WHOLE, square), plain_pixels(CROPPING, square))
    change = plain_pixels(WHOLE, square.resize((301, 300))) - 1.0 * plain_pixels(WHOLE, square)
    assert np.abs(change).mean() < 1


def test_a_wide_photo_is_squeezed_by_no_more_than_the_limit():
    image = Image.new("L", (1200, 300))
    image.paste(255, (500, 50, 700, 250))
    left, top, right, bottom = framed(image, WHOLE).point(lambda value: value > 127).getbbox()
    assert (bottom - top) / (right - left) == pytest.approx(4 / 3, abs=0.15)
    assert framed(Image.new("RGB", (1000, 1)), WHOLE).size == (64, 64)


def test_a_processor_that_squeezes_needs_no_frame():
    assert FRAME not in framing_for(CROPPING | {"size": {"height": 64, "width": 64}}, 56)
