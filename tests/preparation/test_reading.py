import pickle

import pytest

from grod.data import examples_from_lists
from grod.data.prepared import unreadable_rows
from grod.preparation import Preparation

WORDS = [
    "the",
    "my",
    "is",
    "a",
    "for",
    "and",
    "to",
    "please",
    "where",
    "was",
    "not",
    "name",
    "mr",
    "this",
    "have",
    "late",
    "lost",
    "send",
    "new",
    "card",
    "cart",
    "parcel",
    "parcels",
    "password",
    "passport",
    "invoice",
    "charged",
    "twice",
    "order",
    "hello",
    "weather",
    "yesterday",
    "warrant",
    "haven",
    "crypt",
    "morning",
    "thanks",
    "money",
    "account",
    "london",
    "question",
    "string",
]
TOKENS = {word: i for i, word in enumerate(["[UNK]", "##s", "♥", *WORDS])}
ROWS = ["my parcel is late", "the parcel was lost", "send a new card", "my card is lost 👍"]
ROWS += ["send my zorblax card", "where is my zorblax", "my name is quentrix"]


def learnt(rows=ROWS, tokens=TOKENS):
    examples = examples_from_lists(rows, ["delivery"] * len(rows))
    return Preparation.for_encoder(tokens, rows).learn(examples)


@pytest.fixture(scope="module")
def preparation():
    return learnt()[0]


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("my pracel is lsot", "my parcel is lost"),
        ("Parcle is late.", "Parcel is late."),
        ("MY PARCL IS LATE", "MY PARCEL IS LATE"),
        ("my parcell, my carf", "my parcel, my card"),  # its own word, and not "cart"
        ("where is my zorblx?", "where is my zorblax?"),
        ("my crd is late", "my card is late"),
        ("the parcellost", "the parcel lost"),
        ("my zrblaxx is late", "my zorblax is late"),
        ("send my withdarwals", "send my withdrawals"),
        ("send the inovice", "send the invoice"),
        ("the delivry is late", "the delivery is late"),  # a class's name
    ],
)
def test_typos_are_mended(preparation, typed, read):
    assert preparation.read([typed]) == [read]


@pytest.mark.parametrize(
    "text",
    [
        "my name is Mr Parcell",
        "my order is PARCL and parcl7",
        "send this to parcl@example.com and /tmp/parcl and my_parcl and `parcl`",
        "where is my warranty",
        "my birthdate",
        "my crypto is lost and the parcels havent",
        "my pаrcel is lost",  # with a Cyrillic letter
        "donde esta parcela tengo pedido cardo parcle",
    ],
)
def test_names_codes_real_words_and_other_languages_are_left_alone(preparation, text):
    assert preparation.read([text]) == [text]


def test_a_word_of_one_row_is_not_stored_and_is_read_as_in_a_new_input():
    preparation, examples = learnt([*ROWS, "the pracel is late", "The  pracel is late"])
    assert {"parcel", "zorblax"} <= set(preparation.own_words)
    assert not {"quentrix", "pracel", "name"} & set(preparation.own_words)
    assert examples.inputs == preparation.read(examples.inputs)
    assert examples.inputs[-2] == "the parcel is late"


def test_data_in_another_language_is_not_mended_and_leaves_no_words():
    preparation = learnt(["wo bleibt mein Paket", "mein paket fehlt noch", "paket verloren"])[0]
    assert preparation.read(["meine pakete"]) == ["meine pakete"]
    assert not (preparation.own_words or preparation.is_foreign("wo bleibt mein Paket"))


def test_without_a_vocabulary_typos_are_mended_to_its_own_words():
    preparation = learnt(tokens={})[0]
    assert preparation.read(["my pracel, my cart", "wether"]) == ["my parcel, my cart", "wether"]


def test_what_holds_nothing_to_read(preparation):
    unreadable = ["🍕", "🍕 🚗!", "13", "4 8-15", "xkqzvw", "qzxw 12 🍕", "１３"]
    readable = ["👍", "♥", "🍕 order", "order 13", "zorblax", "pracel", "ok", "hmmmm", "?", "荷物"]
    assert unreadable_rows(preparation.read(unreadable)).all()
    assert not unreadable_rows(preparation.read(readable)).any()


def test_training_rows_make_their_like_readable_and_are_judged_without_themselves():
    preparation, examples = learnt([*ROWS, "48213", "7", "🍕", "xkqzvw"])
    assert unreadable_rows(examples.inputs)[-4:].tolist() == [False, False, True, True]
    found = unreadable_rows(preparation.read(["99", "🍕🍕", "xkqzvw", "🚗", "wvzqkx"]))
    assert found.tolist() == [False, False, False, True, True]


def test_a_model_of_many_different_symbols_calls_none_unreadable():
    preparation, examples = learnt([*ROWS, "🍕", "🍔", "🌮"])
    assert not unreadable_rows([*examples.inputs, *preparation.read(["🚗"])]).any()


def test_a_few_symbols_in_an_update_are_few_beside_the_earlier_rows(preparation):
    examples = examples_from_lists(["🍕", "🍔", "🌮"], ["food"] * 3)
    updated = preparation.learn(examples, earlier_rows=1000)[0]
    assert unreadable_rows(updated.read(["🍔", "🚗"])).tolist() == [False, True]


def test_a_used_preparation_and_its_texts_can_be_sent_to_another_process(preparation):
    read = preparation.read(["my pracel", "13"])
    copy, texts = pickle.loads(pickle.dumps((preparation, read)))
    assert copy.read(texts) == read and unreadable_rows(texts).tolist() == [False, True]
