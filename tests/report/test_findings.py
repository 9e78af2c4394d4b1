from grod.report.findings import ClassResult, Confusion, Findings, Setting
from grod.report.summary import plain_summary
from tests.report import cases


def summary(evaluation):
    return " ".join(plain_summary(Findings(evaluation), evaluation.summary()))


def test_classes_are_counted_and_the_most_rejected_comes_first():
    assert Findings(cases.small()).by_class() == [
        ClassResult("b", rows=2, accuracy=0.5, rejected=1, unknowns_accepted=0),
        ClassResult("a", rows=3, accuracy=1 / 3, rejected=0, unknowns_accepted=0),
        ClassResult("c", rows=1, accuracy=1, rejected=0, unknowns_accepted=2),
    ]


def test_confusions_keep_their_direction():
    assert Findings(cases.small()).confusions() == [
        Confusion("a", "b", 2, 2 / 3),
        Confusion("b", "c", 1, 1 / 2),
    ]


def test_each_kind_of_mistake_starts_with_its_worst():
    findings = Findings(cases.small())
    kinds = (findings.wrong_answers(), findings.false_alarms(), findings.missed_unknowns())
    assert [[(each.input, each.row, each.truth) for each in kind.worst] for kind in kinds] == [
        [("sure and wrong", 3, "a"), ("unsure and wrong", 2, "a")],
        [("wrong and strangest", 5, "b"), ("right but strange", 4, "b")],
        [("at home", 3, "far"), ("slipped in", 2, "far")],
    ]


def test_only_rates_that_the_calibration_rows_can_promise_are_offered():
    assert Findings(cases.small()).settings() == [
        Setting(0.05, 2 / 6, 2 / 4, [1 / 3]),
        Setting(0.1, 3 / 6, 1 / 3, [1 / 3]),
        Setting(0.2, 3 / 6, 1 / 3, [2 / 3]),
    ]


def test_the_summary_states_the_figures():
    text = summary(cases.small())
    assert "right 50.0% of the time" in text
    assert "catches 33.3% of the 3 unknown inputs in 'far'" in text
    assert "taking 'a' for 'b' (2 rows)" in text


def test_the_summary_warns_only_of_rejection_beyond_chance():
    def rejecting(count):
        rows = [("text", 0, 0.9, 5000 if i < count else 0) for i in range(200)]
        return summary(cases.evaluation(["a", "b"], [0] * 200, rows, calibration=range(999)))

    assert "more rejection than chance" not in rejecting(14)
    assert "more rejection than chance" in rejecting(30)
