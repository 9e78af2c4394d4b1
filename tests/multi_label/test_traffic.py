"""Audit, diff, discover and the output of predict, with several labels a row."""

import csv
import io
import json

import numpy as np
import pytest

import grod
from grod.data import read_examples
from grod.errors import InputError
from tests import tiny
from tests.embedders.servers import bag_of_words
from tests.multi_label import tagged

TEXTS, LABELS = tagged.texts(240)
NEW_TEXTS, NEW_LABELS = tagged.texts(60, seed=1)
X, NEW_X = bag_of_words(TEXTS), bag_of_words(NEW_TEXTS)


def fitted(inputs=X, labels=LABELS, **options):
    return grod.Classifier(**{"multi_label": True, "verbose": False} | options).fit(inputs, labels)


def write_vectors(path, vectors, labels=None, column="labels"):
    rows = [[json.dumps(each.tolist())] for each in vectors]
    if labels is not None:
        rows = [[*row, ";".join(own)] for row, own in zip(rows, labels, strict=True)]
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([["vector", column][: len(rows[0])], *rows])
    return path


def test_an_audit_names_missing_and_spurious_labels(grod_cli, tmp_path):
    lacking = LABELS.index(["billing", "login"])
    extra, labels = LABELS.index(["delivery"]), [*LABELS]
    labels[lacking], labels[extra] = ["billing"], ["delivery", "login"]
    found = {each["row"] - 1: each for each in fitted(X, labels).audit()["suspects"]}
    assert found.keys() == {lacking, extra}
    assert (found[lacking]["missing"], found[lacking]["spurious"]) == (["login"], [])
    assert (found[extra]["missing"], found[extra]["spurious"]) == ([], ["login"])
    assert (found[extra]["label"], found[extra]["suggested"]) == ("delivery|login", "delivery")
    shown = grod_cli("audit", write_vectors(tmp_path / "a.csv", X, labels), "--multi-label").out
    assert "add login" in shown and "remove login" in shown


def test_a_rare_label_needs_examples_and_is_no_suspect():
    found = fitted(X, [[*LABELS[0], "rare"], *LABELS[1:]]).audit()
    assert (found["suspects"], found["needs_examples"]) == ([], ["rare"])
    assert found["classes"]["rare"]["rows"] == 1 and found["classes"]["login"]["recall"] > 0.95


def test_copies_conflict_only_on_labels_that_both_were_asked():
    texts = [*TEXTS, f"{TEXTS[0]}, thanks!"]
    model = fitted(texts, [*LABELS, [*LABELS[0], "urgent"]], backbone=bag_of_words)
    assert [each["rows"] for each in model.audit()["conflicts"]] == [[1, len(texts)]]
    model = fitted(TEXTS, backbone=bag_of_words).update(texts[-1:], [[*LABELS[0], "urgent"]])
    assert model.audit()["conflicts"] == []


def test_a_near_copy_may_earn_a_label_by_its_courtesy():
    texts = [f"thanks, {text}" if i % 3 == 0 else text for i, text in enumerate(TEXTS)]
    labels = [own + ["thank"] * (i % 3 == 0) for i, own in enumerate(LABELS)]
    model = fitted([*texts, TEXTS[0]], [*labels, LABELS[0]], backbone=bag_of_words)
    assert len(set(model._fitted().detector.bank.families[[0, -1]])) == 1
    assert not any(1 in each["rows"] for each in model.audit()["conflicts"])


def test_labels_that_stand_in_for_each_other_are_confused():
    rng = np.random.default_rng(0)
    labels = [[rng.choice([x, "sign-in"]) if x == "login" else x for x in own] for own in LABELS]
    assert [each["classes"] for each in fitted(X, labels).audit()["confused"]] == [
        ["login", "sign-in"]
    ]


def test_a_known_row_among_unknowns_and_an_unknown_with_labels_are_suspects():
    far = np.abs(np.random.default_rng(0).normal(0, 0.05, (21, X.shape[1]))) - X.mean(axis=0)
    row = LABELS.index(["billing"])
    labels = [*LABELS[:row], ["(unknown)"], *LABELS[row + 1 :], ["login"], *[["(unknown)"]] * 20]
    found = fitted(np.vstack([X, far]), labels).audit()["suspects"]
    suggested = {each["row"] - 1: each["suggested"] for each in found}
    assert suggested == {row: "billing", len(X): "(unknown)"}


def test_a_diff_counts_whole_sets_and_single_labels(grod_cli, tmp_path):
    old = fitted(X, [[x for x in own if x != "login"] for own in LABELS], reject_rate=0)
    new, logins = fitted(reject_rate=0), sum("login" in own for own in NEW_LABELS)
    found = old.diff(new, NEW_X, NEW_LABELS)
    assert (found["fixed"], found["broken"]) == (logins, 0)
    assert found["classes"] == {
        "login": {"gained": logins, "lost": 0, "fixed": logins, "broken": 0}
    }
    assert all(x["new"] == x["labels"] == NEW_LABELS[x["row"] - 1] for x in found["changed"])
    assert found["before"]["recall"] < found["after"]["recall"] == 1
    assert new.diff(old, NEW_X, NEW_LABELS)["broken"] == logins
    assert old.diff(new, NEW_X)["classes"] == {"login": {"gained": logins, "lost": 0}}

    old.save(tmp_path / "old"), new.save(tmp_path / "new")
    data = write_vectors(tmp_path / "a.csv", NEW_X, NEW_LABELS)
    shown = grod_cli("diff", tmp_path / "old", tmp_path / "new", data).out
    assert f"{logins} fixed, 0 broken" in shown and "billing|login" in shown and "gains" in shown


def test_a_single_label_model_can_be_compared_with_its_successor():
    single = [i for i, own in enumerate(LABELS) if len(own) == 1]
    old = fitted(X[single], [LABELS[i][0] for i in single], multi_label=False, reject_rate=0)
    new, others = fitted(reject_rate=0), sum(len(own) != 1 for own in NEW_LABELS)
    assert old.diff(new, NEW_X, NEW_LABELS)["fixed"] == others
    assert new.diff(old, NEW_X, NEW_LABELS)["broken"] == others


def test_discovered_groups_become_labels(tmp_path):
    model, rng = fitted(), np.random.default_rng(0)
    topics = X.mean(axis=0) + rng.normal(0, 4, (2, 1, X.shape[1]))
    topics = topics + rng.normal(0, 0.5, (2, 12, X.shape[1]))
    found = model.discover(np.vstack([*topics[:, :10], NEW_X]), output=tmp_path / "groups.csv")
    first, second = found["groups"][:2]
    assert sorted([first["rows"], second["rows"]]) == [[*range(1, 11)], [*range(11, 21)]]
    model.update(tmp_path / "groups.csv")
    names = {group["rows"][0]: [group["name"]] for group in (first, second)}
    given = [[x for x in own if x not in tiny.TOPICS] for own in model.predict(topics[:, 11])]
    assert given == [names[1], names[11]]
    assert not any(each.get("origin") == "group" for each in model.audit()["suspects"])


@pytest.fixture
def predict(grod_cli, tmp_path):
    fitted(reject_rate=0.01).save(tmp_path / "model")

    def predict(data, format):
        path = data.with_name(f"{data.stem}-decided.{format}")
        assert grod_cli("predict", tmp_path / "model", data, "-o", path).status == 0
        return path

    return predict


SETS = [["billing", "login"], [], ["delivery"], ["(unknown)"]]
ROWS = np.vstack([*(X[LABELS.index(own)] for own in SETS[:3]), -X.mean(axis=0)])


def test_predict_writes_every_label_and_tells_none_from_unknown(predict, tmp_path):
    data = write_vectors(tmp_path / "a.csv", ROWS)
    rows = list(csv.DictReader(io.StringIO(predict(data, "csv").read_text())))
    assert sorted(rows[0]["labels"].split("|")) == SETS[0]
    assert rows[0]["labels"].startswith(rows[0]["label"])
    assert [row["labels"] for row in rows[1:]] == ["(none)", "delivery", ""]
    lines = [*map(json.loads, predict(data, "jsonl").read_text().splitlines())]
    assert [(x["labels"], x["unknown"]) for x in lines[1::2]] == [([], False), ([], True)]
    table = predict(data, "txt").read_text().splitlines()
    assert rows[0]["labels"].replace("|", ", ") in table[1] and "(none)" in table[2]


@pytest.mark.parametrize("passes", [1, 2])
def test_its_labels_are_never_taken_for_the_truth_unasked(predict, tmp_path, passes):
    truth = [["login"], ["billing", "delivery"], ["(none)"], ["login"]]
    bare, labelled = write_vectors(tmp_path / "a.csv", ROWS), tmp_path / "b.csv"
    write_vectors(labelled, ROWS, truth)
    for _ in range(passes):
        bare, labelled = predict(bare, "csv"), predict(labelled, "csv")
    for prefer in ((None, None), ("vector", "labels")):
        found = read_examples(labelled, multi_label=True, prefer=prefer)
        assert found.labels == ["|".join(own) for own in truth]
        with pytest.raises(InputError, match="label_column='labels'"):
            read_examples(bare, multi_label=True, prefer=prefer)
    checked = read_examples(bare, multi_label=True, label_column="labels")
    assert checked.labels == ["billing|login", "(none)", "delivery"]


def test_a_single_label_models_output_keeps_the_users_own_labels(grod_cli, tmp_path):
    fitted(X, [(own or ["other"])[0] for own in LABELS], multi_label=False).save(tmp_path / "one")
    data = write_vectors(tmp_path / "a.csv", ROWS[::2], SETS[::2])
    grod_cli("predict", tmp_path / "one", data, "-o", tmp_path / "b.csv")
    assert read_examples(tmp_path / "b.csv", multi_label=True).labels == [
        "billing|login",
        "delivery",
    ]


def test_a_separator_is_remembered_for_later_files(grod_cli, backbone, tmp_path):
    train = tiny.write_csv(tmp_path / "a.csv", TEXTS[:60], ["/".join(own) for own in LABELS[:60]])
    options = "--multi-label", "--backbone", backbone("bert"), "-o", tmp_path / "model"
    assert "--label-separator '/'" in grod_cli("train", train, *options).err
    assert grod_cli("train", train, *options, "--label-separator", "/").status == 0
    more = tiny.write_csv(tmp_path / "b.csv", ["zebra violin", "tuba"], ["music/zoo", "music"])
    assert "New classes: 'music', 'zoo'" in grod_cli("update", tmp_path / "model", more).out


def test_compare_refuses_several_labels_and_says_what_takes_them(grod_cli, tmp_path):
    data = tiny.write_csv(tmp_path / "a.csv", TEXTS, [";".join(own) for own in LABELS])
    done = grod_cli("compare", data, "--test", data, "-o", tmp_path / "study")
    assert done.status == 2 and "Use grod train --multi-label" in done.err
