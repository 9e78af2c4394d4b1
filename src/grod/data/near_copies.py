"""Find the rows that are near-copies of one input."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from grod.data.examples import Input
from grod.data.fingerprinting import MOST_DIFFERING_BITS, PARTS, SKETCH, WHOLES, WIDTH
from grod.data.modalities import modality_of

# More distinct sketches than this in one group are a chain, such as a shared footer makes.
MOST_SKETCHES = 20
# Each sketch is compared with so many others in a bucket, which keeps the work linear.
_NEIGHBOURS = 8

_Pairs = tuple[np.ndarray, np.ndarray]


def fingerprints(inputs: Iterable[Input]) -> np.ndarray:
    """(N, WIDTH) int64, which keep no content. A row of zeros is unknown, and matches nothing."""
    rows = b"".join(modality_of(item).fingerprint(item).rjust(8 * WIDTH, b"\0") for item in inputs)
    return np.frombuffer(rows, "<i8").astype(np.int64).reshape(-1, WIDTH)


def unknown_fingerprints(rows: int) -> np.ndarray:
    return np.zeros((rows, WIDTH), np.int64)


def near_copy_groups(fingerprints: np.ndarray, digests: np.ndarray) -> np.ndarray:
    """(N,): the first row of each row's group. Rows with equal digests are always in one."""
    _, firsts, same = np.unique(digests, return_index=True, return_inverse=True)
    groups = _joined(firsts[same], *_equal_hashes(fingerprints))
    return _joined(groups, *_close_sketches(fingerprints[:, SKETCH]))


def _equal_hashes(fingerprints: np.ndarray) -> _Pairs:
    """A part matches only a whole, or a stock phrase would join all the rows that have it."""
    wholes, hashes = fingerprints[:, WHOLES], fingerprints[:, : PARTS.stop]
    known, owners = np.unique(wholes, return_index=True)
    rows, columns = np.nonzero(hashes)
    places = np.searchsorted(known, hashes[rows, columns]).clip(max=len(known) - 1)
    found = known[places] == hashes[rows, columns]
    return rows[found], owners[places[found]] // wholes.shape[1]


def _close_sketches(sketches: np.ndarray) -> _Pairs:
    """Within a group that has too many sketches, the limit is halved until it falls apart."""
    rows = np.flatnonzero(sketches.any(axis=1))
    # Sorting by content makes the outcome independent of the rows' order.
    bits, firsts, same = np.unique(sketches[rows], axis=0, return_index=True, return_inverse=True)
    left, right, differing = _candidates(bits.astype("<u8"))
    limit = MOST_DIFFERING_BITS
    while True:
        groups = _joined(np.arange(len(bits)), left, right)
        crowded = np.bincount(groups)[groups] > MOST_SKETCHES
        if not crowded.any():
            return rows, rows[firsts[groups[same.ravel()]]]
        limit //= 2
        kept = ~crowded[left] | (differing <= limit)
        left, right, differing = left[kept], right[kept], differing[kept]


def _candidates(bits: np.ndarray) -> np.ndarray:
    """(3, P): close pairs and their distances, among the sketches that share a band of 16 bits."""
    found = [np.empty((3, 0), np.int32)]
    for band in bits.view("<u2").T:
        order = np.argsort(band, kind="stable")
        for step in range(1, _NEIGHBOURS + 1):
            shared = band[order[:-step]] == band[order[step:]]
            if not shared.any():
                break
            left, right = order[:-step][shared], order[step:][shared]
            differing = np.bitwise_count(bits[left] ^ bits[right]).sum(axis=1, dtype=np.int32)
            pairs = np.array([left, right, differing], np.int32)
            found.append(pairs[:, differing <= MOST_DIFFERING_BITS])
    return np.hstack(found)


def _joined(groups: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Union-find on all the pairs at once."""
    while (apart := groups[left] != groups[right]).any():
        left, right = groups[left[apart]], groups[right[apart]]
        np.minimum.at(groups, np.maximum(left, right), np.minimum(left, right))
        while (groups[groups] != groups).any():
            groups = groups[groups]
    return groups
