"""What `auto` means: the method, and the score."""

from __future__ import annotations

from grod import methods
from grod.data import Modality
from grod.detector.style import SEPARATE_FROM
from grod.detector.votes import VOTES
from grod.errors import option
from grod.options import AUTO, BEST, FROZEN, Options
from grod.training.backbones import LARGER_BACKBONES, Candidate

# From this many distinct rows on, `auto` fine-tunes. With mixed classes it does so sooner.
FINE_TUNING_ROWS: dict[Modality, int] = {"text": 8000, "image": 4000}
MIXED_FINE_TUNING_ROWS = 200


def choose_score(name: str, method: str | None) -> str:
    """`auto` is the method's own score, or else the votes. A kept head (None) gets fused."""
    if name != AUTO:
        return name
    if method is None:
        return "fused"
    return (method in methods.METHODS and methods.METHODS[method].own_score) or VOTES


def reason_to_fine_tune(options: Options) -> str | None:
    """Why `auto` means GROD whatever the data."""
    if options.fine_tuning:
        return f"{option(options.fine_tuning[0])} is a fine-tuning option"
    if options.score not in (AUTO, VOTES):
        return f"{option('score', options.score)} reads a trained head"
    return None


def choose_method(candidate: Candidate, rows: int) -> tuple[str, str]:
    """The method and why, from the count of distinct rows and how well the classes separate."""
    larger = candidate.options.quality == BEST and (
        candidate.options.backbone in LARGER_BACKBONES.values()
    )
    if not larger and rows >= (least := FINE_TUNING_ROWS[candidate.data.modality]):
        return "grod", f"auto fine-tunes from {least:,} rows on, and there are {rows:,}"
    has_classes = not candidate.data.multi_label
    if has_classes and rows >= MIXED_FINE_TUNING_ROWS and candidate.separation < SEPARATE_FROM:
        return "grod", "the pretrained encoder does not tell these classes apart"
    if larger:
        return FROZEN, "the larger backbone needs no fine-tuning for these classes"
    return FROZEN, f"there are only {rows:,} rows, and fine-tuning would hold some out"
