"""An OpenAI-compatible `/embeddings` endpoint. Neither its URL nor its key is ever stored."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

import numpy as np

from grod.data import Modality
from grod.embedders.base import Access, Embedder
from grod.embedders.outside import PROBE, as_rows, check_probe, without_zeros
from grod.embeddings import Embeddings
from grod.errors import EmbedderError, InputError, option, require_extra

KEY_VARIABLE = "GROD_EMBEDDINGS_API_KEY"
TEXTS_PER_REQUEST = 32  # the lowest limit among the common servers
TIMEOUT_SECONDS, RETRIES = 30, 3
# The endpoint's tokenizer is not at hand, and most servers refuse a text that is too long.
CHARACTERS_PER_TOKEN, DEFAULT_MAX_LENGTH = 4, 256
LONGEST_REASON = 300


@dataclass(eq=False)
class EndpointEmbedder(Embedder):
    kind, modality, needs = "endpoint", "text", "embeddings_url"
    url: str | None
    model: str
    max_length: int = DEFAULT_MAX_LENGTH
    probe: list[float] | None = None  # Its first answer sets this, and every later one must agree.

    def __post_init__(self) -> None:
        if self.url is not None and not _is_web_address(self.url):
            raise InputError(
                f"{option('embeddings_url')} must be the base of an OpenAI-compatible API, such as "
                "http://localhost:11434/v1."
            )

    def embed(self, inputs: Sequence[str]) -> Embeddings:
        longest = CHARACTERS_PER_TOKEN * self.max_length
        texts, parts = [PROBE[:longest], *(text[:longest] for text in inputs)], []
        for start in range(0, len(texts), TEXTS_PER_REQUEST):
            parts.append(self._request(texts[start : start + TEXTS_PER_REQUEST]))
            self.probe = self.probe or np.nan_to_num(parts[0][0]).tolist()
            check_probe(np.nan_to_num(parts[0][0]), self.probe, self._who)
        rows = without_zeros(np.concatenate(parts)[1:])
        return Embeddings({"top": rows}, [len(text) > longest for text in inputs])

    def _request(self, texts: list[str]) -> np.ndarray:
        client = self._client
        import openai

        try:
            answer = client.embeddings.create(
                model=self.model, input=texts, encoding_format="float"
            )
            rows = [each.embedding for each in sorted(answer.data, key=lambda e: e.index or 0)]
        except openai.APITimeoutError:
            fault = f"timed out: it gave no answer in {TIMEOUT_SECONDS} seconds"
        except openai.APIConnectionError:
            fault = "cannot be reached"
        except openai.RateLimitError:
            fault = f"is over its rate limit (HTTP 429), even after {RETRIES} retries"
        except (openai.AuthenticationError, openai.PermissionDeniedError) as error:
            fault = f"refused the key (HTTP {error.status_code}). Set {KEY_VARIABLE}"
        except openai.APIStatusError as error:
            reason = error.body.get("message") if isinstance(error.body, dict) else error.body
            reason = " ".join(str(reason).replace(client.api_key, "[key]").split())
            fault = f"answered HTTP {error.status_code}: {reason[:LONGEST_REASON].rstrip('.')}"
        except (AttributeError, TypeError, ValueError):
            fault = "did not answer with embeddings. Its URL usually ends in /v1"
        else:
            return as_rows(rows, len(texts), len(self.probe or ()) or None, self._who)
        raise EmbedderError(f"{self._who} {fault}.")

    @property
    def _who(self) -> str:
        host = urlsplit(self.url or "").netloc.rpartition("@")[2]  # A URL may hold a password.
        return f"The embeddings endpoint at {host} (model '{self.model}')"

    @cached_property
    def _client(self) -> Any:
        if self.url is None:
            raise InputError(self.missing())
        require_extra("openai", option("embeddings_url"), "openai")
        import openai

        # Always given, or the client would send this URL a key from its own variables.
        key = os.environ.get(KEY_VARIABLE, "").strip() or "no-key-was-given"
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} holds a character that no key has. Copy it again.")
        base, _, query = self.url.partition("?")
        return openai.OpenAI(
            base_url=base.rstrip("/").removesuffix("/embeddings"),
            default_query=dict(parse_qsl(query)),
            api_key=key,
            default_headers={"Authorization": f"Bearer {key}"},
            timeout=TIMEOUT_SECONDS,
            max_retries=RETRIES,
        )

    def __getstate__(self) -> dict[str, Any]:
        """A copy makes its own client, and so carries no key."""
        return {name: value for name, value in vars(self).items() if name != "_client"}

    @classmethod
    def missing(cls) -> str:
        return (
            "This model embeds through an endpoint, and sends nothing to a URL unless you give "
            f"it. Pass {option('embeddings_url')} again."
        )

    def save(self, folder: Path) -> dict[str, Any]:
        return {"model": self.model, "max_length": self.max_length, "probe": self.probe}

    @classmethod
    def load(
        cls, folder: Path, modality: Modality, settings: dict[str, Any], access: Access
    ) -> Self:
        stored = (settings[name] for name in ("model", "max_length", "probe"))
        return cls(access.embeddings_url, *stored)


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        has_host = bool(parts.hostname) and parts.port != 0
    except ValueError:  # Its port or its brackets are wrong.
        return False
    return has_host and url.lower().startswith(("http://", "https://")) and url.isprintable()
