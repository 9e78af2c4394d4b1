"""Open a review, and serve its page on this machine alone."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from grod.data import Examples
from grod.data.cells import counted
from grod.data.label_sets import SEPARATOR
from grod.embedders import Embedder
from grod.errors import InputError, option
from grod.model import Model
from grod.options import Options
from grod.review.app import create_app
from grod.review.founding import Founding
from grod.review.journal import open_journal
from grod.review.labels import LabelFile
from grod.review.ledger import Ledger
from grod.review.session import Session
from grod.review.sources import Source, open_source
from grod.review.versions import Versions
from grod.serving.server import bound_socket, create_server, run_until_stopped
from grod.serving.settings import Settings
from grod.storage.destination import claim
from grod.storage.manifest import is_grod_folder, read_manifest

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

    def open_data(model: Any) -> Source:
        like = {"modality": model.modality, "prefer": model.columns}
        return open_source(data, model.info.label_column, **like, **reading)

    with open_journal(file) as journal:
        versions = Versions(folder, file.folder / "models", device, embeddings_url)
        model, versions.current = versions.open()
        yield Session(model, open_data, journal, versions)


@contextmanager
def open_founding(
    folder: Path,
    data: str,
    output: Path,
    embedder_for: Callable[[Examples], tuple[Embedder, Options]],
    device: str | None = None,
    embeddings_url: str | None = None,
    **reading: Any,
) -> Iterator[Session]:
    """A review with no model, which saves one in `folder`, or goes on with the one it saved."""
    if is_grod_folder(folder):
        if not Ledger(LabelFile(output, "text").folder).founded:
            raise InputError(
                f"{folder} holds a model that was not made from {output}, and it is left as it is. "
                f"To review it, run grod review {folder} {data} -o {output}, or name a new folder."
            )
        with open_session(folder, data, output, device, embeddings_url, **reading) as session:
            yield session
        return
    with claim(folder):
        pass  # A folder that cannot be written is refused before any work.
    unread = [open_source(data, **reading)]
    examples = unread[0].examples()
    file = LabelFile(output, examples.modality)

    def open_data(start: Model | Founding) -> Source:
        return unread.pop() if unread else open_source(data, modality=file.modality, **reading)

    with open_journal(file) as journal:
        versions = Versions(folder, file.folder / "models", device, embeddings_url)
        start = Founding.on(examples, *embedder_for(examples))
        if not start.info.options.multi_label and any(SEPARATOR in x for x in journal.names):
            log.warning(
                f"Some labels in {output} hold {SEPARATOR}, and each is taken as one class. If "
                f"they are several, start again with {option('multi_label', True)}."
            )
        yield Session(start, open_data, journal, versions)


def run_review(opening: AbstractContextManager[Session], port: int) -> None:
    """Serve until SIGTERM or Ctrl-C. A busy port is reported before anything is encoded."""
    with bound_socket(LOOPBACK, port) as listener, opening as session:
        server = create_server(create_app(session), Settings())
        run_until_stopped(server, listener, "Open {} to review")
        if labels := session.journal.label_of:
            log.info(f"{session.journal.file.path} holds {counted(len(labels), 'label')}.")
