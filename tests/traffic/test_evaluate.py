import json
from dataclasses import replace

import numpy as np
import pytest

import grod
from grod.detector.decisions import Decisions
from grod.traffic.routed import Evaluated, Share, measure_alternatives
from tests import tiny

TEXTS, LABELS = tiny.texts(10, seed=1)
ODD = tiny.off_topic(10)


@pytest.fixture
def mixed(tmp_path):
    """Known rows, one of them mislabelled; unknowns, one of them routed; and a stranger's class."""
    texts = [*TEXTS, *ODD, tiny.texts()[0][0] + " invoice"]
    labels = ["login", *LABELS[1:], *["oos"] * 8, "poetry", "poetry", "oos"]
    return tiny.write_csv(tmp_path / "mixed.csv", texts, labels), texts, labels


def traffic_figures(classes, guesses, routed):
    decisions = Decisions.from_best(guesses, np.ones(len(guesses)), np.zeros(len(guesses)))
    return Evaluated(None, replace(decisions, accepted=routed), classes, None).summary()


def test_the_traffic_figures_of_a_worked_case():
    classes = np.array([0, 0, 0, 1, 1, -1, -1, -1])
    guesses = np.array([0, 0, 1, 1, 1, 0, 1, 1])
    routed = np.array([1, 1, 1, 1, 0, 1, 0, 0], bool)
    found = traffic_figures(classes, guesses, routed)
    assert found.pop("intervals")["routed"] == pytest.approx([0.3057, 0.8632], abs=1e-4)
    assert found == pytest.approx(
        {"rows": 8, "routed": 5 / 8, "wrong_among_routed": 2 / 5, "known_routed_right": 3 / 5}
        | {"accuracy": 5 / 8, "macro_f1": (2 / 3 + 1 / 2 + 2 / 3) / 3, "mcc": 18 / 42}
        | {"unknown_rows": 3, "unknown_routed": 1, "misrouted": 1}
    )


def test_with_nothing_routed_no_share_of_it_is_wrong():
    found = traffic_figures(np.array([0, -1]), np.zeros(2, int), np.zeros(2, bool))
    assert found["wrong_among_routed"] is found["intervals"]["wrong_among_routed"] is None
    assert Share(0, 10).interval == pytest.approx([0, 0.2775], abs=1e-4)


def test_alternatives_cover_the_classes_that_are_offered():
    probabilities = np.array([[1, 0, 0], [0.6, 0.4, 0], [0.6, 0.4, 0], [0.99, 0.01, 0]])
    found = measure_alternatives(probabilities, np.array([0, 1, 2, 1]))
    assert found == {"coverage": 0.5, "offered": 0.5, "recovered": 1 / 3}


def test_a_mixed_file_is_judged_as_predict_decides_it(desk, mixed, grod_json, grod_cli):
    (data, texts, labels), model = mixed, grod.load(desk)
    found = grod_json("evaluate", desk, data, "--unknown-label", "oos")
    wrong = [x != y for x, y in zip(model.predict(texts), labels, strict=True) if x is not None]
    traffic = found["traffic"]
    assert (traffic["rows"], traffic["routed"]) == (41, len(wrong) / 41)
    assert traffic["wrong_among_routed"] == sum(wrong) / len(wrong)
    assert (traffic["unknown_rows"], traffic["unknown_routed"], traffic["misrouted"]) == (11, 1, 1)
    assert model.evaluate(data, unknown_label="oos") == found
    assert model.evaluate(texts, [None if x == "oos" else x for x in labels])["traffic"] == traffic
    lines = grod_cli("evaluate", desk, data, "--unknown-label", "oos").out.splitlines()
    assert "Wrong among routed" in lines[2] and f"{traffic['wrong_among_routed']:.2%}" in lines[2]
    assert "95% interval" in lines[1]


def test_the_released_keys_leave_out_unknown_and_unseen_rows(desk, mixed):
    (data, texts, labels), model = mixed, grod.load(desk)
    found = model.evaluate(data, unknown_label="oos")
    apart = model.evaluate(texts[:30], labels[:30], ood={"oos": [*texts[30:38], texts[40]]})
    assert "traffic" not in apart and found["unseen_labels"] == {"poetry": 2}
    assert found["ood"]["oos"] == pytest.approx(apart["ood"]["oos"])
    assert [found[k] for k in ("accuracy", "known_rejected", "rows")] == [
        apart[k] for k in ("accuracy", "known_rejected", "rows")
    ]


def test_a_label_that_marked_unknowns_in_an_update_still_does(desk, mixed):
    model = grod.load(desk).update(tiny.off_topic(5, seed=3), ["oos"] * 5, unknown_label="oos")
    assert model.evaluate(mixed[0])["ood"]["oos"]["rows"] == 9


def test_mixed_images(colours):
    pictures, labels = tiny.images(4, seed=1)
    found = grod.load(colours).evaluate([*pictures, *tiny.odd_images(4)], [*labels, *[None] * 4])
    assert found["traffic"]["wrong_among_routed"] == 0 and 0.5 < found["traffic"]["routed"] <= 0.75


def test_the_models_own_examples_get_a_warning(desk, tmp_path, grod_cli):
    own = tiny.write_csv(tmp_path / "own.csv", *tiny.texts(2))
    assert "6 of the 6 rows" in grod_cli("evaluate", desk, own).err
    fresh = tiny.write_csv(tmp_path / "fresh.csv", TEXTS, LABELS)
    assert "own examples" not in grod_cli("evaluate", desk, fresh).err


def test_the_encoding_can_be_named(desk, tmp_path, grod_cli):
    data = tmp_path / "test.csv"
    data.write_bytes(f"text,label\n{TEXTS[0]},billing\n{ODD[0]},нет\n".encode("koi8-r"))
    result = grod_cli("evaluate", desk, data, "--encoding", "koi8-r", "--json")
    assert json.loads(result.out)["unseen_labels"] == {"нет": 1}


def test_bad_input_gets_one_message(desk, mixed, tmp_path, refusal):
    data = mixed[0]
    assert "--unknown-label" in refusal("evaluate", desk, data, "--ood", data)
    assert "not a label" in refusal("evaluate", desk, data, "--unknown-label", "other")
    assert "model's classes" in refusal("evaluate", desk, data, "--unknown-label", "login")
    assert "label" in refusal("evaluate", desk, tiny.write_csv(tmp_path / "bare.csv", TEXTS))
    with pytest.raises(grod.InputError, match="Check label_column"):
        grod.load(desk).evaluate(ODD, [None] * 10)
