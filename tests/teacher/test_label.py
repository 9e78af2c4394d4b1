import csv
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import grod
from tests import tiny
from tests.embedders.servers import mock_endpoint
from tests.teacher.topics import embed, from_names, from_rows, topic_of, traffic

TEXTS = traffic(700)


class Counting(Counter):
    def __call__(self, text):
        self[text] += 1
        return topic_of(text)


@pytest.fixture
def run(tmp_path, monkeypatch, grod_cli, chat):
    """A command on a model of class names, which is in the current folder with `in.csv`."""
    monkeypatch.chdir(tmp_path)
    write("in.csv", text=TEXTS)
    with mock_endpoint() as endpoint:
        endpoint.answer = embed
        from_names(backbone="words", embeddings_url=endpoint.url).save("model")
        teacher = ["--teacher", chat.url, "--teacher-model", "big"]

        def command(name, *arguments, taught=True):
            taught = teacher if taught and name in ("label", "evaluate") else []
            return grod_cli(name, "model", *arguments, *taught, "--embeddings-url", endpoint.url)

        yield command


def write(name, **columns):
    with open(name, "w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


def read(name="out.csv"):
    with open(name, newline="") as file:
        return list(csv.DictReader(file))


def bound():
    return json.loads(Path("model/grod.json").read_text())["bound"]


def test_few_are_asked_and_the_disagreement_is_within_the_target_on_average():
    model, shares = from_names(), []
    for seed in range(4):
        # Sorted, as files often are, so that a class first appears late.
        texts, ask = sorted(traffic(600, seed), key=lambda text: str(topic_of(text))), Counting()
        labels = model.label(texts, teacher=ask, max_error=0.05)
        differs = np.array(labels) != [*map(topic_of, texts)]
        local = np.array(labels.origins) == "model"
        assert labels.asked == ask.total() == len(ask) == (~local).sum() < 300
        assert not differs[~local].any() and labels.disagreement <= 0.05 and not labels.unsure
        shares.append(differs[local].mean())
    assert np.mean(shares) <= 0.05
    assert not len(model._model.detector.bank)


def test_a_teacher_that_cannot_be_learnt_is_asked_about_everything():
    def erratic(text):
        return ["billing", "delivery", "login"][len(text) % 3]

    labels = from_names().label(TEXTS[:200], teacher=erratic)
    assert labels == [*map(erratic, TEXTS[:200])] and labels.disagreement is None


def test_repeats_and_what_the_model_was_told_cost_no_call():
    model, ask = from_rows().update(["fee late"], ["login"]), Counting()
    labels = model.label(["Fee  late", "parcel box", "PARCEL box", "", "zebra"], teacher=ask)
    assert labels == ["login", "delivery", "delivery", None, None]
    assert labels.origins == ["", "check", "check", "model", "check"]
    assert ask == {"parcel box": 1, "zebra": 1}


def test_refusals_are_not_learnt_and_a_useless_teacher_is_given_up(tmp_path):
    model, refused = from_names(), set(TEXTS[:60:2])
    model.label(TEXTS[:60], teacher=lambda x: "no" if x in refused else topic_of(x), learn=True)
    assert len(model._model.detector.bank) == 30 and len(model.classes_) == 3
    with pytest.raises(grod.InputError, match="None of the teacher's first 20 answers"):
        from_names().label(TEXTS, teacher=lambda _: "weather", answers=tmp_path / "kept")
    assert not (tmp_path / "kept").exists()


def test_a_teachers_label_weighs_less_than_a_persons_on_a_like_text():
    rows = {
        "text": ["zebra violin comet poem", "poem comet violin zebra"],
        "label": ["login", "billing"],
    }
    for origins, expected in ((["", "teacher"], "login"), (["teacher", ""], "billing")):
        model = from_rows().update(pd.DataFrame(rows | {"origin": origins}))
        (answer,) = model.decide(["comet zebra poem violin"])
        assert answer.best_guess == expected and answer.confidence > 0.9


def test_a_class_that_the_teacher_was_seldom_asked_about_is_not_boosted_as_rare():
    texts = [*traffic(80, topics=["billing", "delivery"]), "password", "username", "browser"]
    for origin, is_boosted in (("", True), ("teacher", False)):
        rows = pd.DataFrame({"text": texts, "label": map(topic_of, texts), "origin": origin})
        scorer = from_names().update(rows)._model.detector.scorer
        assert ("boosts" in scorer.tensors) == is_boosted


def test_a_teacher_that_is_sometimes_wrong_at_random_is_not_taken_for_a_steady_one():
    """No confidence shows such slips, so only the checks can."""
    slips = set(TEXTS[::4])

    def slipping(text):
        return None if text in slips else topic_of(text)

    labels = from_names().label(TEXTS, teacher=slipping, max_error=0.05)
    assert labels == [*map(slipping, TEXTS)]


def test_a_spent_budget_leaves_the_rest_to_the_models_threshold():
    labels = from_names().label(TEXTS, teacher=topic_of, max_error=0.1, max_calls=60)
    own = [i for i, origin in enumerate(labels.origins) if origin == "model"]
    differs = [labels[i] != topic_of(TEXTS[i]) for i in own if labels[i]]
    assert labels.asked == 60 and labels.unsure == len(own) - len(differs) > 0
    assert len(differs) > 300 and np.mean(differs) < 0.15 and labels.disagreement <= 0.1


def test_a_text_that_the_endpoint_refuses_does_not_stop_a_resumed_run(chat, tmp_path):
    ask = {"teacher": chat.url, "teacher_model": "big", "answers": tmp_path / "kept"}
    from_names().label(TEXTS[:2], **ask, max_calls=1)
    chat.answer = lambda _: (400, {"error": {"message": "Too long."}})
    assert sorted(from_names().label(TEXTS[:2], **ask).origins) == ["check", "model"]


def test_labels_that_were_numbers_stay_numbers():
    numbers = {"billing": 0, "delivery": 1, "login": 2}
    texts = traffic(30, topics=list(numbers))
    model = grod.Classifier(embed, verbose=False).fit(texts, [numbers[topic_of(x)] for x in texts])
    assert model.label(["fee", "box"], teacher=lambda x: numbers[topic_of(x)]) == [0, 1]


def test_learning_leaves_a_threshold_that_peoples_labels_set():
    sample = traffic(200, seed=5)
    model = from_rows().calibrate(sample, labels=[*map(topic_of, sample)], max_error=0.1)
    model.label(TEXTS[:300], teacher=topic_of, learn=True)
    kept = model._model.calibration.bound
    assert (kept.max_error, kept.against) == (0.1, "people")
    assert len(model._model.detector.bank) >= 190


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"teacher": "localhost:1/v1", "teacher_model": "x"}, "must be the base"),
        ({"teacher": "http://127.0.0.1:1/v1"}, "give both"),
        ({"teacher": 3}, "a URL, or a function"),
        ({"teacher": topic_of, "max_error": 5}, "max_error"),
        ({"teacher": topic_of, "max_calls": 0}, "max_calls"),
    ],
)
def test_bad_options(options, said):
    with pytest.raises(grod.InputError, match=said):
        from_names().label(TEXTS, **options)


def test_teaching_is_for_text():
    model = grod.Classifier(verbose=False).fit(embed(TEXTS[:40]), ["a", "b"] * 20)
    with pytest.raises(grod.InputError, match="A teacher reads texts"):
        model.label(["fee"], teacher=topic_of)


def test_the_file_keeps_its_rows_and_columns_and_teaches(run, chat):
    texts = ["=fee refund", "", *TEXTS]
    write("in.csv", text=texts, Label=["mine"] * len(texts), n=range(len(texts)))
    done = run("label", "in.csv", "-o", "out.csv", "--json")
    rows, summary = read(), json.loads(done.out)
    assert list(rows[0]) == ["text", "input_Label", "n", "label", "origin"]
    assert [row["n"] for row in rows] == [*map(str, range(len(texts)))]
    assert (rows[0]["text"], rows[1]["label"]) == ("'=fee refund", "")
    origins = Counter(row["origin"] for row in rows)
    assert summary["asked"] == len(chat.texts) == origins["check"] + origins["teacher"]
    assert (summary["rows"], summary["tokens"]) == (len(texts), 10 * len(chat.texts))
    assert "Agreement is not accuracy" in done.err and "row 2 (the text is empty)" in done.err
    assert bound() is None and not Path("out.csv.answers").exists()

    assert "Agreement with the labels" in run("update", "out.csv").out
    for data in ([], ["out.csv"]):
        done = run("calibrate", *data, "--max-error", "0.1", "--confidence", "0.9")
        assert "Agreement is not accuracy" in done.out and "At most" not in done.err + done.out
        assert f"of the {origins['check']} calibration rows" in done.err
        assert bound()["against"] == "teacher"


def test_checks_that_the_model_has_not_learnt_back_a_guarantee_of_agreement(run):
    write("old.csv", text=TEXTS[:90], label=[topic_of(x) or "(unknown)" for x in TEXTS[:90]])
    run("update", "old.csv")
    texts = [
        f"{x} {i} {i * 7} {i * 13}" for i, x in enumerate(traffic(200, 1, ["login", "billing"]))
    ]
    write("checks.csv", text=texts, label=map(topic_of, texts), origin=["check"] * 200)
    done = run("calibrate", "checks.csv", "--max-error", "0.2", "--confidence", "0.9")
    assert "At most 20% of routed inputs differ from the teacher's answer" in done.err
    write("truth.csv", text=texts, label=map(topic_of, texts))
    run("calibrate", "truth.csv")
    assert bound()["against"] == "people"


def test_learn_stores_a_bound_that_says_what_it_is_against(run, chat):
    assert run("label", "in.csv", "-o", "out.csv", "--learn").status == 0
    assert (bound()["max_error"], bound()["against"]) == (0.05, "teacher")
    assert "Agreement is not accuracy" in Path("model/README.md").read_text()
    assert chat.url[7:-3].encode() not in Path("model/grod.json").read_bytes()
    write("more.csv", text=["fee fee"], label=["billing"])
    assert "disagreement with the teacher" in run("update", "more.csv").out
    # With no check left, there is nothing to back it.
    checks = [row for row in read() if row["origin"] == "check"]
    write("more.csv", **{name: [row[name] for row in checks] for name in ("text", "label")})
    assert "no longer back a bound" in run("update", "more.csv").err and bound() is None


@pytest.mark.parametrize("stop", ["budget", "outage"])
def test_an_interrupted_run_resumes_and_asks_nothing_twice(run, chat, stop):
    run("label", "in.csv", "-o", "whole.csv", "--max-error", "0.02")
    whole, answer, answered = sorted(chat.texts), chat.answer, []

    def until_the_outage(text):
        if len(answered) >= 130:
            return 500, {}
        answered.append(text)
        return answer(text)

    chat.answer = until_the_outage
    limit = ["--max-calls", 120] if stop == "budget" else []
    done = run("label", "in.csv", "-o", "out.csv", "--max-error", "0.02", *limit)
    if limit:
        assert done.status == 0 and len(answered) == 120 and "--max-calls 120" in done.err
    else:
        assert done.status == 1 and "HTTP 500" in done.err and not Path("out.csv").exists()
    kept = Path("out.csv.answers")
    assert answered[0] not in kept.read_text()
    kept.write_text(kept.read_text() + '{"question": "to')
    chat.answer, chat.texts = answer, []
    assert run("label", "in.csv", "-o", "out.csv", "--max-error", "0.02").status == 0
    assert sorted(answered + chat.texts) == whole and read() == read("whole.csv")


def test_nothing_is_asked_before_the_output_is_known_to_be_safe(run, chat):
    Path("out.csv.answers").write_text("my notes")
    for output, said in (("in.csv", "overwrite"), ("x.txt", ".csv"), ("out.csv", "Move it")):
        done = run("label", "in.csv", "-o", output)
        assert done.status == 2 and said in done.err
    assert not chat.texts and Path("out.csv.answers").read_text() == "my notes"


def test_evaluate_gives_the_teachers_own_errors(run, chat):
    run("label", "in.csv", "-o", "out.csv", "--learn")
    assert "cannot show its errors" in run("evaluate", "out.csv").err
    texts = traffic(100, seed=7)
    write("truth.csv", text=texts, label=[topic_of(x) or "(unknown)" for x in texts])
    chat.answer = lambda _: "login"
    both = json.loads(run("evaluate", "truth.csv", "--json").out)["teacher"]
    assert both["teacher_error"] == np.mean([topic_of(x) != "login" for x in texts])
    assert both["model_error_among_routed"] < 0.15 < 0.5 < both["disagreement"]
    assert "The teacher is wrong" in run("evaluate", "truth.csv").out
    chat.texts.clear()
    assert "teacher" not in run("evaluate", "truth.csv", taught=False).out and not chat.texts


def test_an_int8_export_keeps_the_bound_on_the_checks(text_model, tmp_path):
    model = grod.load(text_model)
    model.label(tiny.texts(40, seed=3)[0], teacher=topic_of, max_error=0.2, learn=True)
    model.export(tmp_path / "export", int8=True)
    before, after = (each._model.calibration for each in (model, grod.load(tmp_path / "export")))
    assert (after.bound.against, after.rows) == ("teacher", before.rows)
