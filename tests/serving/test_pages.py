import pytest

from tests.browser import browser_page
from tests.serving.fakes import ColourPredictor, png, serving


@pytest.fixture(scope="module")
def page():
    with browser_page() as page:
        yield page


def classify(page):
    page.get_by_role("button", name="Classify").click()
    page.locator("#results:visible, [role=alert]:not(:empty)").wait_for()
    rows = page.locator("#results tbody tr:visible").all()
    return [row.locator("td").all_inner_texts() for row in rows]


def test_a_person_can_try_texts_and_markup_stays_text(page):
    with serving(ColourPredictor()) as client:
        page.goto(str(client.base_url))
        page.get_by_label("Texts").fill("blue\n\n<i>weather</i>\n")
        assert classify(page) == [
            ["blue", "<b>blue</b>", "<b>blue</b> (80%)", "0.500"],
            ["<i>weather</i>", "unknown", "red (90%)", "0.010"],
        ]
        assert page.get_by_label("API key").is_hidden()


def test_a_person_can_try_images_with_a_key(page):
    files = [
        {"name": name, "mimeType": "image/png", "buffer": content}
        for name, content in (("rose.png", png("red")), ("broken.png", b"?"))
    ]
    with serving(ColourPredictor("image"), api_key="sesame") as client:
        page.goto(str(client.base_url))
        page.get_by_label("Images").set_input_files(files)
        assert classify(page) == []
        assert "API key is missing" in page.get_by_role("alert").inner_text()
        page.get_by_label("API key").fill("sesame")
        rose, broken = classify(page)
        assert rose[:2] == ["rose.png", "red"]
        assert broken[0] == "broken.png" and "image" in broken[1]


def test_the_api_docs_render_from_this_server_alone(page):
    with serving(ColourPredictor()) as client:
        page.goto(str(client.base_url.join("/docs")))
        page.get_by_role("heading", name="Schemas").wait_for()
        content = page.locator("main").inner_text()
        assert all(word in content for word in ("POST /predict", "413", "p_value", "GET /health"))
        loaded = page.evaluate("performance.getEntriesByType('resource').map(r => r.name)")
        assert loaded and all(url.startswith(str(client.base_url)) for url in loaded)
