import pytest
import torch
from torch import nn

from grod.errors import InputError
from grod.methods import GrodHead
from grod.synthesis import boundary
from tests.synthesis.batches import clustered

LABELS = torch.arange(24) % 3
FEATURES = clustered(LABELS, 16, dtype=torch.float32)
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def seeded_loss(head, features, labels=LABELS):
    torch.manual_seed(0)
    return head.loss(features, labels)


def test_a_plain_loop_learns_the_classes_and_real_outliers():
    torch.manual_seed(0)
    labels = torch.arange(400) % 4
    inputs = clustered(labels, 16, dtype=torch.float32)
    encoder, head = nn.Linear(16, 12), GrodHead(in_features=12, num_classes=3)
    optimiser = torch.optim.Adam([*encoder.parameters(), *head.parameters()], lr=0.02)
    for _ in range(80):
        rows = torch.randint(300, (48,))
        optimiser.zero_grad()
        head.loss(encoder(inputs[rows]), labels[rows]).backward()
        optimiser.step()
    assert (head(encoder(inputs[300:])).argmax(dim=1) == labels[300:]).float().mean() > 0.9


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_autocast_does_not_reach_the_loss(dtype):
    head, rounded = GrodHead(16, 3), FEATURES.to(dtype)
    with torch.autocast("cpu", dtype=dtype):
        loss = seeded_loss(head, rounded)
    assert loss == seeded_loss(head, rounded.float())


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_head_in_half_precision(dtype):
    head = GrodHead(16, 3).to(dtype)
    seeded_loss(head, FEATURES.to(dtype)).backward()
    assert head.linear.weight.grad.isfinite().all()
    assert head(FEATURES).dtype == dtype


@pytest.mark.parametrize("bad", [torch.inf, torch.nan])
def test_overflow_gives_a_loss_that_a_scaler_can_skip(bad):
    features = FEATURES.clone()
    features[3, 2] = bad
    assert not seeded_loss(GrodHead(16, 3), features).isfinite()


def test_the_inputs_are_left_alone():
    features = FEATURES.double()
    seeded_loss(GrodHead(16, 3).double(), features)
    assert torch.equal(features, FEATURES.double())


@pytest.mark.parametrize("dtype", [torch.int32, torch.uint8])
def test_labels_of_any_integer_type(dtype):
    head = GrodHead(16, 3)
    assert seeded_loss(head, FEATURES, LABELS.to(dtype)) == seeded_loss(head, FEATURES)


@pytest.mark.parametrize(
    ("features", "labels", "message"),
    [
        (FEATURES[:, :5], LABELS, r"shape \(rows, 16\).*\(24, 5\)"),
        (FEATURES[None], LABELS, r"shape \(rows, 16\)"),
        (FEATURES[:0], LABELS[:0], "at least one row"),
        (FEATURES.long(), LABELS, "floating-point"),
        (FEATURES.numpy(), LABELS, "not ndarray"),
        (FEATURES, LABELS[:5], r"shape \(24,\)"),
        (FEATURES, LABELS.float(), "integer"),
        (FEATURES, LABELS.tolist(), "not list"),
        (FEATURES, LABELS - 1, "one is -1"),
        (FEATURES, LABELS + 2, "one is 4"),
    ],
)
def test_bad_batches(features, labels, message):
    with pytest.raises(InputError, match=message):
        GrodHead(16, 3).loss(features, labels)


def test_forward_names_the_width():
    with pytest.raises(InputError, match=r"\(\.\.\., 16\)"):
        GrodHead(16, 3)(FEATURES[:, :5])


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("in_features", 0),
        ("num_classes", 2.5),
        ("gamma", 1.5),
        ("alpha", 0),
        ("num", True),
        ("filter_strength", float("inf")),
        ("logit_scale", "1"),
    ],
)
def test_bad_options(option, value):
    with pytest.raises(InputError, match=f"^{option} must"):
        GrodHead(**{"in_features": 16, "num_classes": 3, option: value})


@needs_cuda
def test_only_the_eigensolver_waits_for_cuda(monkeypatch):
    solve, calls = boundary.leading_eigenvectors, []

    def solve_and_wait(*arguments):
        torch.cuda.set_sync_debug_mode("default")
        calls.append(solve(*arguments))
        torch.cuda.set_sync_debug_mode("error")
        return calls[-1]

    head, features, labels = GrodHead(16, 3).cuda(), FEATURES.cuda(), LABELS.cuda()
    monkeypatch.setattr(boundary, "leading_eigenvectors", solve_and_wait)
    torch.cuda.set_sync_debug_mode("error")
    try:
        head.loss(features, labels)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert len(calls) == 1
