"""Tables whose inputs or labels are not simply one column each."""

import csv
import json
import random

import pandas as pd
import pytest
from PIL import Image

from grod.data import neutralise_formula, read_examples, restore_formula, stream_records
from grod.errors import InputError
from tests.data import exports
from tests.data.samples import PLAIN, pairs, to_csv

TEXTS, LABELS = map(list, zip(*PLAIN, strict=True))


def test_joined_columns_are_joined_again_for_a_model_trained_on_them(write):
    rows = [("Late", "it never came", "a"), ("", "only this", "b"), ("Only that", " ", "a")]
    path = write(to_csv([("subject", "body", "label"), *rows]))
    examples = read_examples(path, text_column=["Subject", 1])
    assert examples.inputs == ["Late\nit never came", "only this", "Only that"]
    saved = json.loads(json.dumps(examples.text_column))
    assert saved == ["subject", "body"]
    assert read_examples(path, prefer=(saved, "label")).inputs == examples.inputs
    for options in ({"prefer": saved}, {"text_column": saved}):
        assert [r.input for r in stream_records(path, "text", **options)] == examples.inputs
    other = write("id,text\n1,a plain message\n", "other.csv")
    assert [r.input for r in stream_records(other, "text", prefer=saved)] == ["a plain message"]


def test_half_of_a_join_is_used_with_a_warning(write, notices):
    path = write("subject,id\nit is late,1\n")
    (record,) = stream_records(path, "text", prefer=["subject", "body"])
    assert record.input == "it is late" and "trained on 'subject' + 'body'" in notices.text


def test_the_command_joins_repeated_columns(write, grod_cli):
    columns = ["--text-column", "Job title", "--text-column", "Description"]
    report = json.loads(grod_cli("inspect", write(exports.tickets(PLAIN)), "--json", *columns).out)
    assert report["preview"][0] == {"row": 1, "input": f"about case 0\n{TEXTS[0]}", "label": "red"}


@pytest.mark.parametrize("kind", [bool, int, float])
def test_dummies_from_pandas(write, kind):
    frame = pd.get_dummies(
        pd.DataFrame(PLAIN, columns=["text", "label"]), columns=["label"], dtype=kind
    )
    assert pairs(frame) == pairs(write(frame.to_csv())) == PLAIN


def test_one_hot_classes_may_be_numbers_or_sorted_past_the_sample(write):
    rows = [(f"text number {i}", "0" if i < 5100 else "12"[i % 2]) for i in range(5200)]
    assert pairs(write(exports.one_hot(rows))) == rows


def test_a_row_of_totals_under_one_hot_columns_is_skipped(write):
    examples = read_examples(write(exports.one_hot(PLAIN) + "Total,4,4,4\n"))
    assert examples.labels == LABELS and "neither 0 nor 1" in examples.skipped[0].reason


def test_flags_beside_a_label_are_not_classes(write):
    flags = [(text, label, i % 2, 1 - i % 2) for i, (text, label) in enumerate(PLAIN)]
    assert pairs(write(to_csv([("text", "intent", "web", "app"), *flags]))) == PLAIN
    liked = [(text, i % 2, 0) for i, text in enumerate(TEXTS)]
    assert read_examples(write(to_csv([("text", "Liked", "old"), *liked]))).label_column == "Liked"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", exports.one_hot(PLAIN) + "both of them,1,1,0\n" * 2),
        ("a.csv", to_csv([("text", "label"), *PLAIN, *[("both of them", "red|blue")] * 2])),
        ("a.csv", to_csv([("text", "tags"), ("a b", ["x"]), ("c d", ["y"]), ("e f", ["x", "y"])])),
        ("a.txt", exports.fasttext(PLAIN) + "__label__red __label__blue both\n" * 2),
        ("a.json", json.dumps([{"text": text, "labels": ["x", k]} for text, k in PLAIN])),
    ],
)
def test_multi_label_data_is_refused_as_such(write, name, content):
    with pytest.raises(InputError, match=f"{name} is multi-label data"):
        read_examples(write(content, name))


@pytest.mark.parametrize("header", ["id,label", "id,breed", "image,breed", "path,label"])
@pytest.mark.parametrize("name", ["case-{}", "scans/{}.dcm"])
def test_ids_and_paths_are_never_read_as_text_unasked(write, header, name):
    path = write(header + "\n" + to_csv((name.format(i), k) for i, k in enumerate(LABELS)))
    with pytest.raises(InputError, match="no text column"):
        read_examples(path)
    assert read_examples(path, text_column=0).labels == LABELS


def pictures(folder, names):
    folder.mkdir(parents=True, exist_ok=True)
    for shade, name in enumerate(names):
        Image.new("L", (4, 4), shade).save(folder / name)


@pytest.mark.parametrize("seed", range(16))
def test_a_table_finds_its_images_given_the_table_or_the_folder(write, tmp_path, seed):
    rng = random.Random(seed)
    shape = rng.choice(["{}", "00{}", "img_{}", "shot.{}.rf"])
    ids = [shape.format(i) for i in range(12)]
    files = [name + rng.choice([".png", ".JPG"]) for name in ids]
    place = rng.choice([".", "images", "photos", "train", "train/train", "train_images"])
    pictures(tmp_path / place, files)
    if "train" in place:
        pictures(tmp_path / "test", files)
    rows = list(zip(rng.choice([ids, files]), LABELS, strict=True))
    header = (rng.choice(["id", "image_id", "filename"]), rng.choice(["label", "breed"]))
    content = exports.one_hot(rows, "filename") if seed % 4 == 0 else to_csv([header, *rows])
    table = write(content, rng.choice(["labels.csv", "train.csv", "pets.csv"]))
    expected = [tmp_path / place / file for file in files]
    for source in (table, tmp_path):
        examples = read_examples(source)
        assert ([image.source for image in examples.inputs], examples.labels) == (expected, LABELS)
    names = [record.input.name for record in stream_records(table, "image")]
    assert names == list(map(str, expected))


def test_an_image_that_could_be_either_of_two_is_not_guessed(write, tmp_path):
    pictures(tmp_path / "day", ["a.png", "b.png"])
    pictures(tmp_path / "night", ["b.png", "c.png"])
    examples = read_examples(write("file,label\na.png,x\nb.png,y\nc.png,y\n"))
    assert examples.rows == [1, 3] and "night/b.png" in examples.skipped[0].reason


def test_texts_stay_texts_when_their_ids_happen_to_name_images(write, tmp_path):
    pictures(tmp_path / "photos", [f"{i}.png" for i in range(12)])
    rows = [(i, *row) for i, row in enumerate(PLAIN)]
    assert pairs(write(to_csv([("id", "Anliegen", "Bereich"), *rows]))) == PLAIN


def test_a_column_named_as_text_is_not_looked_up_as_images(write, tmp_path):
    pictures(tmp_path / "photos", ["apple.png", "leek.png"])
    assert read_examples(write("text,label\napple,fruit\nleek,vegetable\n")).modality == "text"


def test_class_folders_outrank_a_table_beside_them(write, tmp_path):
    for name in ("cat", "dog"):
        pictures(tmp_path / name, ["a.png"])
    write("file,size\ncat/a.png,4\n", "sizes.csv")
    assert read_examples(tmp_path).labels == ["cat", "dog"]


def test_a_roboflow_export(write, tmp_path):
    for split in ("train", "valid"):
        pictures(tmp_path / split, ["a.png", "b.png", "c.png"])
        rows = "a.png, 1, 0, 0\nb.png, 0, 1, 0\nc.png, 0, 0, 1\n"
        write("filename, 0, Unlabeled, big cat\n" + rows, f"{split}/_classes.csv")
    examples = read_examples(tmp_path / "train")
    assert (examples.labels, examples.layout["format"]) == (["0", "big cat"], "Roboflow")
    with pytest.raises(InputError, match="splits, not classes"):
        read_examples(tmp_path)


def log_of(key, values):
    lines = (
        {"time": f"2025-01-01T00:00:{i:02}Z", "model": "my desk model", key: value}
        | {"decision": "ab"[i % 2], "unknown": i % 3 == 0, "best_guess": "ab"[i % 2]}
        for i, value in enumerate(values)
    )
    return "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines).encode()


@pytest.mark.parametrize("torn", [b'{"time": "20', '{"text": "é'.encode()[:-1], b"\0" * 40])
def test_a_log_is_data_and_its_torn_end_is_skipped(write, notices, grod_cli, torn):
    path = write(log_of("text", TEXTS) + torn, "log.jsonl")
    assert [record.input for record in stream_records(path, "text")] == TEXTS
    assert "skipped line 13, the last" in notices.text
    assert json.loads(grod_cli("inspect", path, "--json").out)["rows"] == 12


def test_a_log_has_no_labels_unless_asked(write, tmp_path):
    pictures(tmp_path / "kept", ["1.png", "2.png"])
    path = write(log_of("image", ["kept/1.png", "kept/2.png"]), "log.jsonl")
    with pytest.raises(InputError, match="decisions, and no labels"):
        read_examples(path)
    examples = read_examples(path, label_column="decision")
    assert (examples.modality, examples.labels) == ("image", ["a", "b"])


def random_formula(rng):
    return "".join(rng.choices("''\"=+-@;;\t\n\r 5a,＝", k=rng.randint(0, 7)))


def test_neutralising_can_be_undone_and_leaves_no_formula_whatever_the_separator():
    rng = random.Random(0)
    for _ in range(5000):
        text = random_formula(rng)
        safe = neutralise_formula(text)
        assert restore_formula(safe) == text
        lines = to_csv([(1, safe)], lineterminator="\r\n").splitlines()
        for separator in ";\t":
            cells = (
                cell for line in lines for cell in next(csv.reader([line], delimiter=separator))
            )
            assert not any(cell.lstrip(' "').startswith(tuple("=+-@")) for cell in cells), text


def test_only_files_that_grod_wrote_lose_their_apostrophes(write):
    rows = [("=1+1 is two", "-a"), ("'=kept as typed", "b"), ("so;@me\n- and you", "b")]
    safe = [tuple(map(neutralise_formula, row)) for row in rows]

    def saved(origin):
        return write(to_csv([("text", "label", "origin"), *((*row, origin) for row in safe)]))

    assert pairs(saved("group")) == rows
    assert pairs(saved("Spain")) == safe


def test_an_unfilled_label_column_is_not_replaced_by_another(write):
    rows = [(text, "", "group", i % 3) for i, text in enumerate(TEXTS)]
    with pytest.raises(InputError, match="the label is empty"):
        read_examples(write(to_csv([("text", "label", "origin", "group"), *rows])))
