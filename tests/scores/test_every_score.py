"""One suite over the registry: a score is tested by being listed."""

import json
import math
import warnings
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch

from grod._util import arrays
from grod.errors import InputError
from grod.scores import SCORES, GradientScore, Score, create, restore
from tests.scores.cases import make_case

pytestmark = pytest.mark.filterwarnings("error")

# For each option name, a valid value that is not the default.
OTHER_VALUES = {
    "temperature": 3.0,
    "gamma": 0.5,
    "top": 2,
    "epsilon": 0.1,
    "dim": 2,
    "variant": "s",
    "percentile": 60,
    "k": 7,
    "max_rows": 40,
    "shrinkage": 0.9,
}


@pytest.fixture(params=SCORES)
def name(request):
    return request.param


@pytest.fixture
def case():
    return make_case()


def assert_same(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-9, equal_nan=False)


def test_unknown_inputs_score_higher(name, case):
    score = case.fit(name)
    scores = score.score(case.queries)
    assert (scores.dtype, scores.shape) == (np.float64, (60,))
    assert case.auroc(score) > 0.9


@pytest.mark.parametrize("hook", ["_ood_scores", "_strangeness"])
def test_a_users_own_score_works_under_either_name_of_its_formula(hook):
    own = type(
        "Own", (Score,), {"needs": "features", hook: lambda _, rows, logits: rows.sum(dim=1)}
    )
    assert own().fit([[0.0, 1.0]]).score([[2.0, 3.0]]).tolist() == [5]


def test_row_order_changes_nothing(name, case):
    order = np.random.default_rng(1).permutation(len(case.features))
    shuffled = replace(case, features=case.features[order], labels=case.labels[order])
    expected = case.fit(name).score(case.queries)
    assert_same(shuffled.fit(name).score(case.queries[::-1])[::-1], expected)


def test_chunk_size_changes_nothing(name, case, monkeypatch):
    expected = case.fit(name).score(case.queries)
    monkeypatch.setattr(arrays, "CHUNK_ROWS", 7)
    assert_same(case.fit(name).score(case.queries), expected)


def test_a_row_scores_the_same_alone(name, case):
    score = case.fit(name)
    alone = [score.score(row[None])[0] for row in case.queries[::6]]
    assert_same(alone, score.score(case.queries)[::6])


def test_every_option_changes_the_result(name, case):
    default = case.fit(name).score(case.queries)
    for option in SCORES[name].option_names():
        other = case.fit(name, **{option: OTHER_VALUES[option]})
        assert other.options[option] == OTHER_VALUES[option]
        assert np.abs(other.score(case.queries) - default).max() > 1e-6, option


def test_bad_options_are_refused_by_name(name):
    with pytest.raises(InputError, match=f"no option 'colour'.*{', '.join(create(name).options)}"):
        create(name, colour=1)
    for option in SCORES[name].option_names():
        for value in (-1, math.nan, math.inf, "many", True, [1]):
            with pytest.raises(InputError, match=f"{option}'? must"):
                create(name, **{option: value})


def test_refitting_forgets_the_first_fit(name, case):
    other = make_case(rows=80, width=16, classes=4, seed=1)
    score = case.fit(name).fit(other.features, other.labels, weight=other.weight, bias=other.bias)
    assert_same(score.score(other.queries), other.fit(name).score(other.queries))


@pytest.mark.parametrize("unknown_output", [False, True])
def test_save_and_load_is_exact(name, case, unknown_output):
    options = {option: OTHER_VALUES[option] for option in SCORES[name].option_names()}
    for score in (case.fit(name, unknown_output), case.fit(name, unknown_output, **options)):
        tensors = safetensors.torch.load(safetensors.torch.save(score.tensors()))
        loaded = restore(name, json.loads(json.dumps(score.options)), tensors)
        assert loaded.score(case.queries).tolist() == score.score(case.queries).tolist()


def test_damaged_tensors_are_refused(name, case):
    tensors = case.fit(name).tensors()
    with pytest.raises(InputError, match="lacks the tensors: width"):
        restore(name, {}, {key: value for key, value in tensors.items() if key != "width"})
    with pytest.raises(InputError, match="do not fit together"):
        restore(name, {}, tensors | {"width": torch.tensor(5)})


def test_forward_is_the_maths_under_score(name, case):
    score = case.fit(name)
    plain = score.score_perturbed if isinstance(score, GradientScore) else score.score
    result = score(torch.tensor(case.queries), torch.tensor(case.logits(case.queries)))
    assert_same(result.numpy(), plain(case.queries))


def test_the_callers_arrays_are_neither_changed_nor_kept(name, case):
    arrays = (case.features, case.labels, case.weight, case.bias, case.known)
    copies = [array.copy() for array in arrays]
    score = case.fit(name)
    expected = score.score(case.known)
    for array, copy in zip(arrays, copies, strict=True):
        assert np.array_equal(array, copy)
        array[:] = 0
    assert_same(score.score(copies[-1]), expected)


def test_lists_and_read_only_arrays_work(name, case):
    expected = case.fit(name).score(case.queries)
    case.features.flags.writeable = False
    mixed = replace(case, weight=case.weight.tolist(), bias=list(torch.tensor(case.bias)))
    assert_same(mixed.fit(name).score(case.queries.tolist()), expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_any_precision_scores_as_its_values_do_in_double(name, case, dtype):
    fields = ("features", "weight", "bias", "known")
    narrow = {f: torch.tensor(getattr(case, f)).to(dtype).requires_grad_() for f in fields}
    double = {f: tensor.detach().double().numpy() for f, tensor in narrow.items()}
    assert_same(
        replace(case, **narrow).fit(name).score(narrow["known"]),
        replace(case, **double).fit(name).score(double["known"]),
    )


def test_inference_mode_and_autocast_change_nothing(name, case):
    with torch.inference_mode(), torch.autocast("cpu"):
        scores = case.fit(name).score(case.queries)
    assert_same(scores, case.fit(name).score(case.queries))


@pytest.mark.parametrize("names", [(3, 10, 42), ("a", None, (1, 2)), torch.tensor([3, 10, 42])])
def test_labels_are_only_names(name, case, names):
    renamed = replace(case, labels=[names[label] for label in case.labels])
    assert_same(renamed.fit(name).score(case.queries), case.fit(name).score(case.queries))


def test_thirty_rows_of_768_features(name):
    case = make_case(rows=30, width=768)
    assert case.auroc(case.fit(name)) > 0.9


def test_a_class_of_one_row(name, case):
    keep = (case.labels != 2) | (np.arange(len(case.labels)) == 2)
    score = replace(case, features=case.features[keep], labels=case.labels[keep]).fit(name)
    assert case.auroc(score) > 0.9


def test_only_classes_of_one_row(name):
    case = make_case(rows=3)
    assert case.auroc(case.fit(name)) > 0.9


def test_constant_columns(name, case):
    for rows in (case.features, case.known, case.unknown):
        rows[:, :2] = (0, 0.7)
    assert case.auroc(case.fit(name)) > 0.9


@pytest.mark.parametrize("value", [0.0, 0.1, -3.0])
def test_identical_rows(name, case, value):
    case.features[:] = value
    score = case.fit(name)
    assert np.isfinite(score.score(np.concatenate([case.features[:1], case.queries]))).all()


def test_an_empty_batch(name, case):
    score = case.fit(name)
    assert score.score(np.empty((0, 24))).shape == score.score([], []).shape == (0,)
    with pytest.raises(InputError, match="at least one row"):
        replace(case, features=np.empty((0, 24)), labels=[]).fit(name)


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
def test_a_broken_row_is_an_error_to_fit_and_never_known(name, case, value):
    score, queries = case.fit(name), case.queries
    expected = score.score(queries)
    queries[4, 3], expected[4] = value, math.inf
    assert_same(score.score(queries), expected)
    assert_same(score.score(queries, case.logits(case.queries)), expected)
    if score.needs != "features":
        logits = case.logits(case.queries)
        logits[4, 1] = value
        assert_same(score.score(case.queries, logits), expected)
    case.features[4, 3] = value
    with pytest.raises(InputError, match="Row 5 of `features`"):
        case.fit(name)


def test_logits_of_a_thousand(name, case):
    middle = case.logits(case.known).mean()
    scale = 1000 / (middle - case.logits(case.known).min())
    loud = replace(case, weight=case.weight * scale, bias=(case.bias - middle) * scale)
    assert loud.logits(case.known).min() < -999
    assert loud.logits(case.known).max() > 999
    score = loud.fit(name)
    assert np.isfinite(score.score(case.queries)).all()
    assert loud.auroc(score) > 0.9


def test_the_unknown_output_is_dropped(name, case):
    # It wins on some rows. There, and only there, equation 14 differs.
    weight, bias = np.vstack([case.weight, np.zeros(24)]), np.append(case.bias, 4.0)
    wider = replace(case, weight=weight, bias=bias)
    wins = wider.logits(case.queries).argmax(axis=1) == 3
    assert 0 < wins.sum() < len(wins)
    same = ~wins if name == "grod-vim" else slice(None)
    assert_same(
        wider.fit(name, unknown_output=True).score(case.queries)[same],
        case.fit(name).score(case.queries)[same],
    )


def test_a_missing_head_is_refused_only_where_needed(name, case):
    score = create(name)
    if score.needs == "linear_head" or name == "godin":
        with pytest.raises(InputError, match="`weight`"):
            score.fit(case.features, case.labels)
        return
    score.fit(case.features, case.labels)
    if score.needs == "logits" and name != "fused":
        with pytest.raises(InputError, match="`weight`"):
            score.score(case.queries)
    score, logits = restore(name, {}, score.tensors()), case.logits(case.queries)
    method = "score_perturbed" if isinstance(score, GradientScore) else "score"
    expected = getattr(case.fit(name), method)(case.queries)
    assert_same(getattr(score, method)(case.queries, logits), expected)


def test_wrong_shapes_are_refused(name, case):
    with pytest.raises(InputError, match="not fitted"):
        create(name).score(case.queries)
    score = case.fit(name)
    for bad in (case.queries[:, :5], case.queries[0], [[1.0], [1.0, 2.0]], [["a"] * 24], None):
        with pytest.raises(InputError, match="`features`"):
            score.score(bad)
    for labels in (case.labels[1:], case.labels[:, None], np.full(150, math.nan), 3):
        with pytest.raises(InputError, match="label"):
            replace(case, labels=labels).fit(name)
    if score.needs == "features":
        return
    for logits in (np.zeros((59, 3)), np.zeros((60, 4))):
        with pytest.raises(InputError, match="logits"):
            score.score(case.queries, logits)
    for field, bad in (("weight", case.weight.T), ("bias", [0.0]), ("bias", [0, 0, math.nan])):
        with pytest.raises(InputError, match=f"`{field}`"):
            replace(case, **{field: bad}).fit(name)


def test_onnx_runtime_gives_the_same_scores(case):
    """In one graph, because the exporter takes a second to start."""
    onnxruntime = pytest.importorskip("onnxruntime")

    class Every(torch.nn.ModuleList):
        def forward(self, features, logits):
            return [score(features, logits) for score in self]

    every = Every(case.fit(name, unknown_output=True) for name in SCORES)
    features, logits = (torch.tensor(x).float() for x in (case.queries, case.logits(case.queries)))
    features[3, 2], features[4], logits[5] = math.nan, 0, 300 * logits[5]
    warnings.simplefilter("ignore")
    program = torch.onnx.export(
        every, (features[:2], logits[:2]), dynamic_shapes=[{0: "batch"}] * 2, verbose=False
    )
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString())
    found = session.run(None, {"features": features.numpy(), "logits": logits.numpy()})
    for name, scores, expected in zip(SCORES, found, every(features, logits), strict=True):
        # The exporter keeps Python's numbers in single precision.
        np.testing.assert_allclose(scores, expected, 1e-6, 1e-6, equal_nan=False, err_msg=name)
