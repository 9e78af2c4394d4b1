"""What `auto` means: the method, and the score."""

from __future__ import annotations

from grod import methods
from grod.detector.votes import VOTES
from grod.errors import option
from grod.options import AUTO, BEST, FROZEN, Options
from grod.training.backbones import LARGER_BACKBONES, Candidate
from grod.training.defaults import TOPICS_FROM

# `auto` fine-tunes from this many distinct rows on, where the classes are mixed.
MIXED_FINE_TUNING_ROWS = 200
# From these on, it does so for label sets and for images of any classes.
MULTI_LABEL_FINE_TUNING_ROWS, IMAGE_FINE_TUNING_ROWS = 8000, 2000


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
    data, options = candidate.data, candidate.options
    is_large = rows >= MIXED_FINE_TUNING_ROWS
    if is_large and not data.multi_label and candidate.separation < TOPICS_FROM:
        return "grod", "the pretrained encoder does not tell these classes apart"
    if options.quality == BEST and options.backbone in LARGER_BACKBONES.values():
        return FROZEN, "the larger backbone needs no fine-tuning for these classes"
    if data.modality == "image" or data.multi_label:
        least = IMAGE_FINE_TUNING_ROWS if data.modality == "image" else MULTI_LABEL_FINE_TUNING_ROWS
        if rows >= least:
            return "grod", f"auto fine-tunes on such data from {least:,} rows on"
    elif is_large:
        return FROZEN, "the pretrained encoder already tells these classes apart"
    return FROZEN, f"there are only {rows:,} rows, and fine-tuning would hold some out"
