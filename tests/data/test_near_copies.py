"""Near-copies of one input fall into one group, and distinct inputs do not."""

import hashlib
import io
import itertools

import numpy as np
import pytest
from PIL import Image, ImageDraw

from grod.data import ImageRef
from grod.data.fingerprinting import MOST_DIFFERING_BITS, SKETCH, WIDTH
from grod.data.joining import digests
from grod.data.near_copies import MOST_SKETCHES, fingerprints, near_copy_groups

LETTER = (
    "I ordered a blue kettle from your shop last month, and it arrived with a cracked lid. "
    "Your driver told me to write in, but nobody has answered either of my two letters. "
    "I would like a new lid to be sent, or else my money back before the holidays begin."
)


def groups(inputs):
    return near_copy_groups(fingerprints(inputs), np.arange(len(inputs))).tolist()


def all_apart(inputs):
    return groups(inputs) == list(range(len(inputs)))


def photo(seed, brightness=1.0, size=(320, 240)):
    """Coloured blotches with a fine grain."""
    rng = np.random.default_rng(seed)
    coarse = Image.fromarray(rng.integers(256, size=(6, 8, 3), dtype=np.uint8)).resize(size)
    pixels = np.asarray(coarse) + rng.normal(0, 8, (size[1], size[0], 1))
    return Image.fromarray((pixels * brightness).clip(0, 255).astype(np.uint8))


def saved(image, kind="PNG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return ImageRef(file.getvalue())


@pytest.mark.parametrize(
    "texts",
    [
        ["where is my order", "Where is my order?", "where  is my order...", "WHERE IS MY ORDER!!"],
        ["i cant log in", "I can’t log-in.", "i can't login", "ｉ ｃａｎｔ ｌｏｇ ｉｎ"],
        ["refund", "Hi team, refund", "refund thanks!", "hello sir refund please", "Hi Jo, refund"],
        ["hey, slow down", "Hello Jo,\nhey, slow down\n\nRegards,\nSam Lee"],
        ["can you cancel it", "Can you please cancel it? Thank you very much"],
        ["there is a fault", "hi there is a fault", "Hi there, there is a fault"],
        ["my parcel is late", "Dear Acme,\nmy parcel is late\n\nKind regards,\nSam Lee\nLee & Co"],
        [
            "my parcel is very late",
            "Yo people! My parcel is very late",
            "my parcel is very late 🙏",
        ],
        ["my parcel is very late again", "my parcel is very late again\nSent from my phone"],
        ["donde esta mi pedido", "Hola, ¿dónde está mi pedido? Gracias"],
        ["wo ist mein Paket", "Guten Tag, wo ist mein Paket? Vielen Dank"],
        ["где мой заказ", "Здравствуйте, где мой заказ? Спасибо"],
        ["我的订单在哪里", "你好，请问我的订单在哪里？谢谢"],
        ["order 83412", "Order #99120.", "order A7X9K2"],
        ["I paid 5 dollars on 3/4/2024", "I paid 1,250.50 dollars on 12 11 2023"],
        ["write to ann@example.com", "Write to bo.li+shop@mail.example.org."],
        ["where is ORD-123", "where is ORD123"],
        ["hi", "Hi!", "hi team", "Hi team, hi"],
        ["thanks", "Hi team, thanks"],
        ["1", "1.", "Hi team, 1"],
        ["?", "?."],
        ["👍", "👍🏽", "👍."],
        [LETTER, LETTER.replace("cracked", "broken"), LETTER.replace("driver", "drievr")],
    ],
    ids=lambda texts: ascii(texts[0][:20]),
)
def test_near_copies_of_a_text_are_found(texts):
    for copy in texts[1:]:
        assert groups([texts[0], copy]) == [0, 0], copy


def test_distinct_short_messages_stay_distinct():
    assert all_apart(
        [
            *("cancel my order", "track my order", "my order", "turn on", "turn off"),
            *("hi", "thanks", "bye", "please", "good morning", "team", "yes", "no", "sorry"),
            *("1", "2", "15", "1.5", "560001", "110023", "option 1", "option 2", "E404", "E500"),
            *("😀", "😡", "👍", "👎", "I feel 😀", "I feel 😡", ":)", ":(", "?", "...", "C", "C++"),
            *("I want a refund", "I don't want a refund", "yes, send it", "no, send it"),
            *("ann@example.com", "bo@example.com", "age 34 height 180", "age 71 height 155"),
            *("कम", "काम", "取消订单", "查询订单", "\ud83d"),
        ]
    )


def test_a_stock_phrase_does_not_join_the_texts_that_have_it():
    troubles = ["My card was stolen", "The app will not open", "I was charged twice today"]
    assert all_apart(["What should I do?", *(f"{text}. What should I do?" for text in troubles)])


def test_a_form_of_address_does_not_join_the_requests_that_have_it():
    assert all_apart(["hi robot", "robot, please roll the dice", "robot, please find my phone"])


def test_long_texts_that_share_a_third_stay_distinct():
    rng, words = np.random.default_rng(0), LETTER.split()
    assert all_apart([" ".join([*words[:20], *rng.choice(words, 40)]) for _ in range(300)])


@pytest.mark.parametrize("brightness", [1.0, 0.15])
def test_a_resized_or_recompressed_photo_is_found_among_others(brightness):
    inputs = []
    for seed in range(10):
        image = photo(seed, brightness)
        inputs += [ImageRef(image), saved(image, "JPEG", quality=60), saved(image, "WEBP")]
        inputs += [saved(image.resize((107, 80))), saved(image.resize((1203, 902)), "JPEG")]
    assert groups(inputs) == np.repeat(np.arange(0, 50, 5), 5).tolist()


def test_plain_dark_and_nearly_empty_pictures_stay_distinct():
    colours = ["black", "white", "red", "green", "blue", *((shade,) * 3 for shade in (10, 20, 128))]
    images = [Image.new("RGB", (64, 64), colour) for colour in colours]
    images += [photo(seed, brightness=0.05) for seed in range(20)]
    for left, top in itertools.product((10, 90, 170), repeat=2):
        images.append(Image.new("RGB", (200, 200), "white"))
        ImageDraw.Draw(images[-1]).ellipse((left, top, left + 16, top + 16), "black")
    assert all_apart([ImageRef(image) for image in images])


@pytest.mark.parametrize("dimension", [8, 384, 1536])
def test_vectors_match_up_to_rounding_and_scale(dimension):
    rng = np.random.default_rng(0)
    vectors = 3 + rng.standard_normal((50, dimension), np.float32)  # Their cosines are about 0.9.
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    copies = [*vectors * 1e30, *vectors.astype(np.float16).astype(np.float32), *unit.round(3)]
    assert groups([*vectors, *copies]) == [*range(50)] * 4


def test_fingerprints_are_those_that_saved_models_hold():
    ramp = (np.arange(16 * 16 * 3) % 251).astype(np.uint8).reshape(16, 16, 3)
    inputs = ["Hi Jo, where is order 83412? Cheers, Sam", LETTER, ImageRef(Image.fromarray(ramp))]
    found = fingerprints([*inputs, np.arange(5, dtype=np.float32)])
    assert (found.shape, found.dtype) == ((4, WIDTH), np.int64)
    stored = [hashlib.sha256(row.astype("<i8").tobytes()).hexdigest()[:8] for row in found]
    assert stored == ["49c06269", "225c93a8", "1bcf6904", "cda33406"]


def test_rows_without_a_fingerprint_match_by_digest_alone():
    texts = ["old row", "another old row", "old row", "Old row!", "a third old row"]
    found = fingerprints(texts)
    found[[0, 1, 4]] = 0
    assert near_copy_groups(found, digests(texts)).tolist() == [0, 1, 0, 0, 4]
    assert near_copy_groups(0 * found, digests(texts)).tolist() == [0, 1, 0, 3, 4]


def test_no_rows_give_no_groups():
    assert groups([]) == []


def test_a_template_is_one_group_however_often_it_is_filled_in():
    assert set(groups([f"{LETTER} My order is {7919 * n}." for n in range(500)])) == {0}


def test_a_shared_footer_does_not_chain_short_messages_into_one_group():
    rng = np.random.default_rng(0)
    texts = [f"{' '.join(rng.choice(LETTER.split(), 3))}\n{LETTER}" for _ in range(500)]
    found = groups([*texts, *(f"Hi, {text}!" for text in texts)])
    assert found[:500] == found[500:]
    assert np.bincount(found[:500]).max() <= MOST_SKETCHES
    assert len(set(found)) > 250


def made_up_rows(seed, rows=150):
    """Fingerprints and digests with chains of every kind of match."""
    rng = np.random.default_rng(seed)
    found = rng.integers(-300, 300, (rows, WIDTH)) * (rng.random((rows, WIDTH)) < 0.6)
    bits = rng.random((rows, 192)) < 0.5
    bits = bits[rng.integers(rows, size=rows)] ^ (rng.random((rows, 192)) < 0.01)
    found[:, SKETCH] = np.packbits(bits, axis=1).view(np.int64) * (rng.random((rows, 1)) < 0.6)
    return found, rng.integers(5 * rows, size=rows)


@pytest.mark.parametrize("seed", range(5))
def test_groups_are_those_of_comparing_every_pair(seed):
    found, keys = made_up_rows(seed)
    expected = np.arange(len(found))
    for (i, a), (j, b) in itertools.permutations(enumerate(found), 2):
        differing = np.unpackbits((a ^ b)[SKETCH].view(np.uint8)).sum()
        close = a[SKETCH].any() and differing <= MOST_DIFFERING_BITS
        if close or keys[i] == keys[j] or set(a[:2]) & set(b[:5]) - {0}:
            first, second = sorted(expected[[i, j]])
            expected[expected == second] = first
    assert 10 < len(set(expected)) < 100
    assert near_copy_groups(found, keys).tolist() == expected.tolist()


@pytest.mark.parametrize("seed", range(5))
def test_neither_order_nor_grouping_again_changes_the_groups(seed):
    found, keys = made_up_rows(seed)
    first = near_copy_groups(found, keys)
    order = np.random.default_rng(seed).permutation(len(found))
    shuffled = near_copy_groups(found[order], keys[order])
    assert np.array_equal(shuffled[:, None] == shuffled, first[order, None] == first[order])
    assert np.array_equal(near_copy_groups(found, first), first)
    twice = near_copy_groups(np.vstack([found, found]), np.tile(keys, 2))
    assert np.array_equal(twice, np.tile(first, 2))
