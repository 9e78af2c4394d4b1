import json

import numpy as np
import pytest

import grod
from grod.data.joining import digests
from grod.storage.saved import open_model
from tests import tiny
from tests.embedders.servers import bag_of_words

TEXTS, LABELS = tiny.texts(20)
PLAIN = "my parcel is late"
MAIL = "<p>Hi,</p><p>my pracel is late</p><p>Kind regards,<br>Ann</p>"
NOISE = ["🍕", "13", "🚗🚗", "4 8", "77"]


def signed(text):
    return f"Hello,\n{text}\n\nOn Monday, Desk wrote:\n> zebra violin comet."


def fit(backbone, texts=TEXTS, labels=LABELS, **options):
    options = options if "epochs" in options else {"method": "frozen", "verbose": False, **options}
    return grod.Classifier(backbone, **options).fit(texts, labels)


def scores(model, texts):
    return [each.ood_score for each in model.decide(texts)]


@pytest.fixture(scope="module")
def saved(backbone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prepared") / "model"
    fit(backbone("bert")).save(folder)
    return folder


@pytest.mark.parametrize("form", ["model", "export", "int8", "no examples", "function", "classes"])
def test_every_form_of_a_model_reads_mail_as_the_message(form, saved, backbone, tmp_path):
    model = grod.load(saved)
    if form == "function":
        fit(bag_of_words).save(tmp_path / "out")
        model = grod.load(tmp_path / "out", backbone=bag_of_words)
    elif form == "classes":
        model = grod.Classifier(backbone("bert"), verbose=False)
        model.fit(classes={"parcel": None, "invoice": None})
    elif form != "model":
        source = fit(backbone("bert"), list(map(signed, TEXTS)))
        source.export(tmp_path / "out", int8=form == "int8", examples=form != "no examples")
        model = grod.load(tmp_path / "out")
    mail = MAIL.replace("pracel", "parcel") if form == "classes" else MAIL
    first, second = scores(model, [PLAIN, mail])
    assert first == pytest.approx(second, abs=1e-5)
    assert all(each.unknown and each.unreadable for each in model.decide(NOISE))


def test_raw_text_turns_it_all_off(backbone, tmp_path, grod_cli):
    data, folder = tiny.write_csv(tmp_path / "rows.csv", TEXTS, LABELS), tmp_path / "model"
    arguments = ["--backbone", backbone("bert"), "--method", "frozen", "--raw-text"]
    assert grod_cli("train", data, "-o", folder, *arguments).status == 0
    assert not (folder / "preparation.json").exists()
    found = (
        grod.load(folder).update(["my fee"], ["billing"]).decide([PLAIN, MAIL, "13"], explain=True)
    )
    assert found[0].ood_score != found[1].ood_score
    assert not any(each.read_as or each.unreadable for each in found)


@pytest.mark.parametrize("options", [{}, tiny.QUICK])
def test_learning_from_mail_gives_the_model_of_its_messages(options, backbone):
    validation, more = tiny.texts(8, seed=1), tiny.texts(3, seed=2)
    found = []
    for dress in (str, signed):
        model = grod.Classifier(backbone("bert"), **options or {"method": "frozen"})
        model.fit([*map(dress, TEXTS)], LABELS, val=([*map(dress, validation[0])], validation[1]))
        model.update([*map(dress, more[0])], more[1])
        found.append([(p.ood_score, p.p_value) for p in model.decide(tiny.texts(3, seed=3)[0])])
    np.testing.assert_allclose(*found, atol=1e-4)


def test_rows_keep_their_own_digests_and_texts_but_are_left_out_together(backbone):
    texts = [*TEXTS, MAIL, signed(PLAIN)]
    model = fit(backbone("bert"), texts, [*LABELS, "delivery", "delivery"], keep_examples=True)
    bank = model._fitted().detector.bank
    assert bank.digests.tolist() == digests(texts).tolist()
    assert bank.previews[-2]["text"] == MAIL
    assert bank.families[-1] == bank.families[-2]
    assert len(model.update([MAIL], ["login"])._fitted().detector.bank) == len(texts)


def test_a_function_that_looks_vectors_up_gets_the_texts_as_given():
    texts = list(map(signed, TEXTS))
    table = dict(zip(texts, bag_of_words(TEXTS), strict=True))
    model = fit(lambda batch: [table[text] for text in batch], texts)
    assert [each.best_guess for each in model.decide(texts)] == LABELS


def test_an_update_teaches_words_unless_a_calibration_set_was_read_without_them(saved):
    rows = ["my zorblax is late", "zorblax box", "🍕"], ["delivery"] * 3
    free, calibrated = grod.load(saved), grod.load(saved).calibrate(tiny.texts(10, seed=1)[0])
    for model, read in ((free, "my zorblax"), (calibrated, None)):
        typo, emoji = model.update(*rows).decide(["my zorblx", "🍕"], explain=True)
        assert (typo.read_as, emoji.unreadable) == (read, False)


def test_unreadable_calibration_rows_use_up_their_share_of_the_reject_rate(tmp_path):
    def like_a_parcel(texts):
        return bag_of_words([TEXTS[1] if text.isdecimal() else text for text in texts])

    traffic = tiny.texts(60, seed=1)[0] + [str(number) for number in range(19)]
    fit(like_a_parcel).calibrate(traffic, reject_rate=0.15).save(tmp_path / "model")
    model = grod.load(tmp_path / "model", backbone=like_a_parcel).calibrate(reject_rate=0.2)
    rejected = [each.unknown for each in model.decide(traffic)]
    assert all(rejected[180:])
    assert 35 <= sum(rejected) <= 40


def test_unreadable_inputs_are_rejected_in_every_count(tmp_path):
    def like_a_parcel(texts):
        return bag_of_words([TEXTS[1] if text in NOISE else text for text in texts])

    model, raw = fit(like_a_parcel), fit(like_a_parcel, raw_text=True)
    assert raw.predict(NOISE) == ["delivery"] * 5
    assert model.evaluate(NOISE, ["delivery"] * 5)["known_rejected"] == 1
    assert model.discover(NOISE)["rejected"] == 5
    assert len(raw.diff(model, NOISE)["changed"]) == 5
    texts, labels = tiny.texts(20, seed=1)
    model.calibrate(texts + NOISE, labels=labels + [None] * 5, max_error=0.05)
    traffic = model._fitted().calibration.traffic
    assert traffic.wrong == 0
    assert traffic.routed == sum(x is not None for x in model.predict(texts + NOISE)) > 50


def test_the_folder_has_no_word_that_only_one_row_has(backbone, tmp_path):
    fit(backbone("bert"), [*TEXTS, "my quentrix", "zxqwvk"], [*LABELS, "login", "login"]).save(
        tmp_path / "m"
    )
    stored = (tmp_path / "m" / "preparation.json").read_text()
    assert "parcel" in json.loads(stored)["own_words"]
    assert "quentrix" not in stored and "zxqwvk" not in stored
    assert not open_model(tmp_path / "m").decide(["zxqwvk"])[0].unreadable
