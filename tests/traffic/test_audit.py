import json
from pathlib import Path

import pytest

import grod
from tests import tiny

RELEASED = Path(__file__).parents[1] / "product/released/format-1"
FLIPS = {4: "login", 30: "delivery", 77: "billing"}  # by position, from 0


def flipped():
    texts, labels = tiny.texts()
    return texts, [FLIPS.get(i, label) for i, label in enumerate(labels)]


def test_wrong_labels_lead_the_suspects(backbone, frozen, tmp_path, grod_json, grod_cli):
    (texts, labels), truth = flipped(), tiny.texts()[1]
    data = tiny.write_csv(tmp_path / "train.csv", texts, labels)
    found = grod_json("audit", data, "--backbone", backbone("bert"))
    top = found["suspects"][:3]
    assert {(s["row"], s["index"], s["label"], s["suggested"], s["text"]) for s in top} == {
        (i + 1, i, label, truth[i], texts[i]) for i, label in FLIPS.items()
    }
    scores = [s["score"] for s in found["suspects"]]
    assert scores == sorted(scores, reverse=True) and 0 < scores[-1] <= scores[0] <= 1
    model = frozen(texts, labels, keep_examples=True)
    model.save(tmp_path / "model")
    assert model.audit() == grod_json("audit", tmp_path / "model") == found
    assert texts[30] in grod_cli("audit", tmp_path / "model").out


# With a pretrained view, and with only a lower layer.
@pytest.mark.parametrize(("layers", "found_at_least"), [(1, 3), (2, 2)])
def test_fine_tuning_on_wrong_labels_does_not_hide_them(backbone, layers, found_at_least):
    options = {**tiny.QUICK, "epochs": 6, "method": "ce", "train_layers": layers}
    found = grod.Classifier(backbone("bert"), **options).fit(*flipped()).audit()
    assert len({s["row"] - 1 for s in found["suspects"][:3]} & set(FLIPS)) >= found_at_least


def test_a_wrong_label_among_images(backbone, tmp_path, grod_json):
    pictures, labels = tiny.images(10)
    folder = tiny.write_folders(tmp_path / "photos", pictures, ["red", *labels[1:]])
    first = grod_json("audit", folder, "--backbone", backbone("vit"))["suspects"][0]
    assert (Path(first["path"]).name, first["label"], first["suggested"]) == (
        "0.png",
        "red",
        "blue",
    )


def test_duplicates_conflict_and_only_the_wrong_copy_is_suspect(frozen):
    texts, labels = tiny.texts()
    found = frozen([*texts, texts[0].upper(), texts[1]], [*labels, "login", labels[1]]).audit()
    assert [(c["rows"], c["labels"]) for c in found["conflicts"]] == [
        ([1, 121], ["billing", "login"])
    ]
    assert {1, 121} & {s["row"] for s in found["suspects"]} == {121}


def test_overlapping_and_tiny_classes_are_named(frozen):
    texts, labels = tiny.texts()
    labels = ["invoices" if x == "billing" and i % 2 else x for i, x in enumerate(labels)]
    found = frozen([*texts, *tiny.off_topic(3)], [*labels, *["odd"] * 3]).audit()
    assert found["confused"][0]["classes"] == ["billing", "invoices"]
    assert "odd" in found["needs_examples"] and "login" not in found["needs_examples"]
    assert found["classes"]["odd"]["rows"] == 3
    assert found["classes"]["billing"]["recall"] < 0.8 < found["classes"]["login"]["recall"]


def test_a_row_added_later_is_traced_to_its_file(desk, tmp_path):
    known = tiny.texts(1, seed=5)[0][0]
    more = tiny.write_csv(tmp_path / "more.csv", [*tiny.off_topic(8), known], ["(unknown)"] * 9)
    suspects = grod.load(desk).update(more).audit()["suspects"]
    (suspect,) = (each for each in suspects if each["index"] >= 120)
    assert suspect == suspects[0]
    assert (suspect["source"], suspect["row"], suspect["index"]) == (str(more), 9, 128)
    assert (suspect["label"], suspect["suggested"]) == ("(unknown)", "billing")


def test_labels_stay_numbers_in_python(frozen):
    texts, labels = flipped()
    found = frozen(texts, [list(tiny.TOPICS).index(label) for label in labels]).audit()
    assert {(s["row"], s["label"]) for s in found["suspects"]} >= {(5, 2), (31, 1)}
    assert list(json.loads(json.dumps(found))["classes"]) == list(map(str, found["classes"]))
    assert list(found["classes"]) == [0, 1, 2]


def test_clean_data_is_an_answer(colours, grod_cli):
    result = grod_cli("audit", colours)
    assert result.status == 0 and "Found no likely wrong labels" in result.out


def test_an_export_is_audited_unless_it_has_no_examples(frozen, tmp_path, grod_json, refusal):
    pictures, labels = tiny.images(10)
    model = frozen(pictures, ["red", *labels[1:]])
    model.export(tmp_path / "full")
    assert grod_json("audit", tmp_path / "full")["suspects"][0]["row"] == 1
    model.export(tmp_path / "bare", examples=False)
    assert "no examples" in refusal("audit", tmp_path / "bare")
    found = grod.load(tmp_path / "bare").discover([*tiny.odd_images(5), *pictures[1:]])
    assert found["groups"][0]["rows"] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("name", ["text", "text-export", "text-kept-head"])
def test_a_model_with_only_fine_tuned_embeddings_points_to_its_data(name, refusal):
    assert "Audit the data" in refusal("audit", RELEASED / name)


def test_bad_input_gets_one_message(desk, backbone, tmp_path, refusal):
    texts, labels = tiny.texts(2)
    tiny_bert = ("--backbone", backbone("bert"))
    assert "label" in refusal("audit", tiny.write_csv(tmp_path / "bare.csv", texts))
    data = tiny.write_csv(tmp_path / "train.csv", texts, labels)
    assert "not a label" in refusal("audit", data, "--unknown-label", "oos", *tiny_bert)
    few = tiny.write_csv(tmp_path / "few.csv", texts[:3], labels[:3])
    assert "row" in refusal("audit", few, *tiny_bert)
    assert "is a model" in refusal("audit", desk, *tiny_bert)
    assert "gone.csv" in refusal("audit", "nowhere/gone.csv")
