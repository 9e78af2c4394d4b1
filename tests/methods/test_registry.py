"""One suite for every method in the registry."""

import copy
import inspect
import json

import pytest
import safetensors.torch
import torch
from torch import nn

from grod.errors import InputError
from grod.methods import METHODS, create
from grod.methods.heads import build_head, describe_head
from tests.synthesis.batches import DEGENERATE, clustered

WIDTH, CLASSES = 16, 4
LABELS = torch.arange(500) % (CLASSES + 1)
INPUTS = clustered(LABELS, WIDTH, dtype=torch.float32)
TRAIN, TEST = torch.arange(400), torch.arange(400, 500)
DEVICES = [
    "cpu",
    pytest.param(
        "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
    ),
    pytest.param(
        "mps", marks=pytest.mark.skipif(not torch.mps.is_available(), reason="needs Apple's MPS")
    ),
]


@pytest.fixture(params=METHODS)
def name(request):
    torch.manual_seed(0)
    return request.param


def known(rows):
    return rows[LABELS[rows] < CLASSES]


class Run(nn.Module):
    """A method on one trainable layer, driven as the training loop drives it."""

    def __init__(self, name, device="cpu", start=True, **options):
        super().__init__()
        self.encoder = nn.Linear(WIDTH, WIDTH)
        self.method = create(name, WIDTH, CLASSES, **options)
        self.to(device)
        self.inputs, self.labels = INPUTS.to(device), LABELS.to(device)
        if start:
            self.method.start(*self.encode(known(TRAIN)[:64]), torch.full((CLASSES,), 80))
        groups = [{"params": self.encoder.parameters()}, *self.method.parameter_groups(0.01, 0.01)]
        self.optimiser = torch.optim.AdamW(groups, lr=0.01)

    @torch.no_grad()
    def encode(self, rows):
        return self.encoder(self.inputs[rows]), self.labels[rows]

    def backward(self, seed=0):
        torch.manual_seed(seed)
        pool = known(TRAIN) if self.method.outliers == "unused" else TRAIN
        rows = pool[torch.randint(len(pool), (32,))].repeat(self.method.augmented_copies)
        features = self.encoder(self.inputs[rows] + 0.1 * torch.randn_like(self.inputs[rows]))
        loss = self.method.loss(features, self.labels[rows])
        self.optimiser.zero_grad()
        loss.backward()
        return loss.item()

    def steps(self, numbers, total):
        losses = []
        for number in numbers:
            self.method.advance(number / total)
            losses.append(self.backward(number))
            self.optimiser.step()
        return losses

    def accuracy(self):
        features, labels = self.encode(known(TEST))
        return (self.method.eval().classify(features) == labels).float().mean()

    def head_accuracy(self):
        self.method.eval().finish(*self.encode(known(TRAIN)))
        features, labels = self.encode(known(TEST))
        return (self.method.head(features)[:, :CLASSES].argmax(dim=1) == labels).float().mean()


@pytest.mark.parametrize("device", DEVICES)
def test_learns_from_a_random_head(name, device):
    run = Run(name, device, start=False)
    assert run.accuracy() < 0.7
    run.train().steps(range(40), 40)
    assert run.accuracy() > 0.9
    assert run.head_accuracy() > 0.9


@pytest.mark.parametrize("device", DEVICES)
def test_classifies_from_the_start(name, device):
    assert Run(name, device).accuracy() > 0.9


def test_gradients_reach_the_encoder_and_exactly_the_optimised_parameters(name):
    run = Run(name)
    run.method.advance(0.9)
    run.backward()
    optimised = [p for group in run.optimiser.param_groups for p in group["params"]]
    assert set(optimised) == {p for p in run.parameters() if p.requires_grad}
    assert all(p.grad.abs().max() > 0 for p in optimised)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("batch", DEGENERATE)
def test_degenerate_batches_stay_finite(name, batch, dtype):
    features, labels, num_classes = DEGENERATE[batch]
    method = create(name, features.shape[1], num_classes)
    method.start(features.to(dtype), labels, labels.bincount(minlength=num_classes))
    method.advance(0.9)
    features = features.to(dtype).repeat(method.augmented_copies, 1).requires_grad_()
    with torch.autocast("cpu", dtype=torch.bfloat16, enabled=dtype == torch.bfloat16):
        loss = method.loss(features, labels.repeat(method.augmented_copies))
    loss.backward()
    gradients = [p.grad for p in method.parameters() if p.grad is not None]
    for value in [loss, features.grad, *gradients, *method.state_dict().values()]:
        assert value.isfinite().all()


def test_resumes_exactly_from_its_state(name):
    run = Run(name)
    run.steps(range(5), 8)
    resumed = Run(name, start=False)
    resumed.load_state_dict(safetensors.torch.load(safetensors.torch.save(run.state_dict())))
    resumed.optimiser.load_state_dict(copy.deepcopy(run.optimiser.state_dict()))
    assert resumed.steps(range(5, 8), 8) == run.steps(range(5, 8), 8)
    torch.testing.assert_close(resumed.state_dict(), run.state_dict(), rtol=0, atol=0)


def test_a_loss_in_evaluation_mode_changes_no_state(name):
    run = Run(name).eval()
    before = copy.deepcopy(run.state_dict())
    run.backward()
    torch.testing.assert_close(run.state_dict(), before, rtol=0, atol=0)


def test_the_head_loads_without_its_method_and_treats_rows_alone(name):
    run = Run(name)
    run.steps(range(3), 3)
    original = run.method.head.eval()
    head = build_head(json.loads(json.dumps(describe_head(original)))).eval()
    head.load_state_dict(original.state_dict())
    assert head(INPUTS).shape == (len(INPUTS), CLASSES + run.method.unknown_output)
    assert torch.equal(head(INPUTS), original(INPUTS))
    torch.testing.assert_close(head(INPUTS[:1]), head(INPUTS)[:1], rtol=1e-4, atol=1e-4)


def test_every_option_is_checked(name):
    for option in list(inspect.signature(METHODS[name]).parameters)[2:]:
        for bad in (-1, float("nan"), "high"):
            with pytest.raises(InputError, match=f"^{option} must"):
                create(name, WIDTH, CLASSES, **{option: bad})
    with pytest.raises(InputError, match=f"'{name}' has no option 'colour'"):
        create(name, WIDTH, CLASSES, colour=1)


def test_an_unknown_name_lists_the_choices():
    with pytest.raises(InputError, match=r"no method 'vos'.*grod-paper"):
        create("vos", WIDTH, CLASSES)


@pytest.mark.parametrize(
    "description", [[], {"kind": "mlp"}, {"kind": []}, {"kind": "linear", "in_features": 4}]
)
def test_a_damaged_head_description(description):
    with pytest.raises(InputError, match="The head's"):
        build_head(description)
