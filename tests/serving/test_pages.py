import pytest

from grod.serving.reloading import ModelFolder
from tests.browser import browser_page, fits_width, serious_violations
from tests.serving.fakes import (
    BLUE,
    ColourModel,
    logged,
    open_colours,
    png,
    save,
    serving,
    serving_folder,
    wait_until,
)
from tests.serving.proxy import PROXY_BODY_BYTES, behind_nginx


@pytest.fixture(scope="module")
def page():
    with browser_page(width=390, height=750) as page:
        yield page


def classify(page):
    """The results so far, newest first."""
    page.get_by_role("button", name="Classify").click()
    page.locator(".primary:enabled").wait_for()
    return page.get_by_role("article").all()


def try_lines(page, url, *lines):
    page.goto(str(url))
    page.get_by_label("Each line").check()
    page.get_by_role("textbox", name="Message").fill("\n".join(lines))
    return classify(page)


def is_accessible(page):
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        assert serious_violations(page) == []
    return fits_width(page)


def execute_example(page):
    page.get_by_role("button", name="post /predict").first.click()
    page.get_by_role("button", name="Try it out").click()
    with page.expect_response("**/predict*") as answer:
        page.get_by_role("button", name="Execute").click()
    return answer.value


def verdict(result):
    return result.locator(".badge").inner_text()


def test_answers_are_explained_and_markup_stays_text(page):
    with serving(ColourModel()) as client:
        blue, weather = try_lines(page, client.base_url, "blue", "", "<i>weather</i>", "")
        assert verdict(blue) == BLUE and "likeliest, at 90%" in blue.inner_text()
        assert verdict(weather) == "unknown"
        for words in ("<i>weather</i>", "stranger than 99% of known", "closest class is"):
            assert words in weather.inner_text()
        assert page.get_by_label("API key").is_hidden()
        assert client.get("/health").json()["drift"]["recent_inputs"] == 0


def test_an_input_between_two_classes_is_not_called_out_of_distribution(page):
    with serving(ColourModel(max_error=0.1)) as client:
        page.goto(str(client.base_url))
        page.get_by_role("textbox", name="Message").fill("purple")
        (purple,) = classify(page)
        assert "torn between" in purple.inner_text() and "stranger" not in purple.inner_text()
        assert "no more than 10% of the classes" in page.locator("main").inner_text()


def test_a_long_message_of_several_lines_is_one_input_whose_result_is_in_view(page):
    model, message = ColourModel(), "line\n" * 200 + "x" * 500
    with serving(model) as client:
        page.goto(str(client.base_url))
        page.get_by_role("textbox", name="Message").fill(message)
        page.keyboard.press("Control+Enter")
        page.get_by_text("read only its beginning").wait_for()
        assert model.batches == [[message]]
        assert 0 < page.get_by_role("heading", level=2).bounding_box()["y"] < 700
        assert is_accessible(page)


def test_a_missing_or_wrong_key_leads_to_its_field(page):
    files = [
        {"name": name, "mimeType": "image/png", "buffer": content}
        for name, content in (("rose.png", png("red")), ("broken.png", b"?"))
    ]
    with serving(ColourModel("image"), api_key="sesame") as client:
        page.goto(str(client.base_url))
        page.get_by_label("Images").set_input_files(files)
        key = page.get_by_label("API key")
        for typed, advice in (("", "needs its"), ("ключ", "Latin"), ("sesam", "not this server")):
            key.fill(typed)
            assert classify(page) == []
            assert advice in page.get_by_role("alert").inner_text()
            assert key.evaluate("field => field === document.activeElement")
        key.fill("sesame")
        rose, broken = classify(page)
        assert verdict(rose) == "red" and "rose.png" in rose.inner_text()
        assert verdict(broken) == "error" and "cannot read the image" in broken.inner_text()
        assert serious_violations(page) == []


def test_vectors_are_pasted_as_programs_print_them(page):
    with serving(ColourModel("vector")) as client:
        page.goto(str(client.base_url))
        field = page.get_by_role("textbox", name="Vectors")
        assert "list of 3 numbers" in page.locator("#vector-help:not(:empty)").inner_text()
        for typed, advice in (("", "Paste"), ("[1, 2, nan]", "nan"), ("[[1, 2, 3], [1", "bracket")):
            field.fill(typed)
            assert classify(page) == [] and advice in page.get_by_role("alert").inner_text()
        for typed in ("[[255, 0, 0], [1, 2]]", "[2.55e+02 0.\n 0.]\n[1 2]", "255,0,0\n\n1\t2\n"):
            field.fill(typed)
            red, short, *_ = classify(page)
            assert verdict(red) == "red" and "[255, 0, 0]" in red.inner_text()
            assert "the model takes 3" in short.inner_text()
        assert len(page.get_by_role("article").all()) == 6 and fits_width(page)


def test_an_accepted_input_says_how_near_the_threshold_it_is(page):
    with serving(ColourModel()) as client:
        red, blue, both = try_lines(page, client.base_url, "red", "blue", "red and blue")
        assert "well inside" in red.inner_text() and "only just" not in red.inner_text()
        assert "only just" in blue.inner_text() and "nearly “unknown”" in blue.inner_text()
        places = [card.locator(".track i").bounding_box()["x"] for card in (red, blue, both)]
        assert places[0] < places[1] < page.viewport_size["width"] / 2 < places[2]
        assert "Separate parts of it ask for" in both.inner_text() and BLUE in both.inner_text()
        page.get_by_text("Its 2 classes").click()
        assert page.get_by_role("listitem").all_inner_texts() == ["red\nwarm", BLUE]
        assert is_accessible(page)


def test_a_threshold_that_no_rows_have_set_gives_no_share_of_known_inputs(page):
    with serving(ColourModel(stated_rate=None)) as client:
        (weather,) = try_lines(page, client.base_url, "weather")
        assert "unlike what" in weather.inner_text() and "known inputs" not in weather.inner_text()


def test_answers_of_an_earlier_model_are_marked_and_the_classes_follow(page, tmp_path):
    first = save(tmp_path / "model")
    with serving_folder(ModelFolder(tmp_path / "model", open_colours), poll_seconds=0.01) as client:
        try_lines(page, client.base_url, "red")
        second = save(tmp_path / "model", red="crimson")
        wait_until(lambda: client.get("/health").json()["model"] == second)
        new, old = classify(page)
        assert (verdict(new), verdict(old)) == ("crimson", "red")
        assert f"earlier model, {first}" in old.inner_text() and "earlier" not in new.inner_text()
        assert "crimson" in page.locator("#classes").text_content()


def test_a_paste_past_the_limits_shows_progress_and_an_overview(page):
    model, lines = ColourModel(), ["red", "x" * 2000, "blue", "red", "wait", "red"]
    with serving(model, max_inputs=2, max_body_bytes=1000) as client:
        page.goto(str(client.base_url))
        page.get_by_label("Each line").check()
        page.get_by_role("textbox", name="Message").fill("\n".join(lines))
        page.keyboard.press("Control+Enter")
        page.get_by_text("4 of 6", exact=True).wait_for()
        page.get_by_role("button", name="Stop").click()
        model.gate.set()
        page.get_by_role("status").get_by_text("5 of 6 inputs decided").wait_for()
        counts = [" ".join(x.split()) for x in page.locator(".overview button").all_inner_texts()]
        assert counts == ["red 2", "error 1", f"{BLUE} 1", "unknown 1"]
        page.get_by_role("button", name="error").click()
        advice = page.get_by_role("article").inner_text()
        assert "Paste only its beginning" in advice and "--max-body-mb" in advice


def test_both_pages_work_behind_nginx_under_a_path_prefix(page, tmp_path):
    with (
        serving(ColourModel(), api_key="sesame") as client,
        behind_nginx(client.base_url, "/models/desk/", tmp_path) as url,
    ):
        page.goto(url.rstrip("/"))
        page.get_by_label("API key").fill("sesame")
        page.get_by_label("Each line").check()
        page.get_by_role("textbox", name="Message").fill("red\n" + "x" * 2 * PROXY_BODY_BYTES)
        red, large = classify(page)
        assert verdict(red) == "red" and "the limit of the proxy" in large.inner_text()
        page.get_by_text("Its 2 classes").wait_for()
        page.get_by_role("link", name="API").click()
        page.get_by_role("button", name="Authorize", exact=True).click()
        page.get_by_role("textbox").first.fill("sesame")
        page.get_by_role("button", name="Apply credentials").first.click()
        page.get_by_role("button", name="Close").last.click()
        answer = execute_example(page)
        assert answer.status == 200 and answer.url.startswith(f"{url}predict")


def test_the_api_docs_work_from_this_server_alone_and_log_nothing(page, tmp_path):
    with serving(ColourModel(), max_inputs=77, log=tmp_path / "log.jsonl") as client:
        page.goto(str(client.base_url.join("/docs")))
        assert len(execute_example(page).json()["predictions"]) == 3
        content = page.locator("main").inner_text()
        assert all(words in content for words in ("413", "77 inputs", "conformal p-value"))
        assert is_accessible(page)
        loaded = page.evaluate("performance.getEntriesByType('resource').map(r => r.name)")
        assert loaded and all(url.startswith(str(client.base_url)) for url in loaded)
        assert client.get("/health").json()["drift"]["recent_inputs"] == 0
    assert logged(tmp_path / "log.jsonl") == []


class Tagger(ColourModel):
    """Gives every colour that a text names, and withholds those of "purple"."""

    multi_label = True

    def answer(self, word, explain):
        labels = [x for x, name in zip(self.labels, ("red", "blue"), strict=True) if name in word]
        unknown = word in ("purple", "weather")
        fields = {"labels": labels, "label": next(iter(labels), None), "unknown": unknown}
        margin = -3.0 if word == "weather" else 2.0
        return super().answer(word, explain) | fields | {"margin": margin, "also": []}


def test_several_labels_none_and_unknown_are_told_apart(page):
    with serving(Tagger(max_error=0.1)) as client:
        cards = try_lines(page, client.base_url, "red and blue", "red", "hi", "purple", "weather")
        badges = [card.locator(".badge").all_inner_texts() for card in cards]
        assert badges == [["red", BLUE], ["red"], ["no label"], ["unknown"], ["unknown"]]
        assert [card.locator(".withheld").count() for card in cards] == [0, 1, 2, 2, 2]
        assert "not sure enough" in cards[3].inner_text() and "unlike" in cards[4].inner_text()
        assert "10% of the labels" in page.locator("#about").inner_text()
        assert "class" not in page.locator("#results").inner_text()
        page.get_by_role("button", name="red 2").click()
        assert page.get_by_role("article").count() == 2 and serious_violations(page) == []
        assert "`labels`" in client.get("/openapi.json").json()["info"]["description"]
