"""Each score against its formula, written literally, and its own corner cases."""

import logging
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import logsumexp, softmax

from grod.errors import InputError
from grod.scores import create, knn, statistics
from tests.scores.cases import make_case


@pytest.fixture
def case():
    return make_case()


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def test_an_unknown_name_lists_the_scores():
    with pytest.raises(InputError, match=r"no score 'auto'.*msp.*rmds\+\+"):
        create("auto")


@pytest.mark.parametrize("name", ["msp", "gen"])
def test_confident_rows_do_not_tie(name):
    leads = np.array([1, 20, 40, 41, 100, 1000, 2000.0])
    logits = np.stack([leads, 0 * leads, -leads], axis=1)
    scores = create(name).fit(logits).score(logits, logits)
    assert (np.diff(scores) < 0).all()
    if name == "msp":
        np.testing.assert_allclose(scores, -softmax(logits, axis=1).max(axis=1), rtol=0, atol=1e-9)


def test_softmax_scores_refuse_a_single_logit():
    with pytest.raises(InputError, match="2 or more known classes"):
        create("msp").fit([[1.0]], unknown_output=True).score([[1.0]], [[1.0, 2.0]])


def test_energy_and_gen_options(case):
    logits = case.logits(case.queries)
    energy = case.fit("energy", temperature=3).score(case.queries)
    np.testing.assert_allclose(energy, -3 * logsumexp(logits / 3, axis=1))
    p = np.sort(softmax(logits, axis=1))[:, -2:]
    gen = case.fit("gen", gamma=0.5, top=2).score(case.queries)
    np.testing.assert_allclose(gen, np.sqrt(p * (1 - p)).sum(axis=1))


def test_odin_still_steps_when_the_top_probability_rounds_to_one():
    odin = create("odin", temperature=1).fit([[0.0, 0.0]])
    logits = torch.tensor([[1000.0, -1000.0]], dtype=torch.float16, requires_grad=True)
    odin.objective(logits, logits).sum().backward()
    assert logits.grad.sign().tolist() == [[1, -1]]


def test_godin_is_the_top_cosine_after_its_step(case):
    def top_cosine(rows):
        lengths = [np.linalg.norm(x, axis=1) + 1e-4 for x in (rows, case.weight)]
        return (rows @ case.weight.T / np.outer(*lengths)).max(axis=1)

    rows = case.queries
    slopes = np.stack([top_cosine(rows + h) - top_cosine(rows - h) for h in 1e-6 * np.eye(24)], 1)
    godin = create("godin", epsilon=0.04).fit(case.features, weight=case.weight)
    np.testing.assert_allclose(godin.score_perturbed(rows), -top_cosine(rows))
    np.testing.assert_allclose(godin.score(rows), -top_cosine(rows + 0.04 * np.sign(slopes)))


@pytest.mark.parametrize("variant", ["p", "b", "s"])
def test_ash_variants(case, variant):
    shaped = np.zeros_like(case.queries)
    for row, z in zip(shaped, case.queries, strict=True):
        top = np.argsort(z)[-6:]
        kept = {"p": z[top], "b": z.sum() / 6, "s": z[top] * np.exp(z.sum() / z[top].sum())}
        row[top] = kept[variant]
    ash = case.fit("ash", variant=variant, percentile=75)
    np.testing.assert_allclose(ash.score(case.queries), -logsumexp(case.logits(shaped), axis=1))
    awkward = np.stack([np.zeros(24), np.where(np.arange(24) < 6, -1e-9, -5.0)])
    assert np.isfinite(ash.score(awkward)).all()


def test_ash_keeps_at_least_one_feature_and_says_so(case, caplog):
    with caplog.at_level(logging.WARNING):
        assert case.fit("ash", percentile=100).kept == 1
    assert "the largest one is kept" in caplog.text


@pytest.mark.parametrize("percentile", [1, 90, 100])
def test_react_clips_at_a_percentile_of_all_coordinates(case, percentile):
    clipped = case.queries.clip(max=np.percentile(case.features, percentile))
    scores = case.fit("react", percentile=percentile).score(case.queries)
    np.testing.assert_allclose(scores, -logsumexp(case.logits(clipped), axis=1))


@pytest.mark.parametrize("unknown_output", [False, True])
def test_equation_14(case, unknown_output):
    origin = -np.linalg.pinv(case.weight) @ case.bias
    if unknown_output:
        rival = np.vstack([case.weight, case.weight.sum(axis=0) * 0.72])
        case = replace(case, weight=rival, bias=np.append(case.bias, 0))
        assert 0.1 < (case.logits(case.features).argmax(axis=1) == 3).mean() < 0.9
    residual_axes = np.linalg.svd(case.features - origin)[2][5:].T

    def q_and_residual(rows):
        logits = case.logits(rows)
        q = softmax(logits[:, :3], axis=1)
        q[logits.argmax(axis=1) == 3] = 1 / 3
        return q, np.linalg.norm((rows - origin) @ residual_axes, axis=1)

    q, residual = q_and_residual(case.features)
    alpha = q.max(axis=1).sum() / residual.sum()
    q, residual = q_and_residual(case.queries)
    scores = case.fit("grod-vim", dim=5).score(case.queries)
    np.testing.assert_allclose(scores, alpha * residual - logsumexp(q, axis=1))
    assert replace(case, labels=None).fit("grod-vim").unknown_output


@pytest.mark.parametrize("name", ["vim", "grod-vim"])
def test_an_impossible_vim_dimension_is_refused(case, name):
    for dim in (24, 1000):
        with pytest.raises(InputError, match=r"'dim'.*width \(24\)"):
            case.fit(name, dim=dim)
    with pytest.raises(InputError, match=r"'dim'.*span \(30\)"):
        make_case(rows=30, width=100).fit(name, dim=30)


@pytest.mark.parametrize(("rows", "width", "dim"), [(150, 24, 12), (30, 768, 15), (600, 520, 256)])
def test_vims_default_dimension(rows, width, dim):
    assert make_case(rows, width).fit("vim").principal.shape == (width, dim)


def test_vim_still_counts_the_residual_as_strange_when_logits_are_negative(case):
    case.bias -= 12
    assert case.logits(case.features).max() < 0
    vim = case.fit("vim")
    assert vim.alpha > 0
    assert case.auroc(vim) > 0.9


def test_vims_origin_ignores_rounding_in_a_head_whose_rows_sum_to_zero(case):
    case.weight -= case.weight.mean(axis=0)
    rounded = replace(case, weight=case.weight.astype(np.float32))
    np.testing.assert_allclose(rounded.fit("vim").origin, case.fit("vim").origin, atol=1e-6)


@pytest.mark.parametrize("name", ["mds", "mds++", "rmds", "rmds++"])
@pytest.mark.parametrize("shrinkage", [0, 0.3])
def test_mahalanobis(name, shrinkage):
    case = make_case(rows=100)  # unequal classes
    rows, queries = (unit(x) if "++" in name else x for x in (case.features, case.queries))
    means = np.stack([rows[case.labels == c].mean(axis=0) for c in range(3)])
    within, total = (np.cov(x.T, bias=True) for x in (rows - means[case.labels], rows))
    change = shrinkage * (np.trace(within) / 24 * np.eye(24) - within)

    def distance(mean, covariance):
        return np.diag((queries - mean) @ np.linalg.inv(covariance + change) @ (queries - mean).T)

    expected = np.min([distance(mean, within) for mean in means], axis=0)
    if name.startswith("r"):
        expected -= distance(rows.mean(axis=0), total)
    np.testing.assert_allclose(case.fit(name, shrinkage=shrinkage).score(case.queries), expected)


def test_shrinkage_rescues_mahalanobis_with_about_as_many_rows_as_features():
    case = make_case(rows=98, width=96)
    case.unknown = make_case(width=96, seed=1).known
    case.unknown += np.random.default_rng(2).normal(scale=0.4, size=case.unknown.shape)
    assert case.auroc(case.fit("mds", shrinkage=0)) < 0.85
    assert case.auroc(case.fit("mds")) > 0.97


def test_mahalanobis_says_which_labels_it_needs(case):
    with pytest.raises(InputError, match="`labels`"):
        create("mds").fit(case.features)
    with pytest.raises(InputError, match="two classes"):
        create("rmds").fit(case.features, ["a"] * 150)


@pytest.mark.parametrize("name", ["mds", "mds++", "rmds", "vim", "grod-vim"])
@pytest.mark.parametrize("offset", [0, 300])
def test_single_precision_for_many_rows_equals_double(name, offset, monkeypatch):
    case = make_case(rows=2000, width=48)
    for rows in (case.features, case.known, case.unknown):
        rows += offset - rows.mean(axis=1, keepdims=True)  # on a hyperplane, as after layer norm
    case.features = case.features.astype(np.float32)
    expected = case.fit(name).score(case.queries)
    monkeypatch.setattr(statistics, "DOUBLE_PRECISION_ROWS", 100)
    scores = case.fit(name).score(case.queries)
    np.testing.assert_allclose(scores, expected, rtol=3e-3, atol=1e-3 * expected.std())


@pytest.mark.parametrize("k", [1, 20, 150])
def test_knn_across_blocks(case, k, monkeypatch):
    monkeypatch.setattr(knn, "BLOCK_ROWS", 16)
    distances = np.square(unit(case.queries)[:, None] - unit(case.features)).sum(axis=2)
    scores = case.fit("knn", k=k).score(case.queries)
    np.testing.assert_allclose(scores, np.sort(distances)[:, k - 1], atol=1e-6)


def test_k_above_the_stored_rows_is_refused(case):
    with pytest.raises(InputError, match=r"'k' \(151\).*150 rows"):
        case.fit("knn", k=151)
    with pytest.raises(InputError, match=r"'k' \(50\).*40 rows"):
        case.fit("knn", k=50, max_rows=40)


@pytest.mark.parametrize(("rows", "k"), [(12, 1), (300, 10), (3000, 50)])
def test_the_default_k_stays_well_below_the_class_size(rows, k):
    assert make_case(rows).fit("knn").kth == k


def test_knns_sample_is_bounded_keeps_rare_classes_and_ignores_row_order():
    case = make_case(rows=600)
    case.features[0], case.labels[0] = case.unknown[0], 3
    backwards = replace(case, features=case.features[::-1], labels=case.labels[::-1])
    first, second = (c.fit("knn", max_rows=31) for c in (case, backwards))
    assert torch.equal(first.stored, second.stored.flip(0))
    nearest = (first.stored.numpy() @ unit(case.features).T).argmax(axis=1)
    assert np.bincount(case.labels[nearest]).tolist() == [10, 10, 10, 1]
