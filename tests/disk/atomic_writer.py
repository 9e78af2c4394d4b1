"""A small model writer for the tests, and the processes that they stop half-way."""

import errno
import itertools
import os
import signal
import sys
from pathlib import Path

from grod._util.disk import swap
from grod.storage.destination import claim
from grod.storage.manifest import write_manifest


def fill(folder, version, kind="model"):
    (folder / "encoder").mkdir(parents=True)
    (folder / "encoder" / "model.safetensors").write_text(f"weights {version}")
    (folder / "head.safetensors").write_text(f"head {version}")
    (folder / "README.md").write_text(f"card {version}")
    write_manifest(folder, kind, {"version": version})


def save(target, version, kind="model", overwrite=True):
    with claim(target, overwrite=overwrite, kind=kind) as destination:
        (destination.workspace / "checkpoint").write_text("step 1")
        with destination.staging() as folder:
            fill(folder, version, kind)


def save_until_signalled(target, signal_number, step):
    """Signal this process just before its `step`-th operation on the file system."""
    steps = itertools.count()
    watched = {"open", "os.rename", "os.mkdir", "os.remove", "os.rmdir", "os.link", "os.chmod"}

    def hook(event, _):
        if event in watched and next(steps) == step:
            signal.raise_signal(signal_number)

    sys.addaudithook(hook)
    try:
        save(target, 2)
    finally:
        os._exit(1 if next(steps) > step else 0)


def in_an_image_layer(first, second):
    """Stands for `exchange` on overlayfs, which renames no folder that came with the image."""
    raise OSError(errno.EXDEV, os.strerror(errno.EXDEV))


def stop_at_every_step(root, signal_name, renames):
    """Leave in root/0, root/1, ... the remains of an overwrite stopped at that step."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if renames == "two-renames":
        swap.exchange = lambda first, second: False
    elif renames == "none":
        swap.exchange = in_an_image_layer
    for step in range(500):
        target = Path(root, str(step), "model")
        fill(target, 1)
        (target / "notes.txt").write_text("mine")
        if (child := os.fork()) == 0:
            save_until_signalled(target, signal.Signals[signal_name], step)
        if os.waitpid(child, 0)[1] == 0:
            return
    sys.exit("the save never finished")


def hold(target):
    with claim(target, overwrite=True) as destination:
        (destination.workspace / "checkpoint").write_text("step 1")
        print("holding", flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    {"stop": stop_at_every_step, "hold": hold}[sys.argv[1]](*sys.argv[2:])
