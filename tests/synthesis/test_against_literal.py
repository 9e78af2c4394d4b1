"""The form in the batch's span against the d×d equations."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from grod.methods import GrodHead
from grod.synthesis import synthesize
from tests.synthesis.batches import DEGENERATE, clustered
from tests.synthesis.literal import literal_loss, literal_outliers


def assert_same_step(features, labels, num_classes, seed=0, tolerance=1e-9, **options):
    torch.manual_seed(seed)
    head = GrodHead(features.shape[1], num_classes, **options).to(features)
    weight, bias = head.linear.weight, head.linear.bias
    features = features.clone().requires_grad_()
    results = []
    for step in (head.loss, lambda x, y: literal_loss(x, y, weight, bias, **options)):
        torch.manual_seed(seed)
        loss = step(features, labels)
        results.append([loss, *torch.autograd.grad(loss, [features, weight, bias])])
    assert all(value.isfinite().all() for value in results[0])
    torch.testing.assert_close(*results, rtol=tolerance, atol=tolerance)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(
    size=st.integers(1, 48),
    width=st.sampled_from([3, 16, 60]),
    num_classes=st.sampled_from([1, 2, 3, 10, 25, 150]),
    real_outliers=st.booleans(),
    scale=st.sampled_from([0.02, 1.0, 10.0]),
    seed=st.integers(0, 1000),
    options=st.fixed_dictionaries(
        {
            "gamma": st.sampled_from([0, 0.1, 1]),
            "alpha": st.sampled_from([None, 0.5]),
            "num": st.integers(1, 3),
            "filter_strength": st.sampled_from([0, 0.05, 0.1]),
            "logit_scale": st.sampled_from([None, 1.0, 8.0]),
        }
    ),
)
def test_loss_and_gradients(size, width, num_classes, real_outliers, scale, seed, options):
    generator = torch.Generator().manual_seed(seed)
    labels = torch.randint(num_classes + real_outliers, (size,), generator=generator)
    assert_same_step(scale * clustered(labels, width, seed), labels, num_classes, seed, **options)


@pytest.mark.parametrize("num_classes", [10, 150])
def test_a_realistic_batch_in_single_precision(num_classes):
    labels = torch.randint(num_classes, (64,), generator=torch.Generator().manual_seed(0))
    features = clustered(labels, 192, dtype=torch.float32)
    assert_same_step(features, labels, num_classes, tolerance=1e-5)


@pytest.mark.parametrize("name", DEGENERATE)
def test_degenerate_batches(name):
    features, labels, num_classes = DEGENERATE[name]
    torch.manual_seed(0)
    points, kept = synthesize(features, labels, num_classes, alpha=None, num=1, filter_strength=0.1)
    torch.manual_seed(0)
    torch.testing.assert_close(points[kept], literal_outliers(features, labels, num_classes))
    # Among equal rows any one may be the boundary, so their gradients need not agree one by one.
    if len(features.unique(dim=0)) == len(features):
        assert_same_step(features, labels, num_classes)


@pytest.mark.parametrize(
    ("labels", "options"),
    [([0, 1, 2] * 5, {"filter_strength": 100.0}), ([3, 3, 3, 3], {})],
    ids=["none survives the filter", "only real outliers"],
)
def test_a_step_without_synthetic_outliers(labels, options):
    labels = torch.tensor(labels)
    features = clustered(labels, 24)
    assert len(literal_outliers(features, labels, 3, **options)) == 0
    assert_same_step(features, labels, 3, **options)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("num_classes", [2, 10, 150])
def test_on_cuda(num_classes):
    labels = torch.randint(num_classes + 1, (64,), generator=torch.Generator().manual_seed(0))
    assert_same_step(clustered(labels, 192).cuda(), labels.cuda(), num_classes, tolerance=1e-7)
