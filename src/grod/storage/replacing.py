"""Say what is lost when a new model replaces the one in a folder."""

from __future__ import annotations

import logging
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open

from grod.data.cells import counted
from grod.detector.calibration import Calibration
from grod.errors import InputError, option
from grod.storage.detector_files import BANK_FILE
from grod.storage.manifest import read_manifest

log = logging.getLogger(__name__)


def warn_of_replacing(folder: Path, new: Calibration, digests: np.ndarray | None = None) -> None:
    """With the new bank's `digests`, also warn of examples that only the old one has."""
    with suppress(InputError):  # There is no model there, or only a damaged one.
        old = read_manifest(folder)
        before = _target(old["reject_rate"], old.get("bound"))
        after = _target(new.reject_rate, new.bound and asdict(new.bound))
        if before != after:
            log.warning(
                f"The {old['kind']} in {folder} was calibrated with {before}. The new one has "
                f"{after}; calibrate it to change that."
            )
        if digests is not None and len(digests) and old["format_version"] > 2:
            with safe_open(folder / BANK_FILE, "np") as arrays:
                lost = np.setdiff1d(arrays.get_tensor("digests"), digests)
            if len(lost):
                log.warning(
                    f"The {old['kind']} in {folder} had {counted(len(lost), 'example')} that the "
                    "new one lacks. If an update taught it those, give them to the new one too."
                )


def _target(rate: float, bound: Any) -> str:
    if bound is None:
        return option("reject_rate", rate)
    parts = [option(name, bound[name]) for name in ("max_error", "confidence") if bound[name]]
    for name, each in bound.get("classes", {}).items():
        parts.append(option("class_max_error", f"{name}={each['max_error']}"))
    return " ".join(parts)
