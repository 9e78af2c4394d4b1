from dataclasses import replace

import numpy as np

from grod.detector.calibration import Calibration
from grod.report.findings import ClassResult, Confusion, Findings, Limit, Setting
from grod.report.summary import plain_summary
from grod.traffic.routed import Share
from tests.report import cases


def summary(evaluation):
    return " ".join(plain_summary(Findings(evaluation), evaluation.summary()))


def test_classes_are_counted_and_the_most_rejected_comes_first():
    assert Findings(cases.small()).by_class() == [
        # The best guesses right, the rows rejected, the unknowns taken, precision and recall.
        ClassResult("b", Share(1, 2), Share(2, 2), 0, Share(0, 2), Share(0, 2)),
        ClassResult("a", Share(1, 3), Share(0, 3), 0, Share(1, 1), Share(1, 3)),
        ClassResult("c", Share(1, 1), Share(0, 1), 2, Share(1, 1), Share(1, 1)),
    ]


def test_confusions_keep_their_direction():
    assert Findings(cases.small()).confusions() == [
        Confusion("a", "b", Share(2, 3)),
        Confusion("b", "c", Share(1, 2)),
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
    assert "right for 50.0% (likely 19% to 81%)" in text
    assert "catches 33.3% (likely 6% to 79%) of the 3 unknown inputs in 'far'" in text
    assert "taking 'a' for 'b' (2 rows)" in text
    assert "it routes 33.3% (likely 10% to 70%) to the right class" in text
    assert "weakest class is 'b', with 0 of 2 rows routed right, 2 rejected and 0 routed" in text
    assert "most wrong inputs is 'b': 2 of the 2 routed to it" in text


def test_the_weakest_class_is_not_one_with_a_single_row():
    rows = [("text", 0, 0.9, 1)] * 8 + [("text", 0, 0.9, 40)] * 5 + [("text", 1, 0.9, 40)]
    text = summary(cases.evaluation(["a", "b"], [0] * 13 + [1], rows))
    assert "class with at least 5 test rows is 'a', with 8 of 13 rows routed right" in text
    assert "weakest" not in summary(cases.evaluation(["a", "b"], [0] * 8, rows[:8]))


def test_the_routing_curve_and_its_limits_rank_doubtful_inputs_last():
    found = cases.traffic(right=50, misrouted=10, let_in=0, caught=1)
    rows = [("right", 0, 1, 2)] * 50 + [("torn", 1, 0.55, 1)] * 10 + [("caught", 0, 1, 40)]
    rows = cases.scored(["a", "b"], rows, cases.CALIBRATION, found.traffic.classes.tolist())
    findings = Findings(replace(found, traffic=rows))
    assert [each.tolist() for each in findings.routing()] == [[50, 60, 61], [0, 10, 11]]
    assert findings.limits()[0] == Limit(0.02, Share(50, 61), Share(0, 50))


def test_the_summary_warns_only_of_rejection_beyond_chance():
    def rejecting(count):
        rows = [("text", 0, 0.9, 5000 if i < count else 0) for i in range(200)]
        return summary(
            cases.evaluation(
                ["a", "b"], [0] * 200, rows, calibration=Calibration(np.arange(999), 0.05)
            )
        )

    assert "more rejection than chance" not in rejecting(14)
    assert "more rejection than chance" in rejecting(30)


def test_few_rows_make_no_claim_about_catching_95_percent():
    def with_unknowns(count):
        known = [("text", 0, 0.9, 1)] * 100
        unknown = {"far": [("text", 0, 0.9, 40)] * count}
        return summary(cases.evaluation(["a", "b"], [0] * 100, known, unknown))

    few, many = with_unknowns(10), with_unknowns(100)
    assert "rough idea" in few and "Catching 95%" not in few
    assert "rough idea" not in many and "Catching 95%" in many


def test_traffic_leads_and_its_unknowns_count_as_wrong():
    assert summary(cases.traffic()).startswith(
        "Of 200 rows of traffic, the model routes 50.0% to a class, and 50.0% (likely 40% to 60%) "
        "of those are wrong: 40 unknown inputs given a class, and 10 known inputs given the wrong"
    )
    findings = Findings(cases.traffic())
    assert (findings.missed_unknowns().total, findings.missed_unknowns().worst[0].truth) == (
        40,
        "new",
    )
    assert findings.limits()[0] == Limit(0.02, Share(50, 200), Share(0, 50))
    assert findings.limits()[-1] == Limit(0.2, Share(60, 200), Share(10, 60))


def test_a_bound_is_judged_by_its_own_threshold_and_promise():
    bounded = cases.small(calibration=cases.BOUNDED)
    assert Findings(bounded).settings()[0] == Setting(None, 4 / 6, 1 / 2, [1])
    assert "The target is 10% wrong among routed inputs" in summary(bounded)
    assert "set to reject" not in summary(bounded)
    broken, kept = (cases.traffic(90, 0, n, calibration=cases.BOUNDED) for n in (40, 14))
    assert "more wrong answers than chance" in summary(broken)
    assert "more wrong answers than chance" not in summary(kept)


def test_a_leave_one_out_threshold_promises_about_its_rate():
    left_out = replace(cases.CALIBRATION, left_out=True)
    assert "rejects about 5%" in summary(cases.small(calibration=left_out))
    assert "rejects at most 5%" in summary(cases.small())
