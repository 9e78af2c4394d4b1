import pytest

from tests.browser import browser_page, fits_width
from tests.serving.fakes import BLUE, ColourModel, png, serving


@pytest.fixture(scope="module")
def page():
    with browser_page(width=390, height=750) as page:
        yield page


def classify(page):
    """The results so far, newest first."""
    page.get_by_role("button", name="Classify").click()
    page.locator("button:enabled").wait_for()
    return page.get_by_role("article").all()


def execute_example(page):
    page.get_by_role("button", name="post /predict").first.click()
    page.get_by_role("button", name="Try it out").click()
    with page.expect_response("**/predict*") as answer:
        page.get_by_role("button", name="Execute").click()
    return answer.value


def verdict(result):
    return result.get_by_role("heading", level=2).inner_text()


def test_answers_are_explained_and_markup_stays_text(page):
    with serving(ColourModel()) as client:
        page.goto(str(client.base_url))
        page.get_by_label("Each line").check()
        page.get_by_role("textbox", name="Message").fill("blue\n\n<i>weather</i>\n")
        blue, weather = classify(page)
        assert verdict(blue) == BLUE and "likeliest, at 90%" in blue.inner_text()
        assert verdict(weather) == "unknown"
        for words in ("<i>weather</i>", "above that of 99% of known", "closest class is"):
            assert words in weather.inner_text()
        assert page.get_by_label("API key").is_hidden()
        assert client.get("/health").json()["drift"]["recent_inputs"] == 0


def test_an_input_between_two_classes_is_not_called_out_of_distribution(page):
    with serving(ColourModel(max_error=0.1)) as client:
        page.goto(str(client.base_url))
        page.get_by_role("textbox", name="Message").fill("purple")
        (purple,) = classify(page)
        assert "torn between" in purple.inner_text() and "OOD" not in purple.inner_text()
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
        assert fits_width(page)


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


def test_both_pages_work_behind_a_path_prefix(page):
    def proxy(route):
        inner = route.request.url.replace("/models/desk/", "/", 1)
        if inner == route.request.url:
            route.fulfill(status=404)
        else:
            route.fulfill(response=route.fetch(url=inner))

    with serving(ColourModel()) as client, page.context.browser.new_context() as context:
        context.route("**", proxy)
        page = context.new_page()
        page.goto(str(client.base_url.join("/models/desk/")))
        page.get_by_role("textbox", name="Message").fill("red")
        assert list(map(verdict, classify(page))) == ["red"]
        page.get_by_role("link", name="API").click()
        answer = execute_example(page)
        assert (answer.status, "/models/desk/predict" in answer.url) == (200, True)


def test_the_api_docs_work_from_this_server_alone(page):
    with serving(ColourModel(), max_inputs=77) as client:
        page.goto(str(client.base_url.join("/docs")))
        assert len(execute_example(page).json()["predictions"]) == 3
        content = page.locator("main").inner_text()
        assert all(words in content for words in ("413", "77 inputs", "conformal p-value"))
        assert fits_width(page)
        loaded = page.evaluate("performance.getEntriesByType('resource').map(r => r.name)")
        assert loaded and all(url.startswith(str(client.base_url)) for url in loaded)
