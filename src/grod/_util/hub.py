"""Tell local folders from hub names, and find out quickly whether the hub answers."""

from __future__ import annotations

import os
from pathlib import Path

from grod.errors import InputError, option

TIMEOUT_SECONDS = 8


def is_hub_name(name: str) -> bool:
    """Whether `name` could name a hub repository, and no local path."""
    if os.path.exists(name):  # First, because the hub's client is slow to import.
        return False
    from huggingface_hub.utils import validate_repo_id

    try:
        validate_repo_id(name)
    except ValueError:
        return False
    return True


def hub_answers(name: str, filename: str, revision: str | None = None) -> bool:
    """True if the hub serves this file, False if only the local cache has it; else an error.

    The hub's client retries for minutes when there is no network, so ask once ourselves.
    """
    import huggingface_hub as hub

    try:
        url = hub.hf_hub_url(name, filename, revision=revision)
        hub.get_hf_file_metadata(url, timeout=TIMEOUT_SECONDS)
    except Exception as error:  # Each HTTP library has its own family of connection errors.
        if isinstance(hub.try_to_load_from_cache(name, filename, revision=revision), str):
            return False
        raise InputError(_explain(error, name, revision)) from error
    return True


def hub_file(name: str, filename: str, revision: str | None = None) -> Path | None:
    """A file of a hub model, from the cache if it is there. None if it cannot be had."""
    import huggingface_hub as hub

    if (cached := hub.try_to_load_from_cache(name, filename, revision=revision)) is not None:
        return Path(cached) if isinstance(cached, str) else None
    try:
        hub_answers(name, filename, revision)
        return Path(hub.hf_hub_download(name, filename, revision=revision))
    except (InputError, OSError):
        return None


def http_status(error: BaseException | None) -> int | None:
    """The status of the hub's answer that led to this error, if there was an answer."""
    from huggingface_hub.errors import HfHubHTTPError

    if isinstance(error, HfHubHTTPError):
        return error.response.status_code
    return http_status(error.__cause__) if error else None


def _explain(error: Exception, name: str, revision: str | None) -> str:
    from huggingface_hub.errors import GatedRepoError, OfflineModeIsEnabled, RevisionNotFoundError

    if isinstance(error, OfflineModeIsEnabled):
        variable = "HF_HUB_OFFLINE" if os.environ.get("HF_HUB_OFFLINE") else "TRANSFORMERS_OFFLINE"
        return (
            f"'{name}' is neither a local folder nor in the Hugging Face cache, and {variable} "
            "forbids a download. Unset it, or pass a local folder."
        )
    if isinstance(error, GatedRepoError):
        return (
            f"'{name}' is a gated model. Accept its terms on its Hugging Face page, then log in "
            "with `hf auth login` or set HF_TOKEN."
        )
    if isinstance(error, RevisionNotFoundError):
        return f"{option('revision')}: '{name}' has no branch, tag or commit '{revision}'."
    status = http_status(error)
    if status in (401, 403, 404):
        wanted = f"such model at revision '{revision}'" if revision else "such model"
        problem = f"has no {wanted} that you may read"
    else:
        problem = f"cannot be reached (HTTP {status})" if status else "cannot be reached"
    return (
        f"'{name}' is not a local folder, and the Hugging Face hub {problem}. Check the name, or "
        f"download the model elsewhere (hf download {name} --local-dir FOLDER) and pass that "
        "local folder."
    )
