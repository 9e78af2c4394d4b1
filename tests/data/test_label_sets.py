"""Several labels for one input, however they are written."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from grod.data import check_trainable, examples_from_lists, read_examples, summarise
from grod.data.arguments import given_examples, indicator_labels, label_values
from grod.data.calibration_set import read_with_any_labels
from grod.data.joining import join_examples, split_by_labels
from grod.data.label_sets import label_set
from grod.data.table import KnownLabels
from grod.errors import InputError, options_as_flags
from grod.operations import Data
from tests.data import exports
from tests.data.samples import to_csv

NAMES = ["card", "fees", "lost"]
SETS = [["card"], ["card", "lost"], [], ["fees"], ["lost", "fees"], ["lost"], NAMES, ["fees"]]
TEXTS = [f"message number {i} about things" for i in range(len(SETS))]
ROWS = list(zip(TEXTS, SETS, strict=True))
LABELS = [label_set(names) for names in SETS]
MARKS = np.array([[name in names for name in NAMES] for names in SETS], int)


def read(source, **options):
    return read_examples(source, multi_label=True, **options)


def table(cells, column="labels"):
    return to_csv([("text", column), *((f"message number {i}", x) for i, x in enumerate(cells))])


def choices(names):
    return [{"result": [{"value": {"choices": names}}] if names else []}]


SPELLINGS = {
    **{repr(mark): mark.join for mark in ("|", ";", "; ", ",", ", ", "\n", "+", " | ")},
    "python": str,
    "json": json.dumps,
    "numpy": lambda names: str(np.array(names)),
    "numpy scalars": lambda names: str([*np.array(names)]),
    "tuple": lambda names: str(tuple(names)),
    "set": lambda names: str(set(names)),
    "postgres": lambda names: "{" + ",".join(names) + "}",
    "label studio": lambda x: json.dumps({"choices": x}) if x[1:] else "".join(x),
    "grod": label_set,
}
FILES = {
    **{f"{kind}.csv": table(map(spell, SETS)) for kind, spell in SPELLINGS.items()},
    "lists.jsonl": exports.as_lines({"text": t, "topics": x, "by": "web"} for t, x in ROWS),
    "objects.json": json.dumps([{"text": t, "labels": [{"name": k} for k in x]} for t, x in ROWS]),
    "flags.jsonl": exports.as_lines(
        {"text": t, "labels": {k: k in x for k in NAMES}} for t, x in ROWS
    ),
    "columns.csv": to_csv(
        [("text", "desk", *NAMES), *((TEXTS[i], "ab"[i % 2], *m) for i, m in enumerate(MARKS))]
    ),
    "numbered.csv": to_csv(
        [("text", "tag_1", "tag_2", "tag_3"), *([t, *x, "", "", ""][:4] for t, x in ROWS)]
    ),
    "a list among strings.csv": table(["[card]", *map(";".join, SETS[1:])]),
    "savetxt.csv": to_csv(
        [("text", *NAMES), *((t, *(f"{x:e}" for x in MARKS[i])) for i, t in enumerate(TEXTS))]
    ),
    "grouped columns.csv": to_csv(
        [("Details", "Values", "", ""), ("text", *NAMES), *zip(TEXTS, *MARKS.T, strict=True)]
    ),
    "beside one label.csv": to_csv(
        [("text", "category", "tags"), *((t, "ab"[len(x) % 2], ";".join(x)) for t, x in ROWS)]
    ),
    "unquoted.csv": "text,labels\n" + "".join(f"{t},{','.join(x)}\n" for t, x in ROWS),
    "studio.json": json.dumps([{"data": {"text": t}, "annotations": choices(x)} for t, x in ROWS]),
    "prodigy.jsonl": exports.as_lines(
        {"text": t, "accept": x, "answer": "accept"} for t, x in ROWS
    ),
    "spacy.jsonl": exports.as_lines(
        {"text": t, "cats": {k: float(k in x) for k in NAMES}} for t, x in ROWS
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_every_spelling_gives_the_same_sets(write, name):
    examples = read(write(FILES[name], "data." + name.rpartition(".")[2]))
    assert (examples.labels, examples.multi_label) == (LABELS, True)
    assert examples.class_counts == {"card": 3, "fees": 4, "lost": 4}


@pytest.mark.parametrize("name", ["'|'.csv", "numpy.csv", "lists.jsonl", "spacy.jsonl"])
def test_without_the_flag_the_refusal_names_it(write, name):
    path = write(FILES[name], "data." + name.rpartition(".")[2])
    column = {"label_column": "topics"} if name == "lists.jsonl" else {}
    with (
        options_as_flags(),
        pytest.raises(InputError, match=r"multi-label data.*use --multi-label"),
    ):
        read_examples(path, **column)
    with pytest.raises(InputError, match="train one with multi_label=True"):
        read_examples(path, known=KnownLabels(tuple(NAMES), of_model=True), **column)


def test_sets_are_refused_though_no_label_stands_alone_and_paths_are_not(write):
    with pytest.raises(InputError, match="multi-label data"):
        read_examples(write(table(["a|b", "b|c", "a|c", "a|b"])))
    paths = ["card|lost", "card|new", "cash|lost", "cash|new"]
    assert read_examples(write(table(paths))).labels == paths


def test_formats_that_cannot_write_an_empty_set(tmp_path, write):
    rows, labels = [(t, x) for t, x in ROWS if x], [x for x in LABELS if x != "(none)"]
    lines = "".join("".join(f"__label__{k} " for k in x) + f"{t}\n" for t, x in rows)
    assert read(write(lines, "a.txt")).labels == labels
    for kind, mark, given in (("rasa project", "+", None), ("seq.in", "#", None), ("lu", ".", ".")):
        build, name, _ = exports.EXPORTS[kind]
        path = exports.save(build([(t, mark.join(x)) for t, x in rows]), tmp_path / name)
        assert sorted(read(path, label_separator=given).labels) == sorted(labels)


def test_frames_parquet_and_class_indices(tmp_path):
    datasets = pytest.importorskip("datasets")
    frame = pd.DataFrame({"text": TEXTS, "labels": SETS})
    frame.to_parquet(tmp_path / "lists.parquet")
    sequence = datasets.Sequence(datasets.ClassLabel(names=NAMES))
    indexed = datasets.Dataset.from_dict(
        {"text": TEXTS, "labels": [[NAMES.index(k) for k in x] for x in SETS]},
        datasets.Features({"text": datasets.Value("string"), "labels": sequence}),
    )
    indexed.to_parquet(tmp_path / "indices.parquet")
    arrays = pd.read_parquet(tmp_path / "lists.parquet")
    for source in (frame, arrays, indexed, *tmp_path.glob("*.parquet")):
        assert read(source).labels == LABELS


def test_numbers_are_labels_too(write):
    assert read(write(table(["1,0", "8,20", "8", "20,1", "0"]))).labels[:2] == ["0|1", "20|8"]
    assert read(write(table(["1,0", "2,0", "1,0"]))).labels == ["1", "2", "1"]
    assert read(write(table(["[0, 1, 1]", "[0 0 0]"]))).labels == ["1|2", "(none)"]
    assert read(write(table(["[0, 2]", "[1]"]))).labels == ["0|2", "1"]


@pytest.mark.parametrize(
    "names",
    [
        ["Food, drinks", "Travel", "Rent, bills"],
        ["top up", "card", "card arrival", "lost card", "C++", "a/b"],
        ["[bug] [ui]", "(other)", "x"],
    ],
)
def test_single_labels_stay_whole(write, names):
    assert read(write(table(names * 2))).labels == names * 2


@pytest.mark.parametrize(
    ("cells", "separator", "first"),
    [
        (
            ["Loan, title or lease, or credit", "Loan", "Card"],
            "|",
            "Loan, title or lease, or credit",
        ),
        (["a b", "a", "b", "b c", "c"], " ", "a|b"),
        (["a/b", "a", "b"], "/", "a|b"),
        (["a;b", "a,b", "a", "b"], ";", "a|b"),
    ],
)
def test_an_ambiguous_separator_is_asked_for(write, cells, separator, first):
    path = write(table(cells))
    with options_as_flags(), pytest.raises(InputError, match="--label-separator"):
        read(path)
    assert read(path, label_separator=separator).labels[0] == first


def test_a_model_s_separator_and_names_are_preferred(write):
    known = KnownLabels(("a", "b", "x/y"), "/", of_model=True)
    cells = ["a/new", "x/y", "a|x/y"]
    assert read(write(table(cells)), known=known).labels == ["a|new", "x/y", "a|x/y"]
    assert read(write(table(["a; b", "b"])), known=known._replace(separator=" ")).labels[0] == "a|b"
    own = write(to_csv([("text", "label", "origin"), ("some words", "a|b;c", "group")]))
    groups = write(to_csv([("text", "label", "origin"), ("a text", "a b", "group")]), "groups.csv")
    assert read(groups, known=known._replace(separator=" ")).labels == ["a b"]
    assert read(own, label_separator=";").labels == read(own).labels == ["a|b|c"]


@pytest.mark.parametrize(
    ("labels", "message"),
    [(["a|b"], "Row 2 .* 'a|b'. Rename it"), (["(None)", "a"], "Row 2 .* beside 'a'")],
)
def test_a_name_that_a_set_cannot_hold_refuses_the_data(labels, message):
    with pytest.raises(InputError, match=message):
        examples_from_lists(["one", "two"], [["a"], labels], multi_label=True)


def test_a_separator_needs_the_flag_and_some_text(write):
    with pytest.raises(InputError, match="multi_label=True"):
        read_examples(write(table("ab")), label_separator=";")
    with pytest.raises(InputError, match="some text"):
        read(write(table("ab")), label_separator="")


def test_a_blank_is_unlabelled_where_labels_are_added_later(write):
    log = {"time": 1, "id": "x", "decision": "card", "best_guess": "card"}
    given = ["card|lost", "", "(none)"]
    rows = list(zip(TEXTS, given, strict=False))
    tasks = [choices(["card", "lost"]), [], choices([])]
    files = {
        "log.jsonl": exports.as_lines({"text": t, **log, "label": x or None} for t, x in rows),
        "review.csv": to_csv([("text", "label", "origin"), *((*r, "sample") for r in rows)]),
        "null.json": json.dumps(
            [{"text": t, "tags": x.split("|") if x else None} for t, x in rows]
        ),
        "studio.json": json.dumps(
            [{"data": {"text": t}, "annotations": x} for t, x in zip(TEXTS, tasks, strict=False)]
        ),
    }
    for name, content in files.items():
        examples = read(write(content, name))
        assert examples.labels == ["card|lost", "(none)"], name
        assert "not labelled" in examples.skipped[0].reason


def test_blank_cells_are_counted(write, notices):
    read(write(table(["a", "", "b"])))
    assert "no label applies, in 1 row" in notices.text


def test_an_input_listed_under_each_of_its_labels_gets_them_all(write):
    rows = [("text", "label"), *((text, name) for text, names in ROWS for name in names)]
    assert read(write(to_csv(rows))).labels == [x for x in LABELS if x != "(none)"]
    assert examples_from_lists(["x", "x"], [["a"], ["b"]], multi_label=True).labels == ["a", "b"]


def test_an_unknown_mark_beside_a_label_is_dropped(notices):
    y = [["a", "(unknown)"], ["oos"], ["a", "OOS"], [], None, ["oos", "(unknown)"]]
    examples = given_examples(TEXTS[:6], y, multi_label=True, none_is_unknown=True)
    unknown, known = split_by_labels(examples, ["(unknown)", "oos"])
    assert (unknown.rows, known.labels) == ([2, 5, 6], ["a", "a", "(none)"])
    assert "'(unknown)' stands beside other labels in 2 rows (1, 6)" in notices.text


def test_spellings_are_merged_by_name_within_and_across_files(notices):
    first = examples_from_lists(
        TEXTS[:3], [["Top up", "b"], ["Top up"], ["top  up"]], multi_label=True
    )
    second = examples_from_lists(TEXTS[3:5], [["TOP UP", "a"], ["b."]], multi_label=True)
    joined = join_examples([first, second])
    assert joined.labels == ["Top up|b", "Top up", "Top up", "Top up|a", "b."]
    assert "'b.' and 'b'" in notices.text


def test_the_summary_counts_names(notices):
    examples = examples_from_lists([*TEXTS, "rare"], [*SETS, ["once"]], multi_label=True)
    summary = summarise(examples)
    assert summary.classes == {"lost": 4, "fees": 4, "card": 3, "once": 1}
    assert summary.labels_per_row == {0: 1, 1: 5, 2: 2, 3: 1}
    check_trainable(examples)
    assert "'once' (1)" in notices.text


def test_labels_are_taken_unasked_if_a_name_inside_is_known(write):
    choices = {"classes": NAMES, "multi_label": True}
    assert read_with_any_labels(write(table(["x;card"] * 3)), **choices).labels == ["card|x"] * 3
    for cells in (["x;y"] * 3, [""] * 3):
        assert not any(read_with_any_labels(write(table(cells)), **choices).labels)


def test_a_column_that_gives_no_label_is_named(write, notices):
    rows = [(text, a, f"{b} yes", c, 0) for text, (a, b, c) in zip(TEXTS, MARKS, strict=True)]
    read(write(to_csv([("text", *NAMES, "never"), *rows])))
    assert "not labels: 'fees'" in notices.text and "a 1 for 'never'" in notices.text


def test_one_new_column_of_marks_is_a_label_for_a_model(write, notices):
    known = KnownLabels(tuple(NAMES), of_model=True)
    assert read(write(table([1, 0], "urgent")), known=known).labels == ["urgent", "(none)"]
    assert "no column for 'card', 'fees', 'lost'" in notices.text


@pytest.mark.parametrize(
    "form", [np.array, np.ndarray.tolist, sparse.csr_matrix, np.bool_, np.float32]
)
def test_an_indicator_matrix_keeps_the_place_of_a_column_of_zeros(form):
    y = form(np.insert(MARKS, 1, 0, axis=1))
    assert indicator_labels(y) == [0, 1, 2, 3]
    examples = given_examples(TEXTS, y, multi_label=True)
    assert examples.labels[:4] == ["0", "0|3", "(none)", "2"]
    assert label_values(TEXTS, y, examples, ["0", "2", "3"]) == {"0": 0, "2": 2, "3": 3}
    known = KnownLabels((0, 2, 3), of_model=True)
    assert given_examples(TEXTS, y, multi_label=True, known=known).labels == examples.labels
    with pytest.raises(InputError, match="multi_label=True"):
        given_examples(TEXTS, y)


def test_a_matrix_s_columns_are_named_by_its_frame_or_by_what_is_known():
    frame = pd.DataFrame(MARKS[:, ::-1], columns=NAMES[::-1])
    assert indicator_labels(frame) == NAMES[::-1]
    main = Data.of(TEXTS, frame).read(multi_label=True)
    assert main.labels == Data.of(TEXTS, MARKS[:, ::-1]).read(main).labels == LABELS
    with pytest.raises(InputError, match="2 columns, where 3 are needed"):
        Data.of(TEXTS, MARKS[:, :2]).read(main)
    for faulty in (frame * 2, MARKS / 2):
        with pytest.raises(InputError, match="only 0 and 1, but row 1 has"):
            Data.of(TEXTS, faulty).read(main)


def test_lists_of_numbers_are_labels_and_no_matrix():
    y = [(0, 1), {2}, np.array([1, 2]), frozenset(), None]
    assert indicator_labels(y) is indicator_labels(SETS) is indicator_labels([0, 1]) is None
    examples = given_examples(TEXTS[:5], y, multi_label=True)
    assert examples.labels == ["0|1", "2", "1|2", "(none)"] and examples.skipped[0].row == 5
    assert label_values(None, y, examples, ["0", "1", "2"]) == {"0": 0, "1": 1, "2": 2}


def test_among_more_known_labels_0_and_1_are_two_of_them(write):
    known = {"multi_label": True, "known": KnownLabels((0, 1, 2), of_model=True)}
    assert given_examples(["a text"], [[0, 1]], **known).labels == ["0|1"]
    assert read_examples(write(table(["[0, 1]"] * 2)), **known).labels == ["0|1"] * 2
    with pytest.raises(InputError, match="2 columns, where 3 are needed"):
        given_examples(["a text"], np.array([[0, 1]]), **known)


def test_real_sets_read_right(shared):
    banking = read(shared / "data/nlupp_banking/all.parquet")
    assert (len(banking), len(banking.class_counts)) == (2071, 48)
    assert banking.labels.count("(none)") == 88
    assert read(shared / "hard/formats/atis").labels[0] == "hours|refund"
    assert "hours|refund" in read(shared / "hard/formats/rasa_retrieval.yml").labels
    assert read(shared / "cases/multi_label.csv").labels[3] == "pests|watering"
