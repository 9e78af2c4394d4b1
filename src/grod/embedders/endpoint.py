"""An OpenAI-compatible `/embeddings` endpoint. Neither its URL nor its key is ever stored."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from grod._util.openai_api import check_url, client_for, fault_of, host_of
from grod.data import Modality
from grod.embedders.base import Access, Embedder
from grod.embedders.outside import PROBE, as_rows, check_probe, without_zeros
from grod.embeddings import Embeddings
from grod.errors import EmbedderError, InputError, option

KEY_VARIABLE = "GROD_EMBEDDINGS_API_KEY"
TEXTS_PER_REQUEST = 32  # the lowest limit among the common servers
TIMEOUT_SECONDS, RETRIES = 30, 3
# The endpoint's tokenizer is not at hand, and most servers refuse a text that is too long.
CHARACTERS_PER_TOKEN, DEFAULT_MAX_LENGTH = 4, 256


@dataclass(eq=False)
class EndpointEmbedder(Embedder):
    kind, modality, needs = "endpoint", "text", "embeddings_url"
    url: str | None
    model: str
    max_length: int = DEFAULT_MAX_LENGTH
    probe: list[float] | None = None  # Its first answer sets this, and every later one must agree.

    def __post_init__(self) -> None:
        if self.url is not None:
            check_url(self.url, "embeddings_url")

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
        except openai.APIError as error:
            fault = fault_of(error, client, KEY_VARIABLE)
        except (AttributeError, TypeError, ValueError):
            fault = "did not answer with embeddings. Its URL usually ends in /v1"
        else:
            return as_rows(rows, len(texts), len(self.probe or ()) or None, self._who)
        raise EmbedderError(f"{self._who} {fault}.")

    @property
    def _who(self) -> str:
        return f"The embeddings endpoint at {host_of(self.url or '')} (model '{self.model}')"

    @cached_property
    def _client(self) -> Any:
        if self.url is None:
            raise InputError(self.missing())
        patience = TIMEOUT_SECONDS, RETRIES
        return client_for(self.url, "/embeddings", "embeddings_url", KEY_VARIABLE, *patience)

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
