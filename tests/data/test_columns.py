import pytest

from grod.data import label_name, match_labels, read_examples, stream_records
from grod.data.joining import join_examples
from grod.data.labels import checked_label, lookalikes
from grod.errors import InputError
from tests.data.samples import PLAIN, pairs, to_csv


def table(write, **columns):
    return write(to_csv([list(columns), *zip(*columns.values(), strict=True)]))


TEXTS, LABELS = map(list, zip(*PLAIN, strict=True))
OTHER_TEXTS = [f"a reply to message {i} of ours" for i in range(12)]
OTHER_LABELS = ["north", "south"] * 6


def test_rival_labels_are_named_with_the_option(write):
    path = table(write, text=TEXTS, colour=LABELS, region=OTHER_LABELS)
    with pytest.raises(InputError, match=r"'colour', 'region'.*label_column"):
        read_examples(path)
    assert read_examples(path, label_column="Region").labels == OTHER_LABELS
    assert read_examples(path, label_column="1").labels == LABELS
    assert read_examples(path, prefer=("absent", "region")).labels == OTHER_LABELS


def test_rival_texts_are_named_with_the_option(write):
    path = table(write, asked=TEXTS, replied=OTHER_TEXTS, label=LABELS)
    with pytest.raises(InputError, match=r"'asked', 'replied'.*text_column"):
        read_examples(path)
    assert read_examples(path, text_column="replied").inputs == OTHER_TEXTS
    assert [r.input for r in stream_records(path, "text", prefer="replied")] == OTHER_TEXTS


def test_the_likelier_name_wins_and_the_other_is_mentioned(write, notices):
    path = table(write, description=OTHER_TEXTS, body=TEXTS, category=OTHER_LABELS, intent=LABELS)
    assert pairs(path) == PLAIN
    assert all(f"could also be '{name}'" in notices.text for name in ("category", "description"))


def test_class_names_are_preferred_to_their_numbers(write):
    assert pairs(table(write, text=TEXTS, label=[0, 1, 2] * 4, label_text=LABELS)) == PLAIN


def test_names_do_not_outweigh_the_contents(write):
    comments = ["see the other one"] + [""] * 11
    path = table(
        write,
        message_id=range(12),
        comment=comments,
        Anliegen=TEXTS,
        type=["mail"] * 12,
        Farbe=LABELS,
    )
    assert pairs(path) == PLAIN


def test_a_large_file_sorted_by_class(write):
    labels = ["a"] * 5100 + ["b"] * 100
    texts = [f"text number {i}" for i in range(5200)]
    path = table(write, text=texts, intent=labels, channel=["web", "app"] * 2600)
    assert read_examples(path).labels == labels


def test_a_position_from_training_does_not_override_what_a_file_holds(write):
    assert pairs(write(to_csv(row[::-1] for row in PLAIN)), prefer=("0", "1")) == PLAIN


def test_wrong_options(write):
    path = table(write, text=TEXTS, label=LABELS)
    with pytest.raises(InputError, match=r"no column 'body' \(text_column\).*'text', 'label'"):
        read_examples(path, text_column="body")
    with pytest.raises(InputError, match="same column"):
        read_examples(path, text_column="text", label_column="0")
    with pytest.raises(InputError, match="holds text, but the model needs images"):
        read_examples(path, modality="image")


def test_unlabelled_reading_ignores_labels(write):
    path = table(write, text=TEXTS, a=[""] * 12, b=LABELS, c=OTHER_LABELS)
    assert pairs(path, labelled=False) == [(text, "") for text in TEXTS]


@pytest.mark.parametrize(
    ("value", "name"),
    [
        *((one, "1") for one in (1, 1.0, "1", "1.0", " 1.00 ", "1,0")),
        *((same, same) for same in ("007", "NA", "None", "nan", "1.10", "1.5", "1e3", "1,000")),
        *((missing, None) for missing in (None, float("nan"), "", " \t")),
        (True, "True"),
        (-2.0, "-2"),
        ("a \xa0b", "a b"),
    ],
)
def test_label_names(value, name):
    assert label_name(value) == name


def test_spellings_merge_under_the_commonest_with_a_notice(write, notices):
    labels = [
        "Top up",
        "top up",
        "top  up",
        "top up",
        "1",
        "1.0",
        "01",
        "x",
        "x ",
        "café",
        "cafe\u0301",
        "x",
    ]
    merged = read_examples(table(write, text=TEXTS, label=labels)).labels
    assert merged == ["top up"] * 4 + ["1", "1", "01", "x", "x", "café", "café", "x"]
    assert "'Top up'" in notices.text and "'x '" in notices.text


def test_labels_match_by_name_and_never_by_position():
    known = ["top up", "1", "007"]
    assert match_labels(["TOP  UP", 1.0, "007", "7", "0", "new"], known) == [0, 1, 2, -1, -1, -1]


def test_lookalikes_differ_only_in_punctuation_accents_or_width():
    known = ["EMI", "top up", "café", "C", "15", "1", "?", "a.b", "ab"]
    new = [
        "EMI.",
        "ＥＭＩ",
        "Top_Up",
        "cafe",
        "new",
        "new!",
        "NEW",
        "emi",
        "ab",
        "C#",
        "1.5",
        "-1",
        "!",
    ]
    expected = {"EMI.": "EMI", "ＥＭＩ": "EMI", "Top_Up": "top up", "cafe": "café", "new!": "new"}
    assert lookalikes(new, known) == expected


def test_lookalikes_are_pointed_out_within_a_file_and_between_files(write, notices):
    first = read_examples(table(write, text=TEXTS, label=["EMI.", "EMI", "EMI"] * 4))
    assert "'EMI.' and 'EMI'" in notices.text and set(first.labels) == {"EMI", "EMI."}
    parts = [read_examples(table(write, text=TEXTS, label=[k] * 12)) for k in ("top up", "top_up")]
    join_examples(parts)
    assert "'top_up' and 'top up'" in notices.text


def test_an_absurdly_long_name_is_no_class(write):
    with pytest.raises(InputError, match="longer than the limit"):
        checked_label("x" * 100_000)
    examples = read_examples(table(write, text=TEXTS, label=[*LABELS[:11], "x" * 100_000]))
    assert examples.labels == LABELS[:11] and "longer than" in examples.skipped[0].reason
