"""A subject and a body, as two columns or as the fields of an object."""

import pytest

from grod.data import read_examples, records_from_inputs, stream_records
from grod.data.arguments import given_examples

TRAINED = ["subject", "body"]


def table(write, first, second, heading=lambda i: f"heading number {i}"):
    rows = (f"{heading(i)},the whole story of case {i},{'ab'[i % 2]}\n" for i in range(8))
    return write(f"{first},{second},label\n" + "".join(rows))


@pytest.mark.parametrize(
    "columns",
    [
        ["subject", "body"],
        ["Title", "text"],
        ["Summary", "Description"],
        ["short_description", "description"],
        ["ticket_subject", "ticket_body"],
        ["title", "details"],
    ],
)
def test_both_are_read_by_default(write, columns):
    examples = read_examples(table(write, *columns))
    assert examples.text_column == columns
    assert examples.inputs[0] == "heading number 0\nthe whole story of case 0"


def test_what_is_no_subject_is_left_out(write):
    assert read_examples(table(write, "job_title", "text")).text_column == "text"
    school = table(write, "subject", "text", lambda i: "natural history")
    assert read_examples(school).text_column == "text"
    assert read_examples(table(write, *TRAINED), text_column="body").text_column == "body"


@pytest.mark.parametrize(("trained", "lines"), [("body", 1), ("text", 1), (["title", "text"], 2)])
def test_a_model_reads_as_many_columns_as_it_learnt_from(write, trained, lines):
    records = list(stream_records(table(write, *TRAINED), "text", prefer=trained))
    assert len(records[0].input.splitlines()) == lines


def test_objects_are_joined_in_the_order_of_training():
    objects = [
        {"body": "b", "Subject": "s", "id": 7},
        {"body": "b"},
        {"subject": None, "body": "b", "id": 7},
        "plain",
        {"subject": "s", "bdy": "b"},
        {},
        {"subject": "", "body": None},
        {"subject": ["s"], "body": "b"},
    ]
    records = list(records_from_inputs(objects, "text", prefer=TRAINED))
    assert [each.input for each in records] == ["s\nb", "b", "b", "plain", *[None] * 4]
    assert records[4].error == "the object has no 'body', and the model reads 'subject' + 'body'"
    assert "empty" in records[6].error and "found a list" in records[7].error


def test_objects_are_training_data_whose_fields_are_remembered():
    objects = [{"body": "one", "id": "x"}, {"body": "two", "subject": "s"}]
    examples = given_examples([{"subject": None} | objects[0], objects[1]], ["a", "b"])
    assert (examples.inputs, examples.text_column) == (["one", "s\ntwo"], TRAINED)
    assert given_examples(objects, ["a", "b"], prefer=("body", None)).inputs == ["one", "two"]
