"""The closed forms, against literal refits in double precision."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from grod.detector import style
from grod.ridge import JITTER, Family, solve_exactly, solve_on_landmarks


def problem(seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(5, 40)
    points = rng.normal(size=(rows, 4))
    targets = np.eye(3, dtype=np.float32)[rng.integers(3, size=rows)]
    return np.exp(-cdist(points, points, "sqeuclidean") / 3), targets, rng.uniform(0.02, 0.5)


@pytest.mark.parametrize("seed", range(8))
def test_the_exact_solve_leaves_each_row_out_as_a_refit_does(seed):
    kernel, targets, ridge = problem(seed)
    found = solve_exactly(lambda rows: kernel[rows].astype("f"), csr_array(targets), ridge)

    def fit(kept):
        return np.linalg.solve(kernel[kept][:, kept] + ridge * np.eye(kept.sum()), targets[kept])

    others = ~np.eye(len(targets), dtype=bool)
    assert found[0] == pytest.approx(fit(np.ones(len(targets), bool)), abs=1e-3)
    refits = [kernel[i, kept] @ fit(kept) for i, kept in enumerate(others)]
    assert found[1] == pytest.approx(np.array(refits), abs=1e-4)


@pytest.mark.parametrize("seed", range(8))
def test_the_landmark_solve_leaves_each_row_out_as_a_refit_does(seed):
    kernel, targets, ridge = problem(seed)
    marks = np.arange(0, len(targets), 2)
    features = np.ascontiguousarray(kernel[:, marks])
    penalty = ridge * (features[marks] + JITTER * np.eye(len(marks)))
    found = solve_on_landmarks(lambda r: features[r].astype("f"), csr_array(targets), ridge, marks)

    def fit(kept):
        return np.linalg.solve(
            features[kept].T @ features[kept] + penalty, features[kept].T @ targets[kept]
        )

    others = ~np.eye(len(targets), dtype=bool)
    assert found[0] == pytest.approx(fit(np.ones(len(targets), bool)), abs=1e-3)
    refits = [features[i] @ fit(kept) for i, kept in enumerate(others)]
    assert found[1] == pytest.approx(np.array(refits), abs=1e-3)


@pytest.mark.parametrize(("rows", "width"), [(12, 30), (60, 5)])
def test_a_style_distance_leaves_each_row_out_as_a_refit_does(rows, width):
    view = np.random.default_rng(0).normal(size=(rows, width)) + 2
    unit = view / np.linalg.norm(view, axis=1, keepdims=True)
    prior = style.PRIOR_ROWS_PER_COLUMN * unit.var(axis=0).sum() * np.eye(width)

    def distance(row, others):
        centred, offset = others - others.mean(axis=0), row - others.mean(axis=0)
        return np.sqrt(offset @ np.linalg.solve(centred.T @ centred + prior, offset))

    literal = np.array([distance(unit[i], np.delete(unit, i, axis=0)) for i in range(rows)])
    fitted, left_out = style.fit_distance(view)
    assert left_out == pytest.approx((literal - literal.mean()) / literal.std(), abs=1e-6)
    expected = (distance(-unit[0], unit) - literal.mean()) / literal.std()
    assert style.distance(-view[:1], **fitted) == pytest.approx([expected], rel=1e-4)


@pytest.mark.parametrize("landmarks", [None, np.arange(0, 60, 3)])
def test_a_family_is_left_out_as_a_refit_without_it_would(landmarks, monkeypatch):
    monkeypatch.setattr("grod.ridge.CHUNK_ROWS", 4)
    rng = np.random.default_rng(0)
    points, targets = rng.normal(size=(63, 5)), np.eye(3, dtype=np.float32)[np.arange(60) % 3]
    centres = np.arange(60) if landmarks is None else landmarks
    gram = np.exp(-cdist(points, points[centres], "sqeuclidean") / 5).astype(np.float32)
    members = [([3, 4, 9], [60, 62]), ([7, 30], []), ([11], [61])]
    families = [Family(*(np.array(x, int) for x in each)) for each in members]
    given = gram.__getitem__, csr_array(targets), 0.1
    if landmarks is None:
        found = solve_exactly(*given, families)[1]
    else:
        found = solve_on_landmarks(lambda r: gram[r].copy(), *given[1:], centres, families)[1]
    for rows, queries in members:
        kept = np.delete(np.arange(60), rows)
        if landmarks is None:
            weights = np.linalg.solve(gram[kept][:, kept] + 0.1 * np.eye(len(kept)), targets[kept])
            expected = gram[rows + queries][:, kept] @ weights
        else:
            penalty = 0.1 * (gram[centres] + JITTER * np.eye(len(centres)))
            weights = np.linalg.solve(
                gram[kept].T @ gram[kept] + penalty, gram[kept].T @ targets[kept]
            )
            expected = gram[rows + queries] @ weights
        assert found[rows + queries] == pytest.approx(expected, abs=1e-3)


def test_a_copys_style_distance_comes_from_a_fit_without_its_original():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(33, 6)) + 2
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    view, copies, originals = rows[:30], rows[30:], np.array([4, 4, 9])
    prior = style.PRIOR_ROWS_PER_COLUMN * ((view - view.mean(axis=0)) ** 2).sum() / 30

    def distance(point, without):
        kept = np.delete(view, without, axis=0)
        centred, offset = kept - kept.mean(axis=0), point - kept.mean(axis=0)
        return np.sqrt(offset @ np.linalg.solve(centred.T @ centred + prior * np.eye(6), offset))

    own = np.array([distance(row, i) for i, row in enumerate(view)])
    expected = (np.array([*map(distance, copies, originals)]) - own.mean()) / own.std()
    assert style.fit_distance(view, copies, originals)[1][30:] == pytest.approx(expected, abs=1e-6)
