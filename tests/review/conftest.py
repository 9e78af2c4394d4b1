import shutil

import pytest

from grod.cli import main
from grod.data.label_sets import label_set
from grod.embedders.transformer import TransformerEmbedder
from tests import tiny
from tests.browser import browser_page
from tests.multi_label import tagged
from tests.review.reviews import MISLABELLED, logged, reviewing


def _trained(data, backbone, *options):
    options = "--method", "frozen", "--backbone", backbone, *options
    folder = data.with_name("model")
    with pytest.raises(SystemExit) as stop:
        main(["train", str(data), "-o", str(folder), *options])
    assert not stop.value.code
    return folder


@pytest.fixture(scope="session")
def trained_on_texts(backbone, tmp_path_factory):
    texts, labels = tiny.texts()
    data = tmp_path_factory.mktemp("texts") / "train.csv"
    tiny.write_csv(data, [*texts, MISLABELLED], [*labels, "login"])
    return _trained(data, backbone("bert"))


@pytest.fixture(scope="session")
def trained_on_photos(backbone, tmp_path_factory):
    pictures, labels = tiny.images(15)
    labels[0] = "red"  # It is blue.
    data = tiny.write_folders(tmp_path_factory.mktemp("photos") / "train", pictures, labels)
    return _trained(data, backbone("vit"))


@pytest.fixture(scope="session")
def trained_on_sets(backbone, tmp_path_factory):
    texts, names = tagged.texts()
    data = tiny.write_csv(
        tmp_path_factory.mktemp("sets") / "train.csv", texts, map(label_set, names)
    )
    return _trained(data, backbone("bert"), "--multi-label")


@pytest.fixture
def tagging_model(trained_on_sets, tmp_path):
    return shutil.copytree(trained_on_sets, tmp_path / "model")


@pytest.fixture
def model(trained_on_texts, tmp_path):
    return shutil.copytree(trained_on_texts, tmp_path / "model")


@pytest.fixture
def photo_model(trained_on_photos, tmp_path):
    return shutil.copytree(trained_on_photos, tmp_path / "model")


@pytest.fixture
def traffic(tmp_path):
    """24 known messages and 16 that are off topic."""
    return tiny.write_csv(tmp_path / "traffic.csv", [*tiny.texts(8, 1)[0], *tiny.off_topic(16)])


@pytest.fixture
def photos(tmp_path):
    """6 known photos and 10 of a new kind."""
    pictures = [*tiny.images(2, seed=1)[0], *tiny.odd_images(10)]
    return tiny.write_folders(tmp_path / "photos", pictures, ["all"] * 16) / "all"


@pytest.fixture
def output(tmp_path):
    return tmp_path / "labels.csv"


@pytest.fixture
def tab(model, traffic, output):
    with reviewing(model, traffic, output) as tab:
        yield tab


@pytest.fixture
def log(tmp_path):
    """A server's log of 9 known messages, and then 3 that it called unknown."""
    answers = [*zip(*tiny.texts(3, 1), strict=True), *((x, None) for x in tiny.off_topic(3))]
    lines = (logged(text, i, label, label or "login") for i, (text, label) in enumerate(answers))
    (path := tmp_path / "log.jsonl").write_text("".join(lines))
    return path


@pytest.fixture
def encoded(monkeypatch):
    """Every input that a transformer embeds from now on."""
    inputs, embed = [], TransformerEmbedder.embed

    def watched(self, batch, *more):
        inputs.extend(batch)
        return embed(self, batch, *more)

    monkeypatch.setattr(TransformerEmbedder, "embed", watched)
    return inputs


@pytest.fixture(scope="module")
def browser():
    with browser_page() as page:
        yield page.context.browser


@pytest.fixture
def page(browser):
    context, errors = browser.new_context(reduced_motion="reduce"), []
    context.set_default_timeout(120_000)
    context.on("weberror", lambda error: errors.append(error.error))
    yield context.new_page()
    context.close()
    assert not errors
