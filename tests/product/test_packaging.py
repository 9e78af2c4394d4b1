"""The package, installed away from the checkout. Its dependencies come from this environment."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests import tiny

ROOT = Path(__file__).resolve().parents[2]
TRAIN_AND_PREDICT = """
import contextlib, sys, grod, grod.cli
print(grod.__file__)
for command in (["train", "train.csv", "-o", "model", "--backbone", sys.argv[1], "--epochs", "1"],
                ["predict", "model", "--text", "late parcel", "--format", "jsonl"]):
    with contextlib.suppress(SystemExit):
        grod.cli.main(command)
"""


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def package_files(package):
    files = (p for p in package.rglob("*") if p.is_file() and "__pycache__" not in p.parts)
    return {p.relative_to(package): p.read_bytes() for p in files}


@pytest.mark.skipif(shutil.which("git") is None, reason="needs git")
def test_a_wheel_and_a_git_url_install_a_working_command(tmp_path, backbone):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "src", source / "src")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in ("init", "add .", "commit --no-gpg-sign -m test"):
        run(*git, *step.split())
    pip, offline = (
        [sys.executable, "-m", "pip"],
        ["--no-deps", "--no-build-isolation", "--no-index"],
    )
    run(*pip, "wheel", *offline, "-w", tmp_path, source)
    origins = {"wheel": next(tmp_path.glob("grod_ood-*.whl")), "git": f"git+{source.as_uri()}"}
    for name, origin in origins.items():
        run(*pip, "install", *offline, "--no-compile", "--target", tmp_path / name, origin)
        assert package_files(tmp_path / name / "grod") == package_files(source / "src/grod")

    tiny.write_csv(tmp_path / "train.csv", *tiny.texts())
    elsewhere = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(tmp_path / "wheel")}}
    assert "train" in run(tmp_path / "wheel/bin/grod", "--help", **elsewhere)
    lines = run(sys.executable, "-c", TRAIN_AND_PREDICT, backbone("bert"), **elsewhere).splitlines()
    assert Path(lines[0]).is_relative_to(tmp_path / "wheel")
    assert json.loads(lines[-1])["best_guess"] in tiny.TOPICS


@pytest.mark.parametrize(("given", "expected"), [({}, "1"), ({"ORT_DISABLE_TELEMETRY": "0"}, "0")])
def test_onnx_runtimes_telemetry_is_off_unless_the_user_sets_it(given, expected):
    others = {k: v for k, v in os.environ.items() if k != "ORT_DISABLE_TELEMETRY"}
    program = "import os, grod; print(os.environ['ORT_DISABLE_TELEMETRY'])"
    assert run(sys.executable, "-c", program, env=others | given) == f"{expected}\n"
