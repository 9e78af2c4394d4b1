import base64
import importlib.util
import json
import re
import shutil

import numpy as np
import pytest

from grod.detector.calibration import Calibration
from grod.report.charts import draw_charts
from grod.report.findings import Findings
from grod.report.page import render_report
from tests import tiny
from tests.browser import browser_page, fits_width, serious_violations
from tests.report import cases

MARKUP = '<script>document.title="ran"</script><img src="missing.png">&amp;{{ 7*7 }}'


@pytest.mark.filterwarnings("error::UserWarning")  # such as a missing glyph
def test_in_a_browser_users_text_stays_text_and_150_classes_fit(tmp_path):
    labels = [MARKUP, r"$\frac{$ 退款", "_c\u202e\ud800"]
    few = render_report(cases.small(labels, MARKUP, MARKUP), MARKUP)
    rng = np.random.default_rng(0)
    rows = [("word" * 200, rng.integers(150), 0.9, rng.uniform(0, 21)) for _ in range(150)]
    names = [f"class_{k}" * 8 for k in range(150)]
    many = render_report(cases.evaluation(names, range(150), rows), "many")
    with browser_page(width=390) as page:
        requests = []
        page.on("request", lambda request: requests.append(request.url))

        def show(html, charts):
            (tmp_path / "report.html").write_text(html, encoding="utf-8")
            page.goto((tmp_path / "report.html").as_uri())
            drawn = page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")
            assert drawn == [True] * charts
            assert fits_width(page)
            tables = "[...document.querySelectorAll('.scroll')]"
            assert page.evaluate(f"{tables}.every(box => box.scrollWidth <= box.clientWidth)")

        show(few, charts=5)
        assert page.locator("script").count() == 0 and serious_violations(page) == []
        assert page.locator("h1").inner_text() == MARKUP
        assert MARKUP + "sure and wrong" in page.locator("#mistakes").inner_text()
        legend = page.locator("#classes .legend bdi").all_inner_texts()
        assert set(legend) == {MARKUP, labels[1], r"_c\u202e\ud800", f"unknown: {MARKUP}"}

        show(many, charts=3)
        assert page.locator("#rejection tbody tr").count() == 150
        assert "No unknown inputs were given" in page.locator("#summary").inner_text()

        show(render_report(cases.traffic(calibration=cases.BOUNDED), "traffic"), charts=4)
        routed, wrong, _ = page.locator(".tiles .card").all_inner_texts()
        assert serious_violations(page) == []
        page.emulate_media(color_scheme="dark")
        page.set_viewport_size({"width": 1100, "height": 800})
        assert serious_violations(page) == []
        assert "grod calibrate traffic --reject-rate 0.1" in page.locator("#rates").inner_text()
        assert routed.split("\n")[:2] == ["50.0%", "of traffic routed to a class"]
        assert wrong.endswith("of routed inputs wrong\n50 of 100; likely 40% to 60%")
        rates = page.locator("#rates td:first-child").all_inner_texts()
        assert rates == ["Target error 10% (this model)", "5%", "10%", "20%"]
        assert all(url.startswith("data:") or url.endswith("/report.html") for url in requests)


def test_the_trade_off_marks_the_figure_that_the_summary_gives():
    chart = draw_charts(Findings(cases.small()))["trade_off"]
    drawn = re.findall("<!-- (.*?) -->", base64.b64decode(chart.uri.partition(",")[2]).decode())
    assert {"Unknowns caught", "33.3%"} <= set(drawn)
    assert [key.name for key in chart.legend] == ["unknown: far"]


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_traffic_of_which_nothing_is_routed_still_gives_a_page():
    strict = Calibration([0] * 19, 0.05)
    assert "routes none" in render_report(cases.traffic(1, 0, 1, 1, strict), "model")


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_one_row_with_no_threshold_still_gives_a_page():
    row = [("text", 0, 0.9, 0)]
    html = render_report(
        cases.evaluation(["a", "b"], [0], row, {"far": row}, Calibration([], 0.05)), "model"
    )
    assert "It has no threshold" in html
    assert "too few distinct inputs" in html


def test_evaluate_writes_a_report_with_thumbnails(grod_cli, image_model, tmp_path):
    pictures, labels = tiny.images(3, seed=1)
    test = tiny.write_folders(tmp_path / "test", pictures, labels[::-1])
    odd = tiny.write_folders(tmp_path / "odd", tiny.odd_images(3), ["odd"] * 3)
    report = tmp_path / "new" / "report.html"
    result = grod_cli("evaluate", image_model, test, "--ood", odd, "--json", "--report", report)
    assert result.status == 0, result.err
    html = report.read_text(encoding="utf-8")
    assert f"<b>{json.loads(result.out)['accuracy']:.1%}</b>" in html
    assert 'class="thumbnail" src="data:image/jpeg;base64,' in html
    mistakes = html.partition('id="mistakes"')[2]
    assert re.search(r">(blue|red)/\d\.png<", mistakes) and str(tmp_path) not in mistakes
    assert list(report.parent.iterdir()) == [report]


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("test.csv", "which this command reads"),
        ("link.html", "which this command reads"),
        ("model/report.html", "which this command reads"),
        ("notes.txt", "not an .html file"),
        ("notes.txt/report.html", "Cannot write"),
        (".", "is a folder"),
    ],
)
def test_a_bad_destination_is_refused(grod_cli, text_model, tmp_path, target, message):
    model = shutil.copytree(text_model, tmp_path / "model")
    test = tiny.write_csv(tmp_path / "test.csv", *tiny.texts(2))
    (tmp_path / "link.html").symlink_to(test)
    (tmp_path / "notes.txt").write_text("mine")

    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    before = files()
    result = grod_cli("evaluate", model, test, "--report", tmp_path / target)
    assert (result.status, result.out) == (2, "")
    assert message in result.err
    assert files() == before


def test_a_failed_evaluation_keeps_the_earlier_report(grod_cli, text_model, tmp_path):
    report = tmp_path / "report.html"
    report.write_text("earlier")
    assert grod_cli("evaluate", text_model, tmp_path / "none.csv", "--report", report).status == 2
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_missing_extra_is_named_before_the_model_is_opened(grod_cli, tmp_path, monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name, *a: None if name == "jinja2" else find(name, *a)
    )
    result = grod_cli("evaluate", tmp_path / "none", "none.csv", "--report", tmp_path / "r.html")
    assert result.status == 2
    assert "'report' extra" in result.err
