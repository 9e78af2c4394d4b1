import gc
import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"
# These start first, so that no worker is left alone with one at the end.
SLOW_FILES = [
    "product/test_real_models.py",
    "training/test_training.py",
    "training/test_faults.py",
    "training/test_process_group.py",
    "export/test_graphs.py",
    "export/test_banks.py",
    "export/test_deployment.py",
    "traffic/test_tutorial.py",
    "starting/test_page.py",
    "compare/test_command.py",
    "product/test_packaging.py",
    "product/test_classifier.py",
    "reproduce/test_command.py",
    "serving/test_real_models.py",
    "review/test_page.py",
    "review/test_firefox.py",
]


def pytest_configure(config):
    if config.getoption("numprocesses"):
        # The workers inherit these. PyTorch, BLAS and grod's ONNX sessions all heed the first.
        os.environ.update(OMP_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What the imports create lives on, and a full garbage collection over it takes a second."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_collection_modifyitems(items):
    places = {Path(__file__).parent / name: i for i, name in enumerate(SLOW_FILES)}
    items.sort(key=lambda item: places.get(item.path, len(places)))


@pytest.fixture(scope="session")
def shared():
    """Outside data and reference values, kept beside the checkout and never in it."""
    if not SHARED.is_dir():
        pytest.skip("needs the outside data in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    """backbone("bert") is the folder of a tiny random model of that architecture."""
    from tests import tiny

    @cache
    def folder(kind, classes=None):
        return str(tiny.save_backbone(kind, tmp_path_factory.mktemp(kind), classes))

    return folder


def _saved(tmp_path_factory, backbone, data):
    import grod
    from tests import tiny

    folder = tmp_path_factory.mktemp("saved") / "model"
    grod.Classifier(backbone, **tiny.QUICK).fit(*data).save(folder)
    return folder


@pytest.fixture(scope="session")
def text_model(tmp_path_factory, backbone):
    """The folder of a model trained on `tiny.texts()`. Copy it before changing it."""
    from tests import tiny

    return _saved(tmp_path_factory, backbone("bert"), tiny.texts())


@pytest.fixture(scope="session")
def image_model(tmp_path_factory, backbone):
    """The folder of a model trained on `tiny.images()`. Copy it before changing it."""
    from tests import tiny

    return _saved(tmp_path_factory, backbone("vit"), tiny.images())


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def grod_cli(capsys):
    """Run the command line in this process, which saves importing torch again."""
    from grod.cli import main

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Result(stop.value.code, *capsys.readouterr())

    return run
