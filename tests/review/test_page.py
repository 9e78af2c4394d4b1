"""Every screen in Chromium, checked for accessibility and for width."""

import json
import re
import shutil

import grod
from grod.storage.saved import open_model
from tests import tiny
from tests.browser import fits_width
from tests.multi_label import tagged
from tests.review.pages import PHONE, check, click, name_class, press, settle, subject, visit
from tests.review.reviews import (
    MISLABELLED,
    UNKNOWN,
    contents,
    founding,
    given,
    logged,
    reviewing,
    rows_of,
    truth,
)

MARKUP = '<img src=x onerror="window.ran=1"><b>bold</b>'


def test_the_whole_loop_for_text_by_keyboard(page, tab, model, output):
    before, requests = contents(model), []
    page.on("request", lambda request: requests.append(request.url))
    visit(page, tab, "groups")
    check(page)
    *kept, _ = page.locator(".members .verbatim").all_text_contents()
    press(page, "ArrowUp", "Space")
    name_class(page, "arts")
    assert [row["text"] for row in rows_of(output)] == kept

    visit(page, tab, "suspects")
    check(page)
    assert subject(page) == MISLABELLED
    press(page, "2", "Enter", "Control+z", "Enter")
    assert rows_of(output)[-1]["label"] == "delivery"

    tab.label_sample(14)
    visit(page, tab, "sample")
    for keys in (["Enter"], ["0", "Enter"]):
        text, guess = subject(page), page.locator(".verdict .badge").inner_text()
        press(page, *keys)
        last = rows_of(output)[-1]
        expected = UNKNOWN if keys[1:] or guess in ("unknown", "out of scope") else guess
        assert (last["text"], last["label"], last["origin"]) == (text, expected, "sample")
    assert page.locator(".chart polyline").get_attribute("points").count(",") == 16
    check(page)

    visit(page, tab, "apply")
    check(page)
    shown = page.locator("main").inner_text()
    assert "Gain 1 class: arts" in shown and "Aim for 2% wrong" not in shown
    assert not re.search("--|calibrat|threshold|/", shown) and contents(model) == before
    press(page, "Control+Enter")
    assert "arts" in grod.load(model).classes_ and "live model" in page.locator("main").inner_text()
    page.get_by_role("button", name="Go back").press("Enter")
    settle(page)
    assert contents(model) == before
    assert all(url.startswith((tab.url, "data:")) for url in requests)


def test_a_complaint_is_found_explained_and_corrected(page, model, log, output):
    with log.open("a") as file:
        file.write(logged("late invoice for order 8841", 12, "delivery"))
        file.write(given(tiny.texts(3, 1)[0][0], 0, "login", "feedback"))
    with reviewing(model, log, output) as tab:
        visit(page, tab)
        check(page)
        page.keyboard.type("8841")
        press(page, "Enter", "Tab", "ArrowDown", "Tab", "Enter")
        assert subject(page) == "late invoice for order 8841"
        assert (
            "The words that decided" in (why := page.locator(".why").inner_text())
            or "familiar words" in why
        )
        check(page)
        page.keyboard.type("billing")
        press(page, "Enter")
        assert [(x["label"], x["id"]) for x in rows_of(output)] == [("billing", "run-12")]

        page.reload()
        settle(page)
        assert "8841" in subject(page)
        for rows, words in ((1, "8841"), (13, "")):
            page.go_back()
            settle(page)
            assert page.locator("dialog").count() == 0 and page.locator(".rows li").count() == rows
            assert page.get_by_role("searchbox").input_value() == words

        with log.open("a") as file:
            file.write(logged("parcel at the door", 13, "delivery"))
        click(page, "button", "Show 1 new message")
        assert page.locator(".rows .verbatim").first.text_content() == "parcel at the door"

        click(page, "link", "Labels")
        assert "billing" in page.locator(".rows li").first.locator(".disputed").inner_text()
        click(page, "checkbox", "Select all")
        check(page)
        click(page, "button", "Withdraw 2 labels")
        assert rows_of(output) == []
        press(page, "Control+z", "Control+y", "Control+z")
        assert page.locator(".rows li").count() == 2


def test_classes_are_changed(page, tab, model):
    visit(page, tab, "classes")
    check(page)
    click(page, "link", "billing")
    click(page, "button", "Rename")
    check(page)
    page.keyboard.type("login")
    press(page, "Enter")
    assert "Merge the two" in page.locator("dialog").inner_text()
    page.get_by_label("New name").fill("money")
    press(page, "Enter")
    click(page, "button", "Describe")
    page.keyboard.type("about bills")
    click(page, "button", "Save")
    check(page)
    click(page, "button", "Remove")
    click(page, "button", "Remove")
    assert page.locator(".classes tbody tr").count() == 2
    press(page, "Control+z")
    visit(page, tab, "classes?label=login")
    click(page, "button", "Merge")
    page.keyboard.type("mon")
    press(page, "ArrowDown", "Enter")
    click(page, "button", "Merge")
    assert page.locator("h1").inner_text() == "money"
    click(page, "link", "Apply")
    click(page, "button", "Apply to the live model")
    assert open_model(model).labels == ["money", "delivery"]
    assert open_model(model).info.descriptions == {"money": "about bills"}


def test_the_whole_loop_for_photos_on_a_phone(page, photo_model, photos, output):
    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme="dark")
    with reviewing(photo_model, photos, output) as tab:
        visit(page, tab)
        check(page)
        click(page, "link", ".png")
        check(page)
        click(page, "link", "Enlarge")
        assert page.locator(".enlarged img").bounding_box()["width"] == PHONE["width"]
        for _ in range(2):
            click(page, "button", "Close")
        click(page, "link", "Groups")
        members = page.locator(".members img").count()
        click(page, "checkbox", ".png")
        check(page)
        page.get_by_role("combobox").fill("white")
        click(page, "option", "New class: white")
        assert [row["label"] for row in rows_of(output)] == ["white"] * (members - 1)
        click(page, "link", "Suspects")
        click(page, "button", "blue")
        click(page, "link", "Random sample")
        click(page, "button", "Out of scope")
        check(page)
        click(page, "link", "Apply")
        check(page)
        click(page, "button", "Apply to the live model")
    assert "white" in grod.load(photo_model).classes_


def test_a_model_is_made_from_nothing(page, backbone, output, tmp_path):
    data = tiny.write_csv(tmp_path / "data.csv", tiny.texts(30, seed=1)[0])
    with founding(model := tmp_path / "new", data, output, backbone("bert")) as tab:
        visit(page, tab)
        name_class(page, truth(page.locator(".members .verbatim").first.text_content()))
        for _ in range(25):
            asked = tab.go("teach")["question"]["input"]
            tab.act("label", label=truth(asked["text"]), seen=[asked["id"]])
        click(page, "link", "Teach")
        skipped = subject(page)
        click(page, "button", "Skip it")
        assert subject(page) != skipped and "guessed right, likely" in page.inner_text("#figures")
        check(page)
        click(page, "link", "Save the model")
        click(page, "button", "Save the model")
    assert open_model(model).labels == list(tiny.TOPICS)


def test_several_labels_are_ticked(page, tagging_model, output, tmp_path):
    data = tiny.write_csv(tmp_path / "data.csv", tagged.texts(20, seed=1)[0])
    with reviewing(tagging_model, data, output) as tab:
        visit(page, tab, "sample")
        press(page, "0", "1")
        first = page.locator("label.choice").first.inner_text().split()[0]
        name_class(page, "urgent")
        assert not output.exists()
        check(page)
        press(page, "Enter")
        assert [row["label"] for row in rows_of(output)] == [f"{first}|urgent"]
        click(page, "link", "Labels")
        assert page.locator(".rows .badge").all_inner_texts() == [first, "urgent"]


def test_markup_stays_text_and_large_type_fits_a_phone(page, model, tmp_path, output):
    text, name = f"{MARKUP} zebra\n{'w' * 300}", MARKUP + "n" * 200
    (log := tmp_path / "log.jsonl").write_text((json.dumps({"text": text}) + "\n") * 30)
    page.set_viewport_size(PHONE)
    with reviewing(model, log, output) as tab:
        visit(page, tab, "sample")
        page.evaluate("document.documentElement.style.fontSize = '200%'")
        assert subject(page) == text
        page.get_by_role("combobox").fill(name)
        press(page, "Enter", "Enter")
        key = tab.id_of(text)
        for address in (
            "sample",
            "groups/1",
            "messages",
            "labels",
            "classes",
            "apply",
            f"labels?open={key}",
        ):
            visit(page, tab, address)
            assert MARKUP in page.locator("#page").inner_text(), address
            assert page.locator("img").count() == 0 and fits_width(page), address
    assert {(row["text"], row["label"]) for row in rows_of(output)} == {(text, name)}


def test_an_empty_log_fills_by_itself(page, model, tmp_path, output):
    (log := tmp_path / "log.jsonl").touch()
    with reviewing(model, log, output) as tab:
        for view, words in (
            ("apply", "Nothing to apply"),
            ("sample", "no messages yet"),
            ("groups", "no messages yet"),
        ):
            visit(page, tab, view)
            assert words in page.locator("main").inner_text()
        log.write_text(logged(tiny.texts()[0][0], 0, "billing"))
        page.get_by_text("Nothing was unknown").wait_for()


def test_a_changed_model_is_announced_and_a_stopped_review_says_so(
    page, model, traffic, output, grod_cli
):
    with reviewing(model, traffic, output) as tab:
        visit(page, tab, "sample")
        grod_cli("update", model, "--rename-class", "billing=money")
        click(page, "button", "Load the new model")
        assert page.get_by_role("button", name="money").count() == 1
    press(page, "Enter")
    assert "that was not done" in page.get_by_role("alert").inner_text()


def test_a_model_without_its_examples_says_where_they_were(page, model, traffic, trained_on_texts):
    data = trained_on_texts.with_name("train.csv")
    moved = shutil.move(data, traffic.with_name("moved.csv"))
    try:
        with reviewing(model, traffic, traffic.with_name("labels.csv")) as tab:
            visit(page, tab, "suspects")
            assert str(data) in page.locator("main").text_content()
    finally:
        shutil.move(moved, data)


def test_a_model_that_cannot_learn_still_collects_labels(page, backbone, traffic, output, tmp_path):
    classifier = grod.Classifier(backbone("bert"), method="frozen", score="msp", verbose=False)
    classifier.fit(*tiny.texts()).save(tmp_path / "fixed")
    with reviewing(tmp_path / "fixed", traffic, output) as tab:
        visit(page, tab, "sample")
        press(page, "Enter")
        click(page, "link", "Apply")
        assert "grod calibrate" in page.locator("main").text_content()
    assert len(rows_of(output)) == 1
