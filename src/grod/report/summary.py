"""An evaluation in plain words."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from grod.data.cells import counted, listing, quoted
from grod.model.claims import describe_threshold
from grod.report.findings import FEWEST_FOR_WEAKEST, Findings
from grod.traffic.routed import Evaluated, Share

# A missed target is worth a warning when chance would give it less often than this.
SURPRISE = 0.01
# Fewer rows than this support no claim about the tail of their scores.
FEW_ROWS = 50
FEWEST_CONFUSED = 2


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def rate(share: float) -> str:
    """A share that was chosen and not measured, such as 5%."""
    return f"{100 * share:.3g}%"


def interval(share: Share) -> str:
    return "{:.0%} to {:.0%}".format(*share.interval) if share.interval else ""


def with_interval(share: Share) -> str:
    return f"{percent(share.value)} (likely {interval(share)})"


def rough(rows: int) -> str:
    return " So few rows give only a rough idea." if rows < FEW_ROWS else ""


def plain_summary(findings: Findings, measured: dict[str, Any]) -> Iterator[str]:
    """`measured` is the evaluation's own summary."""
    if findings.traffic:
        yield _traffic(findings.traffic, measured["traffic"])
    yield _known(findings)
    yield from about_unknowns(findings, measured)
    yield from _weak_classes(findings)
    first = next(iter(findings.confusions()), None)
    if first and first.share.count >= FEWEST_CONFUSED:
        yield (
            f"Its commonest confusion is taking {quoted(first.label)} for {quoted(first.guess)} "
            f"({counted(first.share.count, 'row')})."
        )
    yield from about_unseen(findings)


def about_unknowns(findings: Findings, measured: dict[str, Any]) -> Iterator[str]:
    yield _threshold(findings)
    for name, caught in findings.caught.items():
        yield _caught(name, caught, measured["ood"][name]["fpr95_ood_positive"])
    if not findings.traffic:
        if not findings.ood:
            yield (
                "No unknown inputs were given, so this report cannot say how many would be "
                "caught. Add some with --ood NAME=DATA."
            )
        yield (
            "In use, each unknown that gets through is a wrong answer too. To see how many "
            "answers are wrong, evaluate a labelled sample of real traffic with --unknown-label."
        )


def about_unseen(findings: Findings) -> Iterator[str]:
    if unseen := findings.unseen_labels:
        yield (
            f"{'Counted as unknown traffic' if findings.traffic else 'Left out'}: "
            f"{counted(sum(unseen.values()), 'test row')} with labels that the model never saw "
            f"({listing(map(quoted, unseen))})."
        )


def _traffic(traffic: Evaluated, counts: dict[str, Any]) -> str:
    routed, wrong = traffic.shares["routed"], traffic.shares["wrong_among_routed"]
    start = f"Of {counted(routed.total, 'row')} of traffic, the model routes"
    if not routed.count:
        return f"{start} none."
    return (
        f"{start} {percent(routed.value)} to a class, and {with_interval(wrong)} of those are "
        f"wrong: {counted(counts['unknown_routed'], 'unknown input')} given a class, and "
        f"{counted(counts['misrouted'], 'known input')} given the wrong one."
    )


def _known(findings: Findings) -> str:
    rows = findings.accuracy.total
    text = (
        f"Of the {counted(rows, 'known input')}, it routes {with_interval(findings.routed_right)} "
        f'to the right class, and calls {with_interval(findings.known_rejected)} "unknown". If it '
        f"rejected none, it would be right for {with_interval(findings.accuracy)}."
    )
    return text + rough(rows)


def _weak_classes(findings: Findings) -> Iterator[str]:
    classes = findings.by_class()
    if weakest := findings.weakest():
        right, rows, rejected = weakest.recall.count, weakest.recall.total, weakest.rejected.count
        is_lowest = all(x.recall.count * rows >= right * x.recall.total for x in classes)
        among = "" if is_lowest else f" with at least {FEWEST_FOR_WEAKEST} test rows"
        yield (
            f"The weakest class{among} is {quoted(weakest.label)}, with {right:,} of "
            f"{counted(rows, 'row')} routed right, {rejected:,} rejected and "
            f"{rows - right - rejected:,} routed to another class."
        )
    magnet = max(classes, key=lambda each: each.precision.total - each.precision.count)
    if (wrong := magnet.precision.total - magnet.precision.count) >= FEWEST_CONFUSED:
        yield (
            f"The class that receives the most wrong inputs is {quoted(magnet.label)}: {wrong:,} "
            f"of the {magnet.precision.total:,} routed to it."
        )


def _caught(name: str, caught: Share, price: float) -> str:
    text = (
        f"It catches {with_interval(caught)} of the {counted(caught.total, 'unknown input')} "
        f"in {quoted(name)}."
    )
    if caught.total < FEW_ROWS:
        return text + rough(caught.total)
    return f"{text} Catching 95% of them would mean rejecting about {price:.0%} of known inputs."


def _threshold(findings: Findings) -> str:
    from scipy.stats import betabinom

    calibration = findings.calibration
    if calibration.bound:
        return _bound(findings)
    if calibration.provisional is not None:
        return describe_threshold(calibration)
    if not calibration.promised_rate:
        return 'It has no threshold, so it never says "unknown". Set one with grod calibrate.'
    text = describe_threshold(calibration)
    # With the j-th largest of n scores as the threshold, the true rate is Beta(j, n + 1 - j).
    n = len(calibration.scores)
    j = max(1, round(calibration.promised_rate * (n + 1)))
    chance = betabinom.sf(findings.rejected.sum() - 1, len(findings.rejected), j, n + 1 - j)
    if chance < SURPRISE:
        text += (
            " Here is more rejection than chance explains: these inputs differ from those that "
            "set it. Consider grod calibrate on fresh data."
        )
    return text


def _bound(findings: Findings) -> str:
    from scipy.stats import betabinom

    bound, sample = findings.calibration.bound, findings.calibration.traffic
    assert bound and sample
    text = describe_threshold(findings.calibration)
    text += " It rejects as many known inputs as needed." * findings.weighs_doubt
    if findings.traffic and bound.against == "people":
        wrong = findings.traffic.shares["wrong_among_routed"]
        if findings.calibration.bounds_labels:
            wrong = findings.traffic.label_shares["wrong_among_given"]
        # The true share, given a sample that just keeps the bound, is about this Beta.
        shape = [(sample.answers + 1) * x for x in (bound.max_error, 1 - bound.max_error)]
        if wrong.total and betabinom.sf(wrong.count - 1, wrong.total, *shape) < SURPRISE:
            text += (
                " Here are more wrong answers than chance explains: this traffic differs from "
                "that sample. Calibrate again on a fresh one."
            )
    return text
