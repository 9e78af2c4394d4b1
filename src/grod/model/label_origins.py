"""Which rows may teach a model, calibrate it or judge it, by where their labels came from."""

from __future__ import annotations

import logging

import numpy as np

from grod.data import Examples
from grod.data.cells import counted, listing, quoted
from grod.data.joining import digests_of
from grod.data.origins import CHECK, by_person, is_random, teaches
from grod.errors import InputError

log = logging.getLogger(__name__)


def without_own_answers(examples: Examples) -> Examples:
    """A model's own answers show nothing but that it agrees with itself."""
    if all(map(teaches, examples.origins)):
        return examples
    kept = examples.subset(i for i, origin in enumerate(examples.origins) if teaches(origin))
    if not len(kept):
        raise InputError(
            f"Every label in {examples.source} has the origin 'model', and a model's own answers "
            "are not the truth. Check some rows, and change their origin to 'feedback'."
        )
    dropped = counted(len(examples) - len(kept), "row")
    log.warning(f"Left out {dropped} of {examples.source} with the origin 'model'.")
    return kept


def teaching_rows(examples: Examples, labelled_by_person: np.ndarray | None = None) -> Examples:
    """A person's label outranks a teacher's, whether it is here or among those digests."""
    examples = without_own_answers(examples)
    personal = np.array([*map(by_person, examples.origins)], dtype=bool)
    if personal.all():
        return examples
    digests = digests_of(examples)
    earlier = digests[:0] if labelled_by_person is None else labelled_by_person
    outranked = ~personal & np.isin(digests, np.append(digests[personal], earlier))
    if outranked.any():
        rows = counted(int(outranked.sum()), "row")
        log.info(f"Left out the teacher's label of {rows}, which a person has labelled.")
    return examples.subset(np.flatnonzero(~outranked))


def random_rows(examples: Examples, or_checks: bool = False) -> Examples:
    """Only rows that were drawn at random, and labelled by a person, may set a threshold.

    With `or_checks`, a teacher's checks do where there are no such rows.
    """
    if all(map(is_random, examples.origins)):
        return examples
    random = examples.subset(i for i, origin in enumerate(examples.origins) if is_random(origin))
    if not len(random) and or_checks:
        random = examples.subset(i for i, origin in enumerate(examples.origins) if origin == CHECK)
    if not len(random):
        raise InputError(
            f"Every row of {examples.source} was picked, or was not labelled by a person (origin "
            f"{_other_origins(examples)}), and a threshold needs a random sample with true labels."
            + (" Give these rows to update instead." * any(map(teaches, examples.origins)))
        )
    log.info(f"Only the {len(random):,} randomly drawn rows of {examples.source} calibrate.")
    return random


def selection_caveat(examples: Examples) -> str | None:
    """Why figures on these rows would not be those of traffic."""
    if not (rows := sum(not is_random(origin) for origin in examples.origins)):
        return None
    return (
        f"{rows:,} of the {len(examples):,} rows of {examples.source} were picked, or labelled by "
        f"a teacher (origin {_other_origins(examples)}), so these figures are not those of traffic."
    )


def _other_origins(examples: Examples) -> str:
    return listing(quoted(each) for each in dict.fromkeys(examples.origins) if not is_random(each))
