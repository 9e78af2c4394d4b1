import pytest
import torch

from grod.errors import InputError
from grod.theory import Budget, parameter_count
from grod.theory.transformer import (
    Transformer,
    maximum_classifier,
    score_classifier,
    softmax_log_odds,
)

BUDGET = Budget(width=5, heads=2, key_size=3, value_size=4, hidden_size=7)


def literal_logits(model, copy, x):
    h = model.w_in[copy] @ x + model.b_in[copy]
    for block in model.blocks:
        w = {name: value[copy] for name, value in block.named_parameters()}
        att = h
        for i, w_out in enumerate(w["w_out"].chunk(BUDGET.heads, dim=1)):
            by_column = ((w["w_key"][i] @ h).T @ w["w_query"][i] @ h).softmax(dim=0)
            att = att + w_out @ w["w_value"][i] @ h @ by_column
        h = att + w["w2"] @ (w["w1"] @ att + w["b1"]).relu() + w["b2"]
    outputs = zip(model.w3[copy], model.b3[copy], model.w4[copy], model.b4[copy], strict=True)
    return torch.stack([w4 @ (w3 @ h + b3) + b4 for w3, b3, w4, b4 in outputs])


@pytest.mark.parametrize("tokens", [1, 3])
def test_logits_follow_equations_15_16_and_21(tokens):
    model = Transformer(BUDGET, 2, input_size=6, classes=3, tokens=tokens, seeds=[4, 5]).double()
    inputs = 3 * torch.randn(2, 4, 6, tokens, generator=torch.Generator().manual_seed(0)).double()
    expected = [torch.stack([literal_logits(model, m, x) for x in inputs[m]]) for m in range(2)]
    torch.testing.assert_close(model(inputs), torch.stack(expected))


@pytest.mark.parametrize(("depth", "tokens"), [(0, 1), (3, 4)])
def test_the_parameter_count_is_the_models(depth, tokens):
    sizes = {"input_size": 6, "classes": 3, "tokens": tokens}
    weights = sum(each.numel() for each in Transformer(BUDGET, depth, **sizes).parameters())
    assert parameter_count(BUDGET, depth, **sizes) == weights


def test_both_classifiers():
    logits = torch.tensor([[0.1, 0.8, 0.1], [0.5, 0.4, 0.1], [0.3, 0.1, 0.6]]).log()
    scores = softmax_log_odds(logits)
    assert scores.sigmoid().tolist() == pytest.approx([0.8, 0.5, 0.3])
    assert maximum_classifier(logits).tolist() == [1, 0, 2]
    assert score_classifier(logits, scores.sigmoid(), 0.6).tolist() == [1, 2, 2]
    assert score_classifier(logits, scores, scores[1]).tolist() == [1, 0, 2]


def test_confident_inputs_do_not_tie():
    logits = torch.tensor([[200.0, 0, -99], [300, 0, -99]])
    assert softmax_log_odds(logits).tolist() == [200, 300]


def test_inputs_of_another_shape_are_refused():
    with pytest.raises(InputError, match=r"shape \(1, N, 2, 1\)"):
        Transformer(BUDGET, 1, input_size=2, classes=2)(torch.zeros(8, 2))
