import pytest

from tests import tiny


def run_grod(*arguments):
    from grod.cli import main

    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    assert stop.value.code == 0


@pytest.fixture(scope="session")
def fresh_csv(tmp_path_factory):
    return tiny.write_csv(tmp_path_factory.mktemp("fresh") / "fresh.csv", *tiny.texts(seed=1))


@pytest.fixture(scope="session")
def exports(tmp_path_factory, text_model, image_model, fresh_csv):
    """A folder of three exports: text, int8 and image. Copy one before changing it."""
    root = tmp_path_factory.mktemp("exports")
    run_grod("export", text_model, "-o", root / "text")
    run_grod("export", text_model, "-o", root / "int8", "--int8", "--data", fresh_csv)
    run_grod("export", image_model, "-o", root / "image")
    return root
