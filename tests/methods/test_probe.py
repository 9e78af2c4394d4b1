import pytest
import torch
from sklearn.linear_model import LogisticRegression
from torch.nn import functional as F

from grod.errors import InputError
from grod.methods import create
from grod.methods.probe import fit_linear_probe
from tests.synthesis.batches import clustered

LABELS = torch.arange(90) % 5
FEATURES = clustered(LABELS, 6, dtype=torch.float32)


def probabilities(features, labels=LABELS, num_classes=5):
    return F.linear(features, *fit_linear_probe(features, labels, num_classes)).softmax(dim=1)


def test_matches_scikit_learn_on_standardised_features():
    features = (FEATURES - FEATURES.mean(dim=0)) / FEATURES.std(dim=0, correction=0) / 6**0.5
    with_ones = F.pad(features, (0, 1), value=1.0).double()
    reference = LogisticRegression(C=30, fit_intercept=False, tol=1e-8, max_iter=1000)
    expected = reference.fit(with_ones, LABELS).predict_proba(with_ones)
    assert probabilities(features).numpy() == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("scale", [1e-4, 1e4])
def test_units_and_origin_change_nothing(scale):
    moved = probabilities(scale * (FEATURES + 10))
    torch.testing.assert_close(moved, probabilities(FEATURES), atol=2e-3, rtol=0)


def test_one_huge_column_does_not_drown_the_rest():
    torch.manual_seed(0)
    features = torch.cat([FEATURES, 1000 * torch.randn(90, 1)], dim=1)
    assert (probabilities(features).argmax(dim=1) == LABELS).float().mean() > 0.9


def test_one_row_per_class_is_confident_but_not_certain():
    own = probabilities(FEATURES[:2], LABELS[:2], 2).diagonal()
    assert ((own > 0.9) & (own < 0.999)).all()


def test_it_is_repeatable_in_any_mode_and_leaves_the_generator_alone():
    state = torch.get_rng_state()
    expected = fit_linear_probe(FEATURES, LABELS, 5)
    with torch.inference_mode(), torch.autocast("cpu"):
        again = fit_linear_probe(FEATURES, LABELS, 5)
    torch.testing.assert_close(again, expected, rtol=0, atol=0)
    assert torch.equal(state, torch.get_rng_state())


def test_real_outliers_are_left_out():
    known = LABELS < 4
    expected = fit_linear_probe(FEATURES[known], LABELS[known], 4)
    torch.testing.assert_close(fit_linear_probe(FEATURES, LABELS, 4), expected)


def test_features_that_are_not_finite():
    with pytest.raises(InputError, match="not finite"):
        fit_linear_probe(FEATURES / 0, LABELS, 5)


def test_the_unknown_output_starts_below_the_known_ones_everywhere():
    torch.manual_seed(0)
    method = create("grod", 6, 5)
    method.start(FEATURES, LABELS, LABELS.bincount())
    logits = method.head(torch.cat([FEATURES, 20 * torch.randn(200, 6)]))
    assert (logits[:, :5].amax(dim=1) - logits[:, 5] >= 2).all()
