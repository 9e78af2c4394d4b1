"""Files that change under a review, and those that an earlier version left."""

import shutil
from pathlib import Path

import pytest

import grod
from grod.storage.saved import open_model
from tests import tiny
from tests.review.reviews import UNKNOWN, learnt, logged, reviewing, rows_of

RELEASED = Path(__file__).with_name("released")


def label_photos(tab, count):
    """Returns their names."""
    names = []
    while (question := tab.go("sample")["question"]) and len(names) < count:
        names.append(question["input"]["name"])
        tab.act("label", label="white", seen=[question["input"]["id"]])
    return names


def test_released_labels_open_with_their_history(model, traffic, output, grod_cli):
    shutil.copytree(RELEASED / "texts", output.parent, dirs_exist_ok=True)
    before, written = learnt(model), output.read_bytes()
    with reviewing(model, traffic, output) as tab:
        members = tab.go("groups", at=0)["group"]["members"]
        assert [each["label"] for each in members if each["stray"]] == [None]
    assert grod_cli("update", model, output).status == 0
    with reviewing(model, traffic, output) as tab:
        assert (tab.state["labels"], tab.state["waiting"], tab.alerts()) == (10, 0, {})
        assert output.read_bytes() == written
        tab.act("redo")
        assert (len(tab.label_sample()), tab.content["chart"]["rows"]) == (37, 40)
        while tab.state["undo"]:
            tab.act("undo")
        tab.act("apply")
    assert (rows_of(output), learnt(model)) == ([], before)


def test_released_photos_open_even_with_a_copy_lost(photo_model, photos, output):
    shutil.copytree(RELEASED / "photos", output.parent, dirs_exist_ok=True)
    (output.parent / rows_of(output)[0]["path"]).unlink()
    with reviewing(photo_model, photos, output) as tab:
        assert (len(label_photos(tab, 99)), tab.alerts()) == (14, {})
        assert tab.act("apply")["waiting"] == 0
    assert [row["label"] for row in rows_of(output)[:2]] == ["white", "red"]


def test_a_photo_that_the_log_deletes_is_passed_over(photo_model, photos, output, tmp_path):
    lines = (logged(f"photos/all/{i}.png", i, "red", kind="image") for i in range(17))
    (log := tmp_path / "log.jsonl").write_text("".join(lines))
    with reviewing(photo_model, log, output) as tab:
        assert "1 deleted or damaged photo" in tab.alerts()["skipped"]
        (kept,) = label_photos(tab, 1)
        asked = tab.content["question"]["input"]
        for name in (kept, asked["name"]):
            (photos / name).unlink()
        assert "has been deleted" in tab.send("label", label="red", seen=[asked["id"]]).text
        assert len(label_photos(tab, 99)) == 14
        assert [row["id"] for row in tab.go("messages")["rows"] if "gone" in row] == [asked["id"]]
        assert tab.get(f"inputs/{asked['id']}")["why"]
        assert tab.act("apply")["waiting"] == 0
    assert Path(rows_of(output)[0]["path"]).name.startswith(f"{Path(kept).stem}-")


def test_a_file_that_is_added_to_the_folder_shifts_nothing(photo_model, photos, output):
    with reviewing(photo_model, photos, output) as tab:
        first = label_photos(tab, 10)
    tiny.odd_images(1, seed=9)[0].save(photos / "0-new.png")
    with reviewing(photo_model, photos, output) as tab:
        assert sorted(first + label_photos(tab, 99)) == sorted(x.name for x in photos.iterdir())


def test_a_preview_encodes_no_photo(photo_model, photos, output, encoded):
    with reviewing(photo_model, photos, output) as tab:
        encoded.clear()
        for _ in range(2):
            label_photos(tab, 5)
            assert tab.act("preview")["new_classes"] == ["white"]
        tab.act("apply")
    assert encoded == []


def test_a_file_with_only_text_and_label_is_taught_but_backs_no_bound(model, traffic, output):
    typed = (
        "\ufeffLabel;Text;Note\r\narts;zebra poem;from Ada\r\n;opera;ask\r\nOut of scope;comet;\r\n"
    )
    output.write_bytes(typed.encode())
    with reviewing(model, traffic, output) as tab:
        alerts = tab.alerts()
        assert tab.act("apply")["counts"]["sample"] == 0
        assert "(row 2)" in alerts["unusable"]
    assert [(x["text"], x["label"], x["origin"], x["Note"]) for x in rows_of(output)] == [
        ("zebra poem", "arts", "search", "from Ada"),
        ("comet", UNKNOWN, "search", ""),
        ("opera", "", "", "ask"),
    ]
    assert "arts" in open_model(model).labels
    assert [x.read_bytes() for x in output.with_suffix(".review").glob("edited-*")] == [
        typed.encode()
    ]


def test_deleted_columns_come_back_from_the_history(tab, output):
    tab.act("label", label="arts")
    tab.label_sample(3)
    rows = rows_of(output)
    tiny.write_csv(
        output, [*(x["text"] for x in rows), "comet"], [*(x["label"] for x in rows), "arts"]
    )
    assert "how 1 label came about" in tab.alerts()["typed"]
    tab.give(tab.texts("messages", by="model")[0], "login")
    assert all(row in rows_of(output) for row in rows)


def test_an_unreadable_file_stops_only_the_saving(tab, output):
    tab.label_sample(1)
    good = output.read_bytes()
    output.write_bytes(bad := good + "café,arts\n".encode("cp1252"))
    assert "UTF-8" in tab.alerts()["labels"] and tab.go("sample")
    assert (tab.send("label", label="login").status_code, output.read_bytes()) == (422, bad)
    output.write_bytes(good)
    assert (len(tab.label_sample(1)), tab.alerts()) == (1, {})


@pytest.mark.parametrize("retrained", [False, True])
def test_a_model_that_another_command_changed_is_loaded(
    tab, model, grod_cli, backbone, encoded, retrained
):
    tab.label_sample(2, "billing")
    if retrained:
        classifier = grod.Classifier(backbone("roberta"), method="frozen", verbose=False)
        classifier.fit(*tiny.texts()).save(model, overwrite=True)
    assert grod_cli("update", model, "--rename-class", "billing=money").status == 0
    assert "Something else has changed" in tab.alerts()["model"]
    encoded.clear()
    tab.act("reload")
    assert (len(encoded) >= 40) == retrained
    assert (tab.act("apply")["waiting"], tab.alerts()) == (0, {})
    assert open_model(model).detector.bank.class_sizes[0] == 42
    assert open_model(model).labels == ["money", "delivery", "login"]


@pytest.mark.parametrize("name", ["text-tuned", "text-bounded", "text-energy", "text-int8-export"])
def test_every_screen_works_on_a_released_model(name, traffic, output, tmp_path):
    released = Path(__file__).parents[1] / "product" / "released" / "format-2" / name
    with reviewing(shutil.copytree(released, tmp_path / name), traffic, output) as tab:
        key = tab.label_sample(3, "arts")[0]["input"]["id"]
        assert tab.get(f"inputs/{key}")["why"]["classes"]
        for view in tab.state["views"]:
            tab.go(view, label="arts")
        assert tab.content["obstacle"] or tab.act("apply", max_error=0)["waiting"] == 0
