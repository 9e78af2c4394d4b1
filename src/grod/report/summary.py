"""An evaluation in plain words."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from grod.data.cells import counted, listing, quoted
from grod.report.findings import Findings

# A rejection rate is worth a warning when chance would give it less often than this.
SURPRISE = 0.01


def plain_summary(findings: Findings, measured: dict[str, Any]) -> Iterator[str]:
    """`measured` is the evaluation's own summary."""
    yield (
        f"On {counted(measured['rows'], 'known input')}, the model's best guess is right "
        f"{measured['accuracy']:.1%} of the time."
    )
    yield _rejection(findings)
    for name, each in measured["ood"].items():
        yield (
            f"It catches {each['caught']:.1%} of the {counted(each['rows'], 'unknown input')} in "
            f"{quoted(name)}. Catching 95% of them would mean rejecting "
            f"{each['fpr95_ood_positive']:.1%} of known inputs."
        )
    if not measured["ood"]:
        yield (
            "No unknown inputs were given, so this report cannot say how many would be caught. "
            "Add some with --ood NAME=DATA."
        )
    if confusions := findings.confusions():
        first = confusions[0]
        yield (
            f"Its commonest confusion is taking {quoted(first.label)} for {quoted(first.guess)} "
            f"({counted(first.rows, 'row')})."
        )
    if unseen := measured["unseen_labels"]:
        yield (
            f"Left out: {counted(sum(unseen.values()), 'test row')} with labels that the model "
            f"never saw ({listing(map(quoted, unseen))})."
        )


def _rejection(findings: Findings) -> str:
    from scipy.stats import betabinom

    calibration = findings.calibration
    if not calibration.promised_rate:
        return 'It has no threshold, so it never says "unknown". Set one with grod calibrate.'
    now = findings.setting(calibration.reject_rate)
    text = (
        f'It calls {now.known_rejected:.1%} of them "unknown", and was calibrated to reject at '
        f"most {calibration.promised_rate:.1%} on average."
    )
    if now.accepted_accuracy is not None:
        text += f" Of those it accepts, {now.accepted_accuracy:.1%} get the right class."
    # With the j-th largest of n scores as the threshold, the true rate is Beta(j, n + 1 - j).
    n = len(calibration.scores)
    j = max(1, round(calibration.promised_rate * (n + 1)))
    chance = betabinom.sf(findings.rejected.sum() - 1, len(findings.rejected), j, n + 1 - j)
    if chance < SURPRISE:
        text += (
            " That is more rejection than chance explains: these inputs differ from the "
            "calibration data. Consider grod calibrate on fresh known data."
        )
    return text
