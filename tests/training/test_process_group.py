import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import grod
from grod._util.processes import ProcessGroup
from grod.storage.saved import open_model
from tests import tiny
from tests.training.steady_steps import steady_steps

RUNS = {
    "grod": ["--train-layers", "all", "--batch-size", 15],
    "cider": ["--method", "cider", "--no-dropout", "--train-layers", 1, "--batch-size", 16],
    # With 95 training rows, the last batch has one row and leaves a process idle.
    "idle": ["--method", "ce", "--batch-size", 2, "--train-layers", 1],
}


def train_command(folder, backbone, name, output):
    common = ["--backbone", backbone("bert"), "--epochs", 1, "--device", "cpu", "--lr", 2e-3]
    return ["train", folder / "train.csv", "-o", output, *common, *RUNS[name]]


def frozen_commands(folder, backbone, output):
    train = ["train", folder / "train.csv", "--method", "frozen", "--backbone", backbone("bert")]
    update = ["update", output / "frozen", folder / "new.csv"]
    return {
        name: [*command, "-o", output / name, "--device", "cpu"]
        for name, command in {"frozen": train, "updated": update}.items()
    }


@pytest.fixture(scope="module")
def two_processes(tmp_path_factory, backbone):
    folder = tmp_path_factory.mktemp("two_processes")
    tiny.write_csv(folder / "train.csv", *tiny.texts(42))
    rows = tiny.write_csv(folder / "rows.csv", *(part[:101] for part in tiny.texts(seed=1)))
    tiny.write_csv(folder / "new.csv", tiny.off_topic(21), ["hobby"] * 21)
    commands = {name: train_command(folder, backbone, name, folder / name) for name in RUNS}
    commands |= frozen_commands(folder, backbone, folder)
    commands["predict"] = ["predict", folder / "grod", rows, "--format", "jsonl", "--device", "cpu"]
    commands["evaluate"] = ["evaluate", folder / "grod", rows, "--json", "--device", "cpu"]
    # Port 0 leaves no moment in which another worker's server could take a chosen one.
    launch = "-m torch.distributed.run --nproc-per-node 2 --local-addr 127.0.0.1"
    launch += " --rdzv-backend c10d --rdzv-endpoint 127.0.0.1:0"
    done = subprocess.run(
        [
            sys.executable,
            *launch.split(),
            *("--module", "tests.training.two_processes"),
            json.dumps({name: list(map(str, command)) for name, command in commands.items()}),
            folder,
        ],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("in 2 processes") == len(RUNS)
    (folder / "stdout").write_text(done.stdout)
    return folder


@pytest.mark.parametrize("name", RUNS)
@steady_steps()
def test_two_processes_make_the_same_model_as_one(
    two_processes, backbone, grod_cli, tmp_path, name
):
    assert grod_cli(*train_command(two_processes, backbone, name, tmp_path / "one")).status == 0
    folders = tmp_path / "one", two_processes / name
    one, two = (load_file(folder / "backbone/model.safetensors") for folder in folders)
    torch.testing.assert_close(two, one, atol=2e-6, rtol=0)
    untrained = load_file(Path(backbone("bert"), "model.safetensors"))
    assert max((weight - untrained[key]).abs().max() for key, weight in one.items()) > 1e-4
    assert_same_answers(*folders)


def assert_same_answers(*folders):
    one, two = map(open_model, folders)
    texts = [*tiny.texts(5, seed=2)[0], *tiny.off_topic(5, seed=2)]
    assert (two.labels, two.detector.bank.previews) == (one.labels, one.detector.bank.previews)
    np.testing.assert_allclose(two.calibration.scores, one.calibration.scores, atol=1e-4)
    np.testing.assert_allclose(two.run(texts).ood_scores, one.run(texts).ood_scores, atol=1e-4)


def test_a_frozen_fit_and_an_update_divide_the_encoding(
    two_processes, backbone, grod_cli, tmp_path
):
    for name, command in frozen_commands(two_processes, backbone, tmp_path).items():
        assert grod_cli(*command).status == 0
        assert_same_answers(tmp_path / name, two_processes / name)
    encoded = [json.loads((two_processes / f"encoded-{rank}.json").read_text()) for rank in (0, 1)]
    # The first process also encodes the name of the new, small class.
    assert [(each["frozen"], each["updated"]) for each in encoded] == [(63, 12), (63, 10)]


def test_101_rows_give_101_results_in_order(two_processes):
    printed = (two_processes / "stdout").read_text()
    assert printed.count("Saved a model") == len(RUNS) + 2
    lines = printed[printed.index("{") :].splitlines()
    found = [json.loads(line) for line in lines[:101]]
    expected = grod.load(two_processes / "grod").decide(tiny.texts(seed=1)[0][:101])
    assert [each["row"] for each in found] == list(range(1, 102))
    assert [each["ood_score"] for each in found] == pytest.approx(
        [each.ood_score for each in expected], abs=1e-5
    )
    assert json.loads("".join(lines[101:]))["rows"] == 101


@pytest.mark.parametrize("size", [1, 2, 3, 8])
def test_shares_cover_every_row_once(size):
    for count in range(20):
        shares = [
            ProcessGroup(torch.device("cpu"), rank, size).share(count) for rank in range(size)
        ]
        assert [i for share in shares for i in range(count)[share]] == list(range(count))
