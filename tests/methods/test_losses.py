"""Each method's loss, and its gradients, against its formula written out row by row."""

import pytest
import torch
from torch.nn import functional as F

from grod.errors import InputError
from grod.methods import create
from grod.methods.cider import compactness_loss, dispersion_loss, move_prototypes
from tests.synthesis.batches import clustered
from tests.synthesis.literal import literal_loss

CLASSES = 4
NO_ADDITIONS = {"between_weight": 0, "pull_weight": 0, "withheld_weight": 0}
LABELS = torch.tensor([0, 1, 1, 2, 0, 1, 2, 1] * 2)


@pytest.fixture
def features():
    torch.manual_seed(0)
    return (0.2 * clustered(LABELS, 12)).requires_grad_()


def make(name, **options):
    return create(name, 12, CLASSES, **options).double()


def assert_matches(method, features, formula, labels=LABELS):
    """The formula goes first, because the method's loss moves its state."""
    inputs = [features, *(p for p in method.parameters() if p.requires_grad)]
    results = []
    for compute in (formula, lambda: method.loss(features, labels)):
        torch.manual_seed(1)
        loss = compute()
        results.append([loss, *torch.autograd.grad(loss, inputs, materialize_grads=True)])
    torch.testing.assert_close(*results)


def mean(values):
    return torch.stack(list(values)).mean()


def cross_entropy(logits, labels=LABELS):
    return mean(-row.softmax(0)[label].log() for row, label in zip(logits, labels, strict=True))


@pytest.mark.parametrize(
    ("name", "options", "transform"),
    [
        ("ce", {}, lambda row: row),
        ("ce", {"logit_scale": 3.0}, lambda row: 3 * row / (row.norm() + 1e-7)),
        ("logitnorm", {}, lambda row: row / (0.04 * (row.norm() + 1e-7))),
    ],
)
def test_cross_entropies(features, name, options, transform):
    method = make(name, **options)
    assert_matches(method, features, lambda: cross_entropy(map(transform, method.head(features))))


def test_scaled_logits_of_two_classes_keep_a_gradient(features):
    labels = LABELS % 2
    method = create("ce", 12, 2, logit_scale=1.0).double()
    method.start(features, labels, labels.bincount())
    method.loss(features, labels).backward()
    assert features.grad.norm(dim=1).min() > 1e-4


def test_grod(features):
    options = {"gamma": 0.3, "alpha": 0.2, "num": 2, "filter_strength": 0.05, "logit_scale": 2.0}
    method = make("grod", **options, **NO_ADDITIONS)
    weight, bias = method.head.parameters()
    assert_matches(
        method, features, lambda: literal_loss(features, LABELS, weight, bias, **options)
    )


@pytest.mark.parametrize(
    ("classes", "meaning"), [(20, {"logit_scale": 1.0}), (21, {"synthetic_weight": 0.1})]
)
def test_grods_defaults_follow_the_class_count(features, classes, meaning):
    method = create("grod", 12, classes, **NO_ADDITIONS).double()
    weight, bias = method.head.parameters()
    assert_matches(
        method, features, lambda: literal_loss(features, LABELS, weight, bias, **meaning)
    )


def test_grod_paper(features):
    method = make("grod-paper")
    weight, bias = method.head.parameters()
    assert_matches(method, features, lambda: literal_loss(features, LABELS, weight, bias))


@pytest.mark.parametrize("outliers", [0, 5, 16])
def test_outlier_exposure(features, outliers):
    method = make("oe")
    labels = LABELS.masked_fill(torch.arange(16) < outliers, CLASSES)

    def formula():
        logits, total = method.head(features), 0
        if outliers < 16:
            total += cross_entropy(logits[outliers:], labels[outliers:])
        if outliers > 0:
            total += 0.5 * mean(row.logsumexp(0) - row.mean() for row in logits[:outliers])
        return total

    assert_matches(method, features, formula, labels)


def test_godin(features):
    method = make("godin")
    method.start(features, LABELS, LABELS.bincount(minlength=CLASSES))
    head = method.head

    def formula():
        lengths = torch.outer(features.norm(dim=1) + 1e-4, head.weight.norm(dim=1) + 1e-4)
        gate = features @ head.gate.weight.T
        standard = (gate - gate.mean()) / (gate.var(correction=0) + 1e-5).sqrt()
        g = (head.gate_norm.weight * standard + head.gate_norm.bias).sigmoid()
        return cross_entropy(features @ head.weight.T / lengths / g)

    assert_matches(method, features, formula)
    (group,) = [g for g in method.parameter_groups(1, 1) if head.weight in set(g["params"])]
    assert group["weight_decay"] == 0


def test_godin_starts_confident_with_many_classes():
    torch.manual_seed(0)
    labels = torch.arange(600) % 150
    features = clustered(labels, 64, dtype=torch.float32)
    method = create("godin", 64, 150).eval()
    method.start(features, labels, labels.bincount())
    assert 0.7 < method.head(features).softmax(dim=1)[range(600), labels].mean() < 0.99


def cider_terms(method, features, tau=0.1, momentum=0.95):
    """L_dis and L_comp, with the releases' factors, and the moved prototypes."""
    u = F.normalize(method.projection(method.hidden(features - method.centre).relu()))
    moved = list(method.prototypes.clone())
    for row, label in zip(u, LABELS, strict=True):
        moved[label] = F.normalize(momentum * moved[label] + (1 - momentum) * row, dim=0)
    dispersion = mean(
        mean((moved[c] @ moved[j] / tau).exp() for j in range(CLASSES) if j != c).log()
        for c in range(CLASSES)
    )
    stored = torch.stack(moved).detach()
    return dispersion * tau / 0.1, cross_entropy(u @ stored.T / tau) * tau / 0.07, stored


@pytest.mark.parametrize(("tau", "momentum"), [(0.1, 0.95), (0.3, 0.5)])
def test_cider(features, tau, momentum):
    method = make("cider", temperature=tau, momentum=momentum)
    method.start(features, LABELS, LABELS.bincount(minlength=CLASSES))
    dispersion, compactness, moved = cider_terms(method, features, tau, momentum)
    assert_matches(method, features, lambda: dispersion + 2 * compactness)
    torch.testing.assert_close(method.prototypes, moved)


def test_each_of_ciders_terms_trains_the_encoder_and_the_projection(features):
    method = make("cider")
    embeddings = method.embed(features)
    moved = move_prototypes(method.prototypes, embeddings, LABELS, 0.95)
    trained = [features, method.hidden.weight, method.projection.weight]
    for term in (
        dispersion_loss(moved, 0.1),
        compactness_loss(embeddings, moved.detach(), LABELS, 0.1),
    ):
        assert all(g.norm() > 1e-4 for g in torch.autograd.grad(term, trained, retain_graph=True))


def test_cider_needs_two_classes():
    with pytest.raises(InputError, match="two classes"):
        create("cider", 12, 1)


@pytest.mark.parametrize("progress", [0.39, 0.4])
def test_npos(features, progress):
    method = make("npos").eval()
    method.start(features, LABELS, LABELS.bincount(minlength=CLASSES))
    method.advance(progress)

    def formula():
        dispersion, compactness, _ = cider_terms(method, features)
        if progress < 0.4:
            return 0.5 * dispersion + compactness
        real, fake = (method.discriminator(x).sigmoid() for x in (features, method.synthesize()))
        return 0.5 * dispersion + compactness - 0.1 * torch.cat([real, 1 - fake]).log().mean()

    assert_matches(method, features, formula)


def test_nposs_outlier_term_trains_the_encoder_and_the_discriminator(features):
    method = make("npos", start_share=0)
    method.loss(features, LABELS)
    outliers = method.synthesize()
    assert len(outliers) > 0 and not outliers.requires_grad
    trained = [features, *method.discriminator.parameters()]
    gradients = torch.autograd.grad(method.outlier_loss(features, outliers), trained)
    assert all(gradient.norm() > 1e-4 for gradient in gradients)


def test_an_overflowed_batch_leaves_npos_usable(features):
    method = make("npos", start_share=0)
    assert not method.loss(features * torch.inf, LABELS).isfinite()
    assert method.loss(features, LABELS).isfinite()
