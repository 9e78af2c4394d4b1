from dataclasses import replace

import numpy as np
import pytest

from grod.detector.bank import UNKNOWN
from grod.detector.decisions import Decisions
from grod.detector.routing import ErrorBound, Traffic
from grod.report.findings import Limit
from grod.report.label_findings import LabelFindings
from grod.report.label_summary import label_summary
from grod.report.page import render_report
from grod.traffic.routed import Share
from tests import tiny
from tests.browser import browser_page, fits_width, serious_violations
from tests.multi_label import tagged
from tests.report import cases

LABELS = ["a", "b", "<i>c"]
CALIBRATION = replace(cases.CALIBRATION, cuts=np.full(3, 0.5))
# The text, the true labels or None for an unknown, the probabilities, and the OOD score.
ROWS = [
    *[("right", [1, 1, 0], [0.99, 0.98, 0.1], 1)] * 5,
    ("has none", [0, 0, 0], [0.1, 0.1, 0.1], 1),
    ("slightly spurious", [1, 0, 0], [0.99, 0.6, 0.1], 1),
    ("spurious", [0, 0, 0], [0.1, 0.9, 0.7], 1),
    ("slightly missing", [1, 0, 1], [0.99, 0.1, 0.4], 1),
    ("missing", [1, 0, 1], [0.3, 0.1, 0.02], 1),
    ("rejected", [0, 1, 1], [0.1, 0.9, 0.2], 30),
    ("let in", None, [0.8, 0.1, 0.1], 2),
    ("caught", None, [0.8, 0.1, 0.1], 40),
]


def evaluation(rows=ROWS, calibration=CALIBRATION):
    texts, truth, probabilities, scores = zip(*rows, strict=True)
    classes = [UNKNOWN if marks is None else 0 for marks in truth]
    found = cases.evaluation(LABELS, classes, [(text, 0, 1, 0) for text in texts])
    found.model.detector.calibration = calibration
    decisions = Decisions.of(np.array(probabilities), np.array(scores, float), multi_label=True)
    marks = np.array([each or [0, 0, 0] for each in truth], bool)
    every = replace(found.known, decisions=calibration.decide(decisions), marks=marks)
    known, unknown = (every.take(np.flatnonzero(every.classes == k)) for k in (0, UNKNOWN))
    if not len(unknown.classes):
        return replace(found, known=known)
    return replace(found, known=known, ood={"other": unknown}, traffic=every)


def test_each_label_is_counted_and_the_weakest_comes_first():
    results = LabelFindings(evaluation()).by_label()
    assert [(x.label, x.precision, x.recall, x.missing, x.spurious) for x in results] == [
        ("<i>c", Share(0, 1), Share(0, 3), 3, 1),
        ("b", Share(5, 7), Share(5, 6), 1, 2),
        ("a", Share(7, 8), Share(7, 8), 1, 1),
    ]


def test_mistakes_are_spurious_and_missing_labels_with_the_worst_first():
    findings = LabelFindings(evaluation())

    def shown(mistakes):
        return [(each.input, each.truth, each.guess, each.confidence) for each in mistakes.worst]

    assert shown(findings.spurious_labels()) == [
        ("spurious", "(none)", "b, <i>c", 0.9),
        ("slightly spurious", "a", "b", 0.6),
    ]
    assert shown(findings.missing_labels()) == [
        ("missing", "(none)", "a, <i>c", 0.02),
        ("slightly missing", "a", "<i>c", 0.4),
    ]
    assert shown(findings.false_alarms()) == [("rejected", "b, <i>c", "b", 0.9)]
    assert shown(findings.missed_unknowns()) == [("let in", "other", "a", 0.8)]


def test_the_summary_and_the_limits_count_labels():
    found = evaluation()
    text = " ".join(label_summary(findings := LabelFindings(found), found.summary()))
    assert "gives 16 labels, and 25.0%" in text and "1 on unknown inputs, and 3 on known" in text
    assert "It finds 70.6%" in text and "weakest label with at least 5 test rows is 'b'" in text
    assert findings.limits()[-2:] == [
        Limit(0.1, Share(12, 17), Share(0, 12)),
        Limit(0.2, Share(12, 17), Share(2, 14)),
    ]


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_rows_with_no_label_at_all_still_give_a_page():
    assert "gives no label" in render_report(evaluation(ROWS[5:6]), "model")


def test_the_page_under_a_bound(tmp_path):
    bound, sample = ErrorBound(0.1, None, 0, 0.15), Traffic(400, 300, 40, 350, 20, 500, 600)
    html = render_report(evaluation(ROWS, replace(CALIBRATION, bound=bound, traffic=sample)), "m")
    (tmp_path / "report.html").write_text(html, encoding="utf-8")
    with browser_page(width=390) as page:
        page.goto((tmp_path / "report.html").as_uri())
        tiles = page.locator(".tiles b").all_inner_texts()
        assert tiles == ["7.7%", "70.6%", "83.9%", "61.9%"]
        assert page.locator("#rejection td:first-child").all_inner_texts() == ["<i>c", "b", "a"]
        assert "class" not in page.locator("main").inner_text()
        assert fits_width(page) and serious_violations(page) == []


def test_evaluate_writes_it(grod_cli, backbone, tmp_path):
    texts, labels = tagged.texts(80)
    cells = ["|".join(names) or "(none)" for names in labels]
    data, model = tiny.write_csv(tmp_path / "rows.csv", texts, cells), tmp_path / "model"
    grod_cli("train", data, "--multi-label", "--backbone", backbone("bert"), "-o", model)
    result = grod_cli("evaluate", model, data, "--report", tmp_path / "report.html")
    assert result.status == 0, result.err
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Spurious labels" in html and "Read these figures with care" in html
