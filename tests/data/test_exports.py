import json
import random
from contextlib import suppress

import pytest

from grod.data import check_trainable, read_examples, stream_records, summarise
from grod.errors import InputError
from tests.data import exports
from tests.data.exports import DOCUMENTS, EXPORTS, save
from tests.data.samples import PLAIN, pairs, to_csv

WORDS = [
    "parcel",
    "late",
    "naïve",
    "中文",
    "😀",
    "5",
    "a,b",
    'say "hi"',
    "it's",
    "x: y",
    "#1",
    "\\",
]


def random_rows(rng):
    classes = rng.choice([["refund", "ship.late", "faq/hours"], ["no", "007"], ["é", "中", "B_2"]])
    return [
        (
            f"about {' '.join(rng.choices(WORDS, k=rng.randint(1, 6)))} n{i}",
            classes[i % len(classes)],
        )
        for i in range(rng.randint(8, 20))
    ]


@pytest.mark.parametrize("kind", EXPORTS)
def test_random_rows_read_back_however_they_are_saved(tmp_path, kind):
    build, name, format = EXPORTS[kind]
    for seed in range(8):
        rng = random.Random(seed)
        rows = random_rows(rng)
        (tmp_path / str(seed)).mkdir()
        encoding, newline = rng.choice(["utf-8", "utf-8-sig", "utf-16"]), rng.choice(["\n", "\r\n"])
        path = save(build(rows), tmp_path / str(seed) / name, encoding, newline)
        examples = read_examples(path)
        assert sorted(zip(examples.inputs, examples.labels, strict=True)) == sorted(rows), seed
        assert (examples.layout["format"], examples.skipped) == (format, [])
        assert [record.input for record in stream_records(path, "text")] == examples.inputs


def places(value):
    """Every container in a document, with each of its keys."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@pytest.mark.parametrize("kind", DOCUMENTS)
def test_a_document_with_a_wrong_value_is_refused_or_read_as_its_own_format(write, kind):
    build, format = DOCUMENTS[kind]
    rng, refused = random.Random(0), 0
    for _ in range(60):
        document = build(PLAIN[:6])
        holder, key = rng.choice(list(places(document)))
        holder[key] = rng.choice([None, 7, "x", [], {}, [[]], [{}], {"a": 1}])
        if rng.random() < 0.3:
            del holder[key]
        try:
            examples = read_examples(write(json.dumps(document), "export.json"))
        except InputError as error:
            refused += 1
            assert "export.json" in str(error)
        else:
            # Without the names of its intents, AutoIntent's is a plain file of splits.
            plain = kind == "autointent" and "intents" not in document
            assert examples.layout["format"] == ("JSON" if plain else format), document
    assert refused


@pytest.mark.parametrize("kind", sorted(set(EXPORTS) - set(DOCUMENTS)))
def test_a_damaged_file_never_crashes_its_reader(tmp_path, kind):
    build, name, _ = EXPORTS[kind]
    rng = random.Random(0)
    path = save(build(PLAIN), tmp_path / name)
    files = sorted(file for file in tmp_path.rglob("*") if file.is_file())
    for _ in range(40):
        file = rng.choice(files)
        intact = file.read_bytes()
        start = rng.randrange(len(intact))
        piece = rng.choice([b"", b"\n", b"[", b":", b"\xff", b"null"])
        file.write_bytes(intact[:start] + piece + intact[start + rng.choice([1, 9, 9999]) :])
        with suppress(InputError):
            assert summarise(read_examples(path)).rows
        file.write_bytes(intact)


AGENT = exports.dialogflow_es(PLAIN)
SAYS = "intents/i.0_usersays_en.json"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '{"dialog_nodes": [], "intents": [{"intent": "x"}]}', "Watson.*'x'.*'examples'"),
        ("a.json", '{"counterexamples": [], "intents": [{"int', "Watson.*not readable JSON"),
        (
            "a.json",
            '{"luis_schema_version": "7", "intents": [{"name": "x"}]}',
            "LUIS.*'utterances'",
        ),
        ("a.json", '{"luis_schema_version": "7", "utterances": []}', "LUIS.*no examples"),
        ("a.json", '{"assets": {"projectKind": "x", "documents": []}}', "CLU.*'utterances'"),
        ("a.json", '{"intents": [], "test": [{"utterance": "a"}]}', "AutoIntent.*'train'"),
        (
            "a.json",
            '{"intents": [{"id": 0}], "train": [{"utterance": "a", "label": 4}]}',
            "AutoIntent.*label '4'",
        ),
        ("a.json", '{"entities": {}, "language": "en", "intents": {"x": {}}}', "Snips.*'utter"),
        ("a.json", '{"intents": [{"tag": "x", "responses": ["y"]}]}', "chatbot.*'patterns'"),
        ("a.json", AGENT[SAYS], "Dialogflow.*agent's folder"),
        ("a.json", AGENT["intents/i.0.json"], "Dialogflow.*agent's folder"),
        ("a", AGENT | {SAYS: "[{"}, "Dialogflow.*usersays_en.json' is not readable JSON"),
        ("a.zip", {SAYS: AGENT[SAYS]}, "Dialogflow.*'i.0' have no intent file"),
        ("a.yml", "stories:\n- story: s\n  steps: [x]\n", "Rasa.*no 'nlu' section"),
        ("a.yml", "intents: [x]\nresponses: {}\n", "Rasa.*no 'nlu' section"),
        ("a.yml", "nlu:\n- intnet: x\n  examples: '- y'\n", "Rasa.*entry 1.*'intent'"),
        ("a.md", "## intent:x\n- fine\nno dash\n", "Rasa Markdown.*line 3"),
        ("a.md", "## intent:x\n- fine\n## intnet:y\n- lost\n", "Rasa Markdown.*line 3"),
        ("a", {"ok.yml": exports.rasa_yaml(PLAIN), "a.yml": "nlu:\n- ["}, "Rasa.*readable YAML"),
        ("a.json", '{"interactionModel": {}}', "Alexa.*'intents'"),
        ("a", {"intents/x.json": '{"name": "x"}'}, "Botpress.*'x'"),
        ("a.json", '{"images": [1], "categories": [1], "annotations": [{"image_id": 1}]}', "COCO"),
        ("a", {"seq.in": "x y\nz\n"}, "seq.in.*no file 'label'"),
        ("a", {"seq.in": "x y\nz\n", "label": "k\n"}, "seq.in.*2 lines and 'label' has 1"),
    ],
)
def test_a_half_recognised_export_is_refused_with_what_it_lacks(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"{name}[^ ]* resembles the .*{message}"):
        read_examples(save(content, tmp_path / name))


def test_a_fasttext_line_without_a_label_is_reported(write):
    (skipped,) = read_examples(write(exports.fasttext(PLAIN) + "no label\n", "a.txt")).skipped
    assert skipped.row == 13 and "fastText" in skipped.reason


def test_seq_in_may_be_given_itself_but_not_a_folder_of_splits(tmp_path):
    save({"train": exports.seq_in(PLAIN), "test": exports.seq_in(PLAIN)}, tmp_path)
    assert pairs(tmp_path / "train/seq.in") == PLAIN
    with pytest.raises(InputError, match="splits, not classes"):
        read_examples(tmp_path)


def test_autointent_marks_and_parts(write):
    document = {
        "intents": [{"id": 0, "name": "a"}, {"id": 1, "name": None}],
        "train_0": [{"utterance": "first one", "label": [1, 0]}, {"utterance": "out of scope"}],
        "train_1": [{"utterance": "second one", "label": [0, 1]}],
    }
    assert pairs(write(json.dumps(document), "a.json")) == [("first one", "a"), ("second one", "1")]


def test_an_emoji_escaped_in_two_halves(write):
    content = 'nlu:\n- intent: "\\ud83d\\ude00"\n  examples: "- so \\ud83d\\ude0b"\n'
    assert pairs(write(content, "nlu.yml")) == [("so 😋", "😀")]


@pytest.mark.parametrize(
    "name", ["out_of_scope", "None", "nlu_fallback", "Default Fallback Intent"]
)
def test_a_class_of_unknowns_points_to_the_option(write, grod_cli, notices, name):
    rows = [*PLAIN, ("who won the match", name), ("tell me a joke", "fallback_pin")]
    path = write(json.dumps(exports.luis(rows)), "a.json")
    hints = [line for line in grod_cli("inspect", path).out.splitlines() if "--unknown-l" in line]
    assert len(hints) == 1 and f"'{name}'" in hints[0]
    check_trainable(read_examples(path))
    assert "unknown_label" in notices.text


def test_a_fallback_intent_is_known_by_its_mark_whatever_its_name(tmp_path):
    files = AGENT | {"intents/i.0.json": '{"name": "Huh", "fallbackIntent": true}'}
    examples = read_examples(save(files, tmp_path))
    assert summarise(examples).unknown_labels == ["Huh"] and examples.columns == ["text", "intent"]


def test_a_denied_label_is_none_unless_it_is_the_only_class(write):
    def read(*records):
        return pairs(write(exports.as_lines(records), "a.jsonl"))

    yes = {"text": "slugs ate it", "label": "pests", "answer": "accept"}
    no = yes | {"text": "it droops", "answer": "reject"}
    unsure = yes | {"answer": "ignore"}
    both = [("it droops", "not pests"), ("slugs ate it", "pests")]
    assert read(no, unsure, yes) == read("a stray first line", no, yes) == both
    assert read(no, yes, yes | {"label": "food"}) == [both[1], ("slugs ate it", "food")]
    assert read(*({"text": t, "cats": {"pests": i}} for i, (t, _) in enumerate(both))) == both


def test_label_studio_tasks_without_annotations_have_no_labels(write):
    tasks = [task | {"annotations": []} for task in exports.label_studio(PLAIN)]
    path = write(json.dumps(tasks), "a.json")
    with pytest.raises(InputError, match="the label is empty"):
        read_examples(path)
    assert read_examples(path, label_column="data.label").labels[:2] == ["old 0", "old 1"]


@pytest.mark.parametrize(
    ("name", "content", "text"),
    [
        ("a.yml", "nlu:\n- intent: k\n  examples: '- in [Rome](city:Rome (IT))'", "in Rome"),
        ("a.yml", "nlu:\n- intent: k\n  examples: '- in [Rome][ {\"a\": 1} ]'", "in Rome"),
        (
            "a.yml",
            "type: entity\nname: city\nvalues: [[Rome, Roma]]\n---\ntype: intent\nname: k\n"
            "utterances: ['[city] or [to:city] or [to:city](Oslo) [day:snips/date]']",
            "Rome or Rome or Oslo day",
        ),
        (
            "a.json",
            '{"name": "k", "userSays": [{"data": [{"text": "a@b.c:d on @sys.date:day"}]}]}',
            "a@b.c:d on day",
        ),
    ],
)
def test_no_entity_markup_is_left(write, name, content, text):
    assert pairs(write(content, name)) == [(text, "k")]


@pytest.mark.parametrize(("kind", "joined"), [("rasa project", "red+blue"), ("seq.in", "red#blue")])
def test_joined_labels_are_several(tmp_path, kind, joined):
    build, name, _ = EXPORTS[kind]
    rows = [*PLAIN, ("about one language", "C++"), ("about another", "C#"), ("about both", joined)]
    examples = read_examples(save(build(rows), tmp_path / name))
    assert {"C++", "C#"} < set(examples.labels) and "several" in examples.skipped[0].reason
    with pytest.raises(InputError, match="multi-label"):
        read_examples(save(build(rows[-4:]), tmp_path / name))


def test_a_fasttext_label_runs_to_the_next_white_space(write):
    lines = "__label__food,drink a b\n__label__food, c d\n__label__a;b , e f\n"
    assert pairs(write(lines, "a.txt")) == [("a b", "food,drink"), ("c d", "food"), ("e f", "a;b")]


def test_watsons_own_intent_does_not_take_the_fallback_actions_title(write):
    document = exports.watson_actions(PLAIN)
    document["workspace"]["actions"][1] |= {"action": "fallback", "title": "Fallback"}
    assert pairs(write(json.dumps(document), "a.json"))[0][1] == "action_0_intent_1"


def test_a_ticket_goes_by_its_assignment_group(write):
    header = ("number", "short_description", "state", "assignment_group")
    rows = [(f"INC{i}", t, ("New", "Closed")[i % 2], k) for i, (t, k) in enumerate(PLAIN)]
    assert pairs(write(to_csv([header, *rows]))) == PLAIN


@pytest.mark.parametrize(
    ("suffix", "name"), [("pkl", "pickle"), ("xml", "XML"), ("tar.gz", "arch")]
)
def test_a_format_that_is_not_read_is_refused_by_its_name(write, suffix, name):
    with pytest.raises(InputError, match=f"a.{suffix} is .*{name}"):
        read_examples(write("<a>b, c</a>\n", f"a.{suffix}"))
