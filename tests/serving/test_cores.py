import os

import pytest

from grod._util import cores


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": "100000"}


@pytest.mark.parametrize(
    ("membership", "files", "threads"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "10000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "9900000 100000"}, 64),
        ("0::/pod/box", {"pod/cpu.max": "300000 100000", "pod/box/cpu.max": "max 100000"}, 3),
        ("4:cpu,cpuacct:/docker/1f\n0::/", version_1("cpu", "400000"), 4),
        ("4:cpu:/\n3:cpuset:/", version_1("cpu", "-1"), 64),
        (None, {}, 64),
    ],
)
def test_threads_keep_to_the_cpu_limit(tmp_path, monkeypatch, membership, files, threads):
    for name, text in (files | ({"membership": membership} if membership else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(cores, "CGROUPS", tmp_path)
    monkeypatch.setattr(cores, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    cores.keep_to_cpu_limit()
    assert cores.usable_threads() == 7
    monkeypatch.delenv("OMP_NUM_THREADS")
    assert cores.usable_threads() == threads
    cores.keep_to_cpu_limit()
    assert os.environ.get("OMP_NUM_THREADS") == (str(threads) if threads < 64 else None)
