"""The scores against the values that OpenOOD's own code gave."""

import numpy as np
import pytest
import torch

from grod.scores import create

# OpenOOD's key: our name, our options, and its own distance from double precision.
CASES = {
    "msp": ("msp", {}, 4e-7),
    "maxlogit": ("maxlogit", {}, 4e-6),
    "energy": ("energy", {}, 4e-6),
    "gen": ("gen", {}, 4e-3),
    "vim": ("vim", {"dim": 32}, 4e-3),
    "react": ("react", {}, 3e-6),
    "ash": ("ash", {"variant": "b", "percentile": 90}, 4e-6),
    "knn": ("knn", {"k": 10}, 3e-7),
    "mds": ("mds", {}, 3e-4),
    "rmds": ("rmds", {}, 3e-4),
    "odin_uniform": ("odin", {}, 5e-8),
    "odin_large": ("odin", {"temperature": 10, "epsilon": 0.05}, 2e-7),
}


@pytest.fixture(scope="module")
def reference(shared):
    with np.load(shared / "reference" / "openood_scores.npz") as arrays:
        return dict(arrays)


def fitted(reference, name, **options):
    return create(name, **options).fit(
        reference["train_features"],
        reference["train_labels"],
        weight=reference["weight"],
        bias=reference["bias"],
    )


@pytest.mark.parametrize("key", CASES)
def test_score_is_minus_openoods(reference, key):
    name, options, tolerance = CASES[key]
    scores = fitted(reference, name, **options).score(reference["test_features"])
    np.testing.assert_allclose(scores, -reference[f"score_{key}"], rtol=0, atol=tolerance)


def test_fitted_constants_are_openoods(reference):
    assert fitted(reference, "react").ceiling.item() == pytest.approx(1.2778544, abs=1e-6)
    assert fitted(reference, "vim").alpha == pytest.approx(2.1461747, rel=1e-4)


@pytest.mark.parametrize(("key", "options"), [("odin", {}), ("odin_large", CASES["odin_large"][1])])
def test_a_caller_can_take_odins_step_with_its_own_sizes(reference, key, options):
    odin = fitted(reference, "odin", **options)
    inputs = torch.tensor(reference["test_features"], requires_grad=True)
    logits = inputs @ torch.tensor(reference["weight"]).T + torch.tensor(reference["bias"])
    odin.objective(inputs, logits).sum().backward()
    moved = inputs + torch.tensor(reference[f"step_{key}"]) * inputs.grad.sign()
    np.testing.assert_allclose(
        odin.score_perturbed(moved), -reference[f"score_{key}"], rtol=0, atol=2e-7
    )
