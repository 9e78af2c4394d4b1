import multiprocessing
import shutil
import signal
import sys

import pytest

import grod
from tests import tiny

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

STEP = "grod.training.loop:Loop.step"
WRITE = "grod.storage.reuse:FolderWriter.write_arrays"


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return tiny.write_csv(tmp_path_factory.mktemp("data") / "train.csv", *tiny.texts())


@pytest.fixture(scope="module")
def forked(tmp_path_factory):
    """Run a command in a real process, forked from one that has imported torch already."""
    from tests.training.victim import run_until_fault

    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.training.victim"])
    log = tmp_path_factory.mktemp("log") / "stderr"

    def run(*arguments, **fault):
        process = context.Process(
            target=run_until_fault, args=(list(map(str, arguments)), log), kwargs=fault
        )
        process.start()
        process.join(300)
        return process.exitcode, log.read_text()

    return run


@pytest.fixture(scope="module")
def train(forked, backbone, data):
    def run(folder, *flags, source=data, **fault):
        arguments = ["train", source, "-o", folder, "--backbone", backbone("bert"), "--epochs", 3]
        arguments += ["--batch-size", 16, "--dropout", "--train-layers", "all", *flags]
        return forked(*arguments, **fault)

    return run


@pytest.fixture(scope="module")
def unbroken(train, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken") / "model"
    assert train(folder)[0] == 0
    return contents(folder)


@pytest.mark.parametrize(
    ("fault", "status", "resumes"),
    [
        ({"where": STEP, "calls": 2, "signal": signal.SIGKILL}, -9, False),
        ({"where": STEP, "calls": 9, "signal": signal.SIGKILL}, -9, True),
        ({"where": STEP, "calls": 14, "signal": signal.SIGINT}, 1, True),
        ({"where": "grod.training.checkpoints:save_file", "calls": 1, "signal": 9}, -9, False),
        ({"where": WRITE, "calls": 1, "signal": 9}, -9, True),
        ({"where": WRITE, "calls": 2, "signal": 2}, 1, True),
        ({"file_size_limit": 50_000}, 1, False),
    ],
)
def test_a_fault_keeps_the_old_model_and_resuming_gives_the_unbroken_one(
    train, unbroken, text_model, tmp_path, fault, status, resumes
):
    folder = shutil.copytree(text_model, tmp_path / "model")
    found, messages = train(folder, "--overwrite", **fault)
    assert found == status
    assert ("disk is full" in messages) == ("file_size_limit" in fault)
    assert contents(folder) == contents(text_model)

    found, messages = train(folder, "--overwrite", "--resume")
    assert (found, "Resuming at step" in messages) == (0, resumes)
    assert contents(folder) == unbroken
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_kill_while_an_update_saves_leaves_the_old_model_whole(forked, text_model, tmp_path):
    folder = shutil.copytree(text_model, tmp_path / "model")
    new = tiny.write_csv(tmp_path / "poems.csv", tiny.off_topic(), ["poems"] * 30)
    assert forked("update", folder, new, where=WRITE, calls=1, signal=9)[0] == -9
    assert contents(folder) == contents(text_model)
    assert forked("update", folder, new)[0] == 0


def test_an_update_that_fine_tunes_resumes_after_a_kill(forked, train, backbone, data, tmp_path):
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    forked("train", data, "-o", whole, "--backbone", backbone("bert"), "--keep-examples")
    before = contents(shutil.copytree(whole, broken))
    new = tiny.write_csv(tmp_path / "poems.csv", tiny.off_topic(), ["(unknown)"] * 30)
    assert forked("update", whole, new, "--fine-tune")[0] == 0
    assert forked("update", broken, new, "--fine-tune", where=STEP, calls=9, signal=9)[0] == -9
    assert contents(broken) == before
    assert "Resuming at step" in forked("update", broken, new, "--fine-tune")[1]
    assert contents(broken) == contents(whole)
    assert not (tmp_path / "broken.partial").exists()

    train(broken, "--overwrite", where=STEP, calls=9, signal=9)
    assert "holds an interrupted run of train" in forked("update", broken, "--fine-tune")[1]


def test_a_method_with_state_of_its_own_resumes_exactly(train, tmp_path):
    train(tmp_path / "whole", "--method", "npos")
    train(tmp_path / "broken", "--method", "npos", where=STEP, calls=9, signal=signal.SIGKILL)
    assert "Resuming" in train(tmp_path / "broken", "--method", "npos", "--resume")[1]
    assert contents(tmp_path / "broken") == contents(tmp_path / "whole")


def test_an_interrupted_run_is_never_lost_or_mixed_with_another(train, unbroken, data, tmp_path):
    folder = tmp_path / "model"
    train(folder, where=STEP, calls=9, signal=signal.SIGKILL)
    edited = tmp_path / "edited.csv"
    edited.write_text(data.read_text().replace("refund", "price"))
    for attempt, reason in [
        (train(folder), "holds an interrupted run"),
        (train(folder, "--resume", "--lr", 0.5), "--lr was"),
        (train(folder, "--resume", source=edited), "data has changed"),
    ]:
        assert attempt[0] == 2
        assert reason in attempt[1]
    assert "Resuming" in train(folder, "--resume")[1]
    assert contents(folder) == unbroken
    assert len(grod.load(folder).classes_) == 3


@pytest.mark.parametrize("damage", ["cut short", "one bit"])
def test_a_damaged_checkpoint_is_refused_by_name(train, unbroken, tmp_path, damage):
    folder = tmp_path / "model"
    train(folder, where=STEP, calls=9, signal=signal.SIGKILL)
    (checkpoint,) = tmp_path.rglob("checkpoint.safetensors")
    whole = checkpoint.read_bytes()
    checkpoint.write_bytes(whole[:-1] + (bytes([whole[-1] ^ 1]) if damage == "one bit" else b""))
    status, messages = train(folder, "--resume")
    assert status == 2 and f"{checkpoint} is damaged" in messages
    assert train(folder, "--overwrite")[0] == 0
    assert contents(folder) == unbroken
