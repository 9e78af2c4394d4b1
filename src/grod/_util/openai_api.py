"""What the clients of OpenAI-compatible endpoints share. No message holds a key or a whole URL."""

from __future__ import annotations

import os
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from grod.errors import InputError, option, require_extra

LONGEST_REASON = 300


def check_url(url: str, name: str) -> None:
    """`name` is the option that gave it."""
    if not _is_web_address(url):
        raise InputError(
            f"{option(name)} must be the base of an OpenAI-compatible API, such as "
            "http://localhost:11434/v1."
        )


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_host = bool(parts.hostname) and parts.port != 0
    except ValueError:  # Its port or its brackets are wrong.
        return False
    return has_host and url.lower().startswith(("http://", "https://")) and url.isprintable()


def host_of(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]  # A URL may hold a password.


def client_for(
    url: str, route: str, name: str, key_variable: str, seconds: float, retries: int
) -> Any:
    require_extra("openai", option(name), "openai")
    import openai

    # Always given, or the client would send this URL a key from its own variables.
    key = os.environ.get(key_variable, "").strip() or "no-key-was-given"
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{key_variable} holds a character that no key has. Copy it again.")
    base, _, query = url.partition("?")
    return openai.OpenAI(
        base_url=base.rstrip("/").removesuffix(route),
        default_query=dict(parse_qsl(query)),
        api_key=key,
        default_headers={"Authorization": f"Bearer {key}"},
        timeout=seconds,
        max_retries=retries,
    )


def fault_of(error: Exception, client: Any, key_variable: str) -> str:
    """What an `openai.APIError` says of the endpoint, as the rest of a sentence."""
    import openai

    if isinstance(error, openai.APITimeoutError):
        return f"timed out: it gave no answer in {client.timeout:g} seconds"
    if not isinstance(error, openai.APIStatusError):
        return "cannot be reached"
    if isinstance(error, openai.RateLimitError):
        retried = f", even after {client.max_retries} retries" if client.max_retries else ""
        return f"is over its rate limit (HTTP 429){retried}"
    if isinstance(error, openai.AuthenticationError | openai.PermissionDeniedError):
        return f"refused the key (HTTP {error.status_code}). Set {key_variable}"
    reason = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
    reason = " ".join(str(reason).replace(client.api_key, "[key]").split())
    return f"answered HTTP {error.status_code}: {reason[:LONGEST_REASON].rstrip('.')}"
