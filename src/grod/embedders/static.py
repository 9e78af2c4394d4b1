"""A static sentence-transformers model: the mean of one vector for each token. Needs no torch."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from tokenizers import Tokenizer

from grod._util.array_files import read_arrays, write_arrays
from grod._util.hub import hub_file, is_hub_name
from grod.data import Modality
from grod.embedders.base import Access, Embedder
from grod.embedders.outside import without_zeros
from grod.embeddings import Embeddings
from grod.errors import InputError, option

TABLE_FILE, TOKENIZER_FILE = "tokens.safetensors", "tokenizer.json"
LONGEST_TEXT = 20_000  # in characters, which bounds the work for one input


@dataclass(eq=False, repr=False)
class StaticEmbedder(Embedder):
    kind, modality = "static", "text"
    tokenizer: Tokenizer
    table: np.ndarray  # (V, d)
    prompt: str = ""
    revision: str | None = None  # the hub's commit, when it has just been fetched

    @classmethod
    def find(cls, name: str, revision: str | None) -> Self | None:
        """The model of this name or folder, or None if it is not a static one."""

        def path(file: str) -> Path | None:
            local = Path(name).expanduser() / file
            return hub_file(name, file, revision) if is_hub_name(name) else local

        modules: list[tuple[str, str]] = []
        with suppress(OSError, ValueError, TypeError, KeyError):  # Then it is read as any other.
            listed = json.loads((listing := Path(path("modules.json") or "")).read_bytes())
            modules = [(each["type"].rpartition(".")[2], each["path"]) for each in listed]
        if not modules or modules[0][0] != "StaticEmbedding":
            return None
        for kind in {kind for kind, _ in modules[1:]} - {"Normalize"}:
            raise InputError(f"Cannot embed as '{name}' does: its module {kind} is unsupported.")
        if is_hub_name(name):
            revision = listing.parent.name  # The other files then come from the same commit.
        elif revision is not None:
            raise InputError(f"{option('revision')} is for hub models, but '{name}' is a path.")
        try:
            return replace(cls._read(path, Path(modules[0][1])), revision=revision)
        except Exception as error:  # The tokenizer's errors have no narrower base.
            raise InputError(f"Cannot load the backbone '{name}': {error}") from error

    @classmethod
    def _read(cls, path: Callable[[str], Any], folder: Path) -> Self:
        def required(name: str) -> Path:
            if not ((file := path((folder / name).as_posix())) and file.is_file()):
                raise FileNotFoundError(f"it has no {name}.")
            return file

        arrays, config = read_arrays(required("model.safetensors")), {}
        table = arrays["embedding.weight" if "embedding.weight" in arrays else "embeddings"]
        # Model2Vec may share rows among tokens, and weigh each token.
        table = table[arrays["mapping"]] if "mapping" in arrays else table
        table = table * arrays["weights"][:, None] if "weights" in arrays else table
        if (file := path("config_sentence_transformers.json")) and file.is_file():
            config = json.loads(file.read_bytes())
        prompt = config.get("prompts", {}).get(config.get("default_prompt_name")) or ""
        tokenizer = Tokenizer.from_file(str(required(TOKENIZER_FILE)))
        tokenizer.no_padding()
        return cls(tokenizer, table[:, : config.get("truncate_dim")], prompt)

    def tokens(self) -> dict[str, int]:
        return self.tokenizer.get_vocab()

    def embed(self, inputs: Sequence[str]) -> Embeddings:
        texts = [self.prompt + text[:LONGEST_TEXT] for text in inputs]
        tokens = self.tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        sums = np.stack([self.table[each.ids].sum(axis=0, dtype=np.float32) for each in tokens])
        sums /= np.array([[max(len(each), 1)] for each in tokens], np.float32)
        pairs = zip(inputs, tokens, strict=True)
        truncated = [len(text) > LONGEST_TEXT or bool(each.overflowing) for text, each in pairs]
        return Embeddings({"top": without_zeros(sums)}, truncated)

    def save(self, folder: Path) -> dict[str, Any]:
        write_arrays(folder / TABLE_FILE, {"table": self.table})
        self.tokenizer.save(str(folder / TOKENIZER_FILE))
        return {"prompt": self.prompt}

    @classmethod
    def load(
        cls, folder: Path, modality: Modality, settings: dict[str, Any], access: Access
    ) -> Self:
        tokenizer = Tokenizer.from_file(str(folder / TOKENIZER_FILE))
        return cls(tokenizer, read_arrays(folder / TABLE_FILE)["table"], settings["prompt"])
