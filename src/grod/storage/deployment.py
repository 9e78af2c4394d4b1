"""The files with which an export is deployed without PyTorch: its requirements and a Dockerfile."""

from __future__ import annotations

import re
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from grod.storage.manifest import DOCKERFILE, REQUIREMENTS

# What the commands and `grod.load` import, given an export.
PACKAGES = (
    *("charset-normalizer", "filelock", "huggingface-hub", "numpy", "pillow", "python-calamine"),
    *("pyyaml", "rich", "safetensors", "tokenizers", "typer", "onnx", "onnxruntime", "jmespath"),
    *("fastapi", "fastapi-offline", "prometheus-client", "pydantic", "python-multipart", "uvicorn"),
    *("scipy", "scikit-learn", "lxml", "mail-parser-reply", "pyspellchecker"),
    "ml-dtypes!=0.7.0",  # onnx imports it, and this release takes a quarter of an update's time.
)
REQUIREMENTS_HEADING = """\
# What grod needs to run, evaluate, calibrate, update and review this export. Install these
# with `pip install --no-compile`, which saves a fifth of the space, and grod with `--no-deps`.
"""
IMAGE_RECIPE = """\
# Serves this export. In this folder, with CHECKOUT the folder of grod's source:
#   docker build --build-context grod=CHECKOUT -t classifier .
#   docker run -p 8000:8000 classifier
# It runs update and review too. Mount the export's parent, so that the change outlives the run:
#   docker run -u "$(id -u)" -v PARENT:/work -w /work classifier grod update EXPORT rows.csv
FROM python:3.11-slim

COPY requirements.txt /tmp/
RUN pip install --no-cache-dir --no-compile -r /tmp/requirements.txt

COPY --from=grod pyproject.toml README.md LICENSE /tmp/grod/
COPY --from=grod src /tmp/grod/src
RUN pip install --no-cache-dir --no-deps /tmp/grod
# Compile only what a server and an update import, so that they start quickly.
RUN python -c "import grod.cli, grod.serving.server, grod.operations, grod.graph.votes, \\
grod.ridge, onnxruntime, scipy.optimize"

# The user nobody, by number, which Kubernetes' runAsNonRoot needs. An update writes beside
# the export, so its parent is that user's too.
RUN install -d -o 65534 -g 65534 /models
COPY --chown=65534:65534 . /models/export
USER 65534:65534
EXPOSE 8000
CMD ["grod", "serve", "/models/export", "--host", "0.0.0.0"]
"""


def write_deployment(folder: Path, more_packages: Iterable[str]) -> None:
    """Each package is given the versions that grod itself asks for."""
    declared = [line.partition(";")[0] for line in metadata.requires("grod-ood") or ()]
    by_name = {re.split(r"[^\w-]", line)[0]: line for line in declared}
    lines = sorted(f"{by_name.get(name, name)}\n" for name in (*PACKAGES, *more_packages))
    (folder / REQUIREMENTS).write_text("".join([REQUIREMENTS_HEADING, *lines]), encoding="utf-8")
    (folder / DOCKERFILE).write_text(IMAGE_RECIPE, encoding="utf-8")
