import shutil

import pytest

import grod
from grod.storage.saved import open_model
from tests import tiny
from tests.review.reviews import MISLABELLED, UNKNOWN, contents, learnt, reviewing, rows_of, truth


def test_a_preview_changes_nothing_and_names_what_is_fixed_and_broken(tab, model):
    before = contents(model)
    tab.go("suspects")
    tab.act("label", label="delivery")
    assert tab.act("preview")["broken"]["labelled"] == 0
    members = {each["text"] for each in tab.go("groups")["group"]["members"]}
    tab.act("label", label="arts")
    found = tab.act("preview")
    assert found["new_classes"] == ["arts"]
    fixed = [each for each in found["fixed"]["listed"] if each["new"] == "arts"]
    assert fixed and {each["input"]["text"] for each in fixed} <= members
    assert found["traffic"]["routed"][1] > found["traffic"]["routed"][0]
    assert contents(model) == before


def test_wrong_labels_show_as_breaking_earlier_examples(model, tmp_path, output):
    texts = tiny.texts(60, seed=2)[0][::3]  # All are about billing.
    with reviewing(model, tiny.write_csv(tmp_path / "log.csv", texts), output) as tab:
        tab.label_sample(answer="login")
        broken = tab.act("preview")["broken"]
    assert broken["earlier"] >= 20
    listed = {(each["input"]["text"], each["old"]) for each in broken["listed"]}
    assert listed and listed <= set(zip(*tiny.texts(), strict=True))


def test_applying_gives_the_model_that_the_commands_give(tab, model, output, tmp_path, grod_cli):
    twin = shutil.copytree(model, tmp_path / "twin")
    tab.act("label", label="arts")
    tab.label_sample(25)
    applied = tab.act("apply", max_error=0.2)
    assert (applied["waiting"], "The target is 20%" in applied["promise"]) == (0, True)
    grod_cli("update", twin, output)
    grod_cli("calibrate", twin, output, "--max-error", 0.2)
    ours, theirs = open_model(model), open_model(twin)
    assert (learnt(model), ours.info) == (learnt(twin), theirs.info)
    assert ours.detector.bank.previews == theirs.detector.bank.previews
    assert ours.calibration.traffic == theirs.calibration.traffic
    # An embedding differs by rounding with the batch that it is in.
    assert ours.calibration.threshold == pytest.approx(theirs.calibration.threshold, abs=1e-3)


def test_a_sample_that_chose_the_threshold_has_the_models_own_interval(tab):
    tab.label_sample(30)
    found = tab.act("preview", max_error=0.2)
    tab.act("apply", max_error=0.2)
    for shown in (found["sample"][1], tab.go("sample")["chart"]["now"]):
        assert f"{shown['low']:.1%} to {shown['high']:.1%}" in found["promise"]


def calibration_rows(model):
    return open_model(model).calibration.traffic.rows


def test_rows_that_are_sampled_later_count_under_the_present_target(tab, model):
    tab.label_sample(20)
    tab.act("apply", max_error=0.2)
    tab.label_sample(10)
    assert tab.act("apply")["waiting"] == 0
    assert (calibration_rows(model), open_model(model).calibration.max_error) == (30, 0.2)


def test_later_rows_count_even_if_the_model_has_learnt_their_inputs(
    model, traffic, output, tmp_path, grod_cli
):
    texts = [row["text"] for row in rows_of(traffic)]
    grod_cli("update", model, tiny.write_csv(tmp_path / "all.csv", texts, map(truth, texts)))
    with reviewing(model, traffic, output) as tab:
        tab.label_sample(20)
        tab.act("apply", max_error=0.2)
        tab.label_sample(10)
        assert tab.go("apply")["waiting"] == 10
        assert tab.act("apply")["waiting"] == 0
    assert calibration_rows(model) == 30


def test_a_small_sample_does_not_displace_a_larger_one(model, traffic, output, tmp_path, grod_cli):
    larger = tiny.write_csv(tmp_path / "larger.csv", *tiny.texts(20, seed=5))
    assert grod_cli("calibrate", model, larger, "--max-error", 0.2).status == 0
    with reviewing(model, traffic, output) as tab:
        tab.label_sample(3)
        assert "the 60 checked rows" in tab.act("preview")["notes"][0]
        assert tab.act("apply")["waiting"] == 0
    assert calibration_rows(model) == 60


@pytest.mark.parametrize("new", ["culture", "login", UNKNOWN])
def test_old_labels_follow_a_renamed_class(model, traffic, output, grod_cli, new):
    with reviewing(model, traffic, output) as tab:
        tab.act("label", label="arts")
        tab.act("apply")
        tab.label_sample(1, "arts")
    assert grod_cli("update", model, "--rename-class", "arts=music").status == 0
    assert grod_cli("update", model, "--rename-class", f"music={new}").status == 0
    classes = open_model(model).labels
    with reviewing(model, traffic, output) as tab:
        assert ({row["label"] for row in rows_of(output)}, tab.state["new_classes"]) == ({new}, [])
        tab.label_sample(1, "Arts")
        tab.act("apply")
    assert ({row["label"] for row in rows_of(output)}, open_model(model).labels) == ({new}, classes)


def test_an_undo_brings_back_no_former_name(model, traffic, output, grod_cli):
    with reviewing(model, traffic, output) as tab:
        for label in ("billing", "login"):
            tab.go("groups", at=0)
            tab.act("label", label=label)
    grod_cli("update", model, "--rename-class", "billing=money")
    with reviewing(model, traffic, output) as tab:
        tab.act("undo")
    assert {row["label"] for row in rows_of(output)} == {"money"}


def test_old_labels_do_not_restore_a_removed_class(model, traffic, output, grod_cli):
    with reviewing(model, traffic, output) as tab:
        tab.label_sample()
    before = output.read_bytes()
    grod_cli("update", model, "--remove-class", "billing")
    with reviewing(model, traffic, output) as tab:
        tab.go("groups", at=0)
        assert "was removed" in tab.send("label", label="Billing").json()["detail"]
        assert "removed 'billing'" in tab.act("preview")["notes"][0]
        assert (tab.act("apply", max_error=0.2)["waiting"], tab.state["new_classes"]) == (0, [])
    assert (open_model(model).labels, output.read_bytes()) == (["delivery", "login"], before)
    assert open_model(model).calibration.traffic.known == 16


def test_going_back_restores_each_earlier_model_even_after_a_restart(model, traffic, output):
    (model / "notes.txt").write_text("mine")
    first = contents(model)
    with reviewing(model, traffic, output) as tab:
        tab.act("label", label="arts")
        tab.act("apply")
        second = contents(model)
        assert tab.go("suspects")["suspect"]["input"]["text"] == MISLABELLED
        tab.act("label", label="delivery")
        tab.act("apply")
        tab.act("undo")
        assert "follows when you apply" in tab.state["notice"]
    assert "arts" in grod.load(model).classes_
    labels = output.read_bytes()
    with reviewing(model, traffic, output) as tab:
        tab.act("back")
        assert contents(model) == second
        assert not tab.act("back")["has_previous"]
        assert "no previous model" in tab.send("back").json()["detail"]
    assert (contents(model), output.read_bytes()) == (first, labels)


def test_a_saved_version_shares_every_unchanged_file(tab, model, output):
    def files(folder):
        return {
            name: (digest, (folder / name).stat().st_ino)
            for name, digest in contents(folder).items()
        }

    before = files(model)
    tab.act("label", label="arts")
    tab.act("apply")
    (kept,) = (output.with_suffix(".review") / "models").iterdir()
    assert files(kept) == before
    backbone = {name: file for name, file in before.items() if name.parts[0] == "backbone"}
    assert backbone and backbone.items() <= files(model).items()
    tab.act("back")
    assert files(model) == before


def test_what_cannot_learn_says_why_before_any_work(model, traffic, output, tmp_path, grod_cli):
    assert grod_cli("export", model, "-o", tmp_path / "bare", "--no-examples").status == 0
    model.chmod(0o555)
    for folder, reason in ((tmp_path / "bare", "without its examples"), (model, "read-only")):
        with reviewing(folder, traffic, output) as tab:
            tab.label_sample(1)
            assert reason in tab.go("apply")["obstacle"]
            assert reason in tab.send("apply").json()["detail"]


def test_a_limit_that_is_out_of_reach_changes_nothing(tab, model):
    before = contents(model)
    tab.act("label", label="arts")
    assert "needs a labelled random sample" in tab.send("apply", max_error=0.1).json()["detail"]
    tab.label_sample(25)
    offered = [each["max_error"] for each in tab.act("preview")["targets"]]
    assert 0.2 in offered and 0.02 not in offered
    assert "cannot be reached" in tab.send("apply", max_error=0.02).json()["detail"]
    assert contents(model) == before


def test_another_commands_change_to_the_model_is_never_overwritten(tab, model, grod_cli):
    tab.act("label", label="arts")
    tab.act("apply")
    tab.label_sample(1)
    tab.act("preview")
    assert grod_cli("calibrate", model, "--reject-rate", 0.2).status == 0
    before = contents(model)
    for action in ("apply", "back"):
        assert "Something else has changed" in tab.send(action).json()["detail"]
    assert contents(model) == before
