"""What a model may say of its threshold. "At most" is kept for where a theorem holds."""

from __future__ import annotations

import logging
from typing import Any

from grod.data.cells import counted, listing, quoted
from grod.detector.calibration import Calibration, rows_needed
from grod.detector.detector import Detector
from grod.detector.provisional import FEWEST_TO_SET
from grod.detector.routing import ErrorBound, Traffic, selected_interval
from grod.errors import option

log = logging.getLogger(__name__)

# A target rests on few rows if they leave the error as high as this many times the target.
LOOSE_FACTOR = 2
NOT_ACCURACY = "Agreement is not accuracy: where the teacher is wrong, so is a model that agrees."


def is_guaranteed(calibration: Calibration, for_a_class: bool = False) -> bool:
    """Whether a theorem backs the rate or the bound, for inputs like the calibration rows.

    A row that is scored with itself left out is not scored as a new input would be. A class's
    stricter threshold changes what is routed after the overall bound was tested. The labels of one
    row are not independent trials.
    """
    if (bound := calibration.bound) is None:
        return not (calibration.left_out or calibration.newer_classes or calibration.provisional)
    is_exact = not (calibration.left_out or calibration.bounds_labels)
    return bool(bound.confidence) and is_exact and (for_a_class or not bound.classes)


def describe_threshold(calibration: Calibration) -> str:
    if (bound := calibration.bound) and (traffic := calibration.traffic):
        return " ".join(_describe_bound(calibration, bound, traffic))
    rows, asked = len(calibration.scores), calibration.reject_rate
    if asked == 0:
        return "The reject rate is 0, so the model never says unknown."
    if calibration.provisional is not None:
        return (
            "This model has no guarantee: it knows its classes by their names and descriptions, "
            "and has too few labelled rows to measure anything. It says unknown only to inputs "
            "that are far from every class, and any share of its answers may be wrong. To change "
            f"that, label at least {min(rows_needed(asked), FEWEST_TO_SET)} random inputs, and "
            "give them to update or calibrate."
        )
    if rows == 0:
        return (
            "No rows could be held out to set a threshold, so the model never says unknown. "
            f"Calibrate it with at least {rows_needed(asked)} fresh known inputs."
        )
    if calibration.promised_rate > asked:
        once = " (near-copies count once)" * calibration.left_out
        text = (
            f"A reject rate of {_rate(asked)} needs {rows_needed(asked)} calibration rows, and "
            f"there are {rows}{once}. The rate that they allow is {calibration.promised_rate:.1%}. "
            "Calibrate with more known inputs to lower it."
        )
    elif is_guaranteed(calibration):
        text = (
            f"The threshold rejects at most {_rate(asked)} of known inputs in expectation "
            f"({rows:,} calibration rows)."
        )
    else:
        how = ", each scored with itself left out" * calibration.left_out
        text = (
            f"The threshold rejects about {_rate(asked)} of known inputs on average "
            f"({rows:,} calibration rows{how})."
        )
    if newer := calibration.newer_classes:
        text += (
            f" That does not cover {listing(map(quoted, newer))}, added since those rows were "
            "given, so calibrate again."
        )
    return text


def _describe_bound(calibration: Calibration, bound: ErrorBound, traffic: Traffic) -> list[str]:
    by_teacher = bound.against == "teacher"

    def claim(share: float, inputs: str, guaranteed: bool) -> str:
        if guaranteed:
            assert bound.confidence
            sure = _rate(bound.confidence)
            are = "differ from the teacher's answer" if by_teacher else "are wrong"
            return f"At most {_rate(share)} of {inputs} {are}, with {sure} confidence."
        wrong = "disagreement with the teacher" if by_teacher else "wrong"
        return f"The target is {_rate(share)} {wrong} among {inputs}."

    def estimate(wrong: int, routed: int) -> str:
        low, high = selected_interval(wrong, routed)
        return (
            f"{wrong:,} of them {_wrongly(bound)}: {wrong / max(routed, 1):.1%}, with a 95% "
            f"interval of {low:.1%} to {high:.1%}"
        )

    routed = f"{traffic.routed:,} of the {traffic.rows:,} calibration rows"
    routed += f" ({traffic.routed / traffic.rows:.0%})"
    if (given := traffic.given) is None:
        sentences = [
            claim(bound.max_error, "routed inputs", is_guaranteed(calibration)),
            f"It routes {routed}, {estimate(traffic.wrong, traffic.routed)}.",
        ]
    else:
        sentences = [
            claim(bound.max_error, "the labels given", False),
            f"It accepts {routed}, and gives {counted(given, 'label')}, "
            f"{estimate(traffic.wrong, given)}.",
            f"It finds {traffic.recall:.0%} of the true labels, which the target does not bound.",
        ]
    for name, each in bound.classes.items():
        inputs = f"inputs {'routed to' if given is None else 'given'} {quoted(name)}"
        sentences.append(claim(each.max_error, inputs, is_guaranteed(calibration, True)))
        done = f"routes {each.routed:,} there" if given is None else f"labels {each.routed:,} so"
        sentences.append(f"It {done}, {estimate(each.wrong, each.routed)}.")
    if given is not None and (newer := calibration.newer_classes):
        sentences.append(
            f"That does not cover {listing(map(quoted, newer))}, added since those rows were "
            "labelled, so calibrate again."
        )
    if not bound.confidence:
        more = f"; {option('confidence')} asks for one" if given is None else ""
        sentences.append(f"A target is no guarantee{more}.")
    elif given is not None:
        sentences.append(
            f"The {_rate(bound.confidence)} confidence is approximate, since the labels of one "
            "input are not independent."
        )
    elif calibration.left_out:
        sentences.append(
            f"The {_rate(bound.confidence)} confidence is approximate, since the model has learnt "
            "some of these rows or their near-copies, and scores them left out."
        )
    return sentences + [NOT_ACCURACY] * by_teacher


def _wrongly(bound: ErrorBound) -> str:
    return "unlike the teacher" if bound.against == "teacher" else "wrongly"


def _rate(share: float) -> str:
    return f"{100 * share:g}%"


def is_as_asked(calibration: Calibration) -> bool:
    """Whether the rows suffice for the rate or the bound that was asked for."""
    is_enough = calibration.promised_rate == calibration.reject_rate
    return bool(calibration.bound) or (is_enough and not calibration.newer_classes)


def announce_threshold(calibration: Calibration) -> None:
    level = logging.INFO if is_as_asked(calibration) else logging.WARNING
    log.log(level, describe_threshold(calibration))
    warn_of_few_rows(calibration)


def warn_of_few_rows(calibration: Calibration) -> None:
    bound, traffic = calibration.bound, calibration.traffic
    if not (bound and traffic) or bound.confidence:
        return
    what = "disagreement" if bound.against == "teacher" else "error"
    targets = [("The target", bound.max_error, traffic.wrong, traffic.answers)]
    unit = "routed row" if traffic.given is None else "given label"
    for name, each in bound.classes.items():
        targets.append((f"The target for {quoted(name)}", each.max_error, each.wrong, each.routed))
    for subject, target, wrong, routed in targets:
        if (high := selected_interval(wrong, routed)[1]) > LOOSE_FACTOR * target:
            log.warning(
                f"{subject} rests on only {counted(routed, unit)}, so the true {what} "
                f"may be as high as {high:.0%}. Label more traffic to narrow that."
            )


def announce_change(before: Traffic, after: Traffic, bound: ErrorBound) -> None:
    """What the old threshold and the new one do to the same labelled rows."""

    def figures(traffic: Traffic) -> str:
        share = traffic.wrong / max(traffic.answers, 1)
        if traffic.given is not None:
            return (
                f"gives these rows {counted(traffic.given, 'label')}, {share:.1%} of them wrongly, "
                f"and finds {traffic.recall:.0%} of the true ones."
            )
        wrong = f", {share:.1%} of them {_wrongly(bound)}" if traffic.routed else ""
        caught = traffic.unknowns_caught
        unknowns = "" if caught is None else f", and catches {caught:.0%} of the unknowns"
        return f"routes {traffic.routed / traffic.rows:.0%} of these rows{wrong}{unknowns}."

    log.info(f"Before: it {figures(before)}")
    log.info(f"After: it {figures(after)}")
    more, fewer = after.answers, before.answers
    if more > fewer and after.wrong * fewer > before.wrong * more:
        log.warning(
            "This loosened the threshold: the model was within the target already, and now routes "
            f"more inputs, and more of them {_wrongly(bound)}. To keep it strict, give a lower "
            f"{option('max_error')}."
        )


def calibration_summary(detector: Detector, old: Calibration) -> dict[str, Any]:
    """What `grod calibrate --json` prints."""
    count, error = "routed_rows", "wrong_among_routed"
    if by_label := detector.calibration.bounds_labels:
        count, error = "given_labels", "wrong_among_given"

    def errors(wrong: int, routed: int) -> dict[str, Any]:
        share, interval = wrong / max(routed, 1), [*selected_interval(wrong, routed)]
        found = {error: share, "interval": interval}
        return {count: routed, **(found if routed else dict.fromkeys(found))}

    def figures(traffic: Traffic) -> dict[str, Any]:
        shares = {"routed": traffic.routed / traffic.rows, "caught": traffic.unknowns_caught}
        if traffic.given is not None:
            shares |= {"recall": traffic.recall}
        return shares | errors(traffic.wrong, traffic.answers)

    calibration, bound = detector.calibration, detector.calibration.bound
    unknown_share = calibration.expected_unknown_share
    found = {
        "rows": calibration.rows,
        "routed": None if unknown_share is None else 1 - unknown_share,
        "reject_rate": calibration.stated_rate,
        "max_error": calibration.max_error,
        "confidence": bound and bound.confidence,
        "guaranteed": is_guaranteed(calibration),
    }
    if bound is None or calibration.traffic is None:
        return found
    return found | {
        "against": bound.against,
        "before": figures(detector.calibration_rows().traffic(old, by_label)),
        "after": figures(calibration.traffic),
        "classes": {
            name: {"max_error": each.max_error, **errors(each.wrong, each.routed)}
            for name, each in bound.classes.items()
        },
    }
