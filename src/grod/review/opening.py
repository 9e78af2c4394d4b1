"""Open a review, and serve its page on this machine alone."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from grod.data import Examples, read_examples
from grod.data.cells import counted
from grod.data.formats.folders import visible_entries
from grod.model import Model
from grod.review.app import create_app
from grod.review.journal import open_journal
from grod.review.labels import LabelFile
from grod.review.session import Session
from grod.review.versions import Versions
from grod.serving.server import bound_socket, create_server, run_until_stopped
from grod.serving.settings import Settings
from grod.storage.manifest import read_manifest

log = logging.getLogger(__name__)

LOOPBACK = "127.0.0.1"


@contextmanager
def open_session(
    folder: Path,
    data: str,
    output: Path,
    device: str | None = None,
    embeddings_url: str | None = None,
    **reading: Any,
) -> Iterator[Session]:
    """`reading` holds the choices of `read_examples`."""
    file = LabelFile(output, read_manifest(folder)["modality"])
    with open_journal(file) as journal:
        versions = Versions(folder, file.folder / "models", device, embeddings_url)
        model = versions.open()
        yield Session(model, _read_traffic(model, data, reading), journal, versions)


def _read_traffic(model: Model, data: str, reading: dict[str, Any]) -> Examples:
    """A server that has had no requests leaves an empty log, which is no mistake."""
    path = Path(data)
    if (path.is_file() and not path.stat().st_size) or (
        path.is_dir() and not any(visible_entries(path))
    ):
        return Examples(data, model.modality, [], [], [])
    return read_examples(
        data, labelled=False, modality=model.modality, prefer=model.columns, **reading
    )


def run_review(opening: AbstractContextManager[Session], port: int) -> None:
    """Serve until SIGTERM or Ctrl-C. A busy port is reported before anything is encoded."""
    with bound_socket(LOOPBACK, port) as listener, opening as session:
        server = create_server(create_app(session), Settings())
        run_until_stopped(server, listener, "Open {} to review")
        if labels := session.journal.labels:
            log.info(f"{session.journal.file.path} holds {counted(len(labels), 'label')}.")
