import csv
import io
import json

import pytest

import grod
from grod.options import MULTILINGUAL_BACKBONE
from grod.serving.reloading import ModelFolder
from grod.storage.saved import open_model
from tests import tiny
from tests.browser import browser_page, fits_width
from tests.serving.fakes import serving_folder

MAIL = "Hi,\nmy pracel is <i>late\n\nKind regards,\nAnn"
READ = "my parcel is <i>late"
FOREIGN = ["wo bleibt meine Lieferung", "dónde está mi pedido", "荷物がまだ届いていないのですが"]


@pytest.fixture(scope="module")
def folder(backbone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("showing") / "model"
    grod.Classifier(backbone("bert"), method="frozen").fit(*tiny.texts(20)).save(folder)
    return folder


def test_explanations_show_the_text_as_it_was_read(folder, grod_cli, tmp_path):
    command = ["predict", folder, "--text", MAIL, "--text", "my fee", "--text", "13", "--format"]
    mail, plain, number = map(json.loads, grod_cli(*command, "jsonl", "--explain").out.splitlines())
    assert mail["read_as"] == READ and {each["word"] for each in mail["words"]} <= {*READ.split()}
    assert not {"read_as", "unreadable"} & plain.keys() and number["unreadable"]
    assert "read_as" not in grod_cli(*command, "jsonl").out
    table = grod_cli(*command, "table", "--explain").out
    assert table.count("read as: ") == 1 and READ in table and "13 (unreadable)" in table
    rows = csv.DictReader(io.StringIO(grod_cli(*command, "csv", "--explain").out))
    assert [(row["text"], row["read_as"]) for row in rows][:2] == [(MAIL, READ), ("my fee", "")]


def test_inspect_shows_the_rows_that_are_cleaned(grod_cli, tmp_path):
    data = tiny.write_csv(tmp_path / "rows.csv", ["my fee", "<p>it is\x1b late</p>"], ["a", "b"])
    [cleaned] = json.loads(grod_cli("inspect", data, "--json").out)["cleaned"]
    assert cleaned["row"] == 2 and "<p>" not in cleaned["read_as"]
    report = grod_cli("inspect", data).out
    assert "as a model reads them\n  row 2: " in report and "\x1b" not in report
    assert "Cleaned" not in grod_cli("inspect", data, "--raw-text").out


@pytest.mark.parametrize("command", ["predict", "evaluate"])
@pytest.mark.parametrize(("english", "warnings"), [(2, 1), (20, 0)])
def test_much_of_another_language_is_named_once(
    command, english, warnings, folder, grod_cli, tmp_path
):
    texts, labels = tiny.texts(english, seed=1)
    data = tiny.write_csv(tmp_path / "rows.csv", texts + FOREIGN, labels + ["login"] * 3)
    result = grod_cli(command, folder, data)
    assert (result.status, result.err.count(MULTILINGUAL_BACKBONE)) == (0, warnings)


def test_a_server_warns_once_of_texts_that_come_one_at_a_time(folder, caplog):
    with serving_folder(ModelFolder(folder, open_model)) as client:
        for count, text in enumerate(FOREIGN * 3, 1):
            assert client.post("/predict", json={"inputs": [text]}).status_code == 200
            assert caplog.text.count(MULTILINGUAL_BACKBONE) == (count >= 3)


def test_the_page_shows_the_text_as_it_was_read(folder):
    with browser_page(390, 750) as page, serving_folder(ModelFolder(folder, open_model)) as client:
        page.goto(str(client.base_url))
        for typed, shown in ((MAIL, READ), ("🍕", "nothing here that the model can read")):
            page.get_by_role("textbox", name="Message").fill(typed)
            page.get_by_role("button", name="Classify").click()
            page.get_by_text(shown).wait_for()
        assert page.get_by_text("As the model read it").count() == 1 and fits_width(page)
