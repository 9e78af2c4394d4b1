"""Read how a sentence-transformers model embeds, from the files beside its weights."""

from __future__ import annotations

import logging
from typing import Any

from safetensors.torch import load_file

from grod.encoders.projection import Projection
from grod.encoders.recipe import Recipe
from grod.encoders.source import Source
from grod.errors import InputError, option

log = logging.getLogger(__name__)

# Older files have a switch for each pooling. Several are joined in this order.
POOLING_SWITCHES = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "last",
}
# Early releases named the transformer's settings after its architecture. The first found counts.
READER_NAMES = ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")


def sentence_recipe(source: Source, tokenizer_limit: int) -> Recipe | None:
    """The model's own recipe, or None if it is not a sentence-transformers model."""
    with source.reading("the sentence-transformers settings"):
        modules = _modules(source)
        kinds = [kind for kind, _ in modules]
        if "Pooling" not in kinds:
            return None
        if kinds[:2] != ["Transformer", "Pooling"]:
            raise _unsupported(source, f"it pools after {kinds[kinds.index('Pooling') - 1]}")
        pooling = _config(source, modules[1][1])
        readers = (source.read_json(f"sentence_{name}_config.json") for name in READER_NAMES)
        reader: dict[str, Any] = next(filter(None, readers), {})
        model = source.read_json("config_sentence_transformers.json") or {}
        prompt = model.get("default_prompt_name")
        return Recipe(
            pooling=_pooling_name(pooling),
            size=int(_length_limit(reader) or tokenizer_limit),
            prompt=(model["prompts"][prompt] or "") if prompt else "",
            pool_prompt=pooling.get("include_prompt", True),
            lowercase=reader.get("do_lower_case", False),
            projection=_projection(source, modules[2:], model.get("truncate_dim")),
        )


def _modules(source: Source) -> list[tuple[str, str]]:
    """The kind and the folder of each module that acts in inference."""
    listed = source.read_json("modules.json")
    if listed is None:
        if not source.find("1_Pooling/config.json", certain=True):
            return []
        log.warning(f"'{source.name}' comes without modules.json, so only its pooling is followed.")
        return [("Transformer", ""), ("Pooling", "1_Pooling")]
    modules = [(module["type"].rpartition(".")[2], module["path"]) for module in listed]
    return [(kind, folder) for kind, folder in modules if kind != "Dropout"]


def _length_limit(reader: dict[str, Any]) -> int | None:
    """Of the places that may hold one, the first that sentence-transformers obeys."""
    each_call = reader.get("processing_kwargs") or {}
    tokenizer = reader.get("tokenizer_args") or reader.get("processor_kwargs") or {}
    return (
        each_call.get("common", {}).get("max_length")
        or each_call.get("text", {}).get("max_length")
        or tokenizer.get("model_max_length")
        or reader.get("max_seq_length")
    )


def _pooling_name(config: dict[str, Any]) -> str:
    switched_on = [name for switch, name in POOLING_SWITCHES.items() if config.get(switch)]
    modes = config.get("pooling_mode") or switched_on or "mean"
    return (modes if isinstance(modes, str) else "+".join(modes)).replace("lasttoken", "last")


def _projection(source: Source, modules: list[tuple[str, str]], width: int | None) -> Projection:
    # A last Normalize would only drop the vector's length. Scores that want that do it themselves.
    if modules and modules[-1][0] == "Normalize":
        modules = modules[:-1]
    layers = [_layer(source, kind, folder) for kind, folder in modules]
    projection = Projection(layers + ([{"kind": "first_columns", "width": width}] if width else []))
    for layer, (_, folder) in zip(projection, modules, strict=False):
        if layer.state_dict():
            path = source.find(f"{folder}/model.safetensors", certain=True)
            if path is None:
                raise _unsupported(source, f"{folder} has no model.safetensors")
            layer.load_state_dict(load_file(path))
    return projection


def _layer(source: Source, kind: str, folder: str) -> dict[str, Any]:
    if kind == "Normalize":
        return {"kind": "unit_length"}
    if kind == "LayerNorm":
        return {"kind": "layer_norm", "width": _config(source, folder)["dimension"]}
    if kind != "Dense":
        raise _unsupported(source, f"its module {kind} is unsupported")
    config = _config(source, folder)
    ends = {config.get("module_input_name"), config.get("module_output_name")}
    if config.get("use_residual") or ends - {None, "sentence_embedding"}:
        raise _unsupported(source, f"{folder} is not a plain layer on the pooled vector")
    return {
        "kind": "dense",
        "inputs": config["in_features"],
        "outputs": config["out_features"],
        "bias": config.get("bias", True),
        "activation": config.get("activation_function", "Tanh").rpartition(".")[2],
    }


def _config(source: Source, folder: str) -> dict[str, Any]:
    config = source.read_json(f"{folder}/config.json", certain=True)
    if config is None:
        raise _unsupported(source, f"{folder}/config.json is missing")
    return config


def _unsupported(source: Source, reason: str) -> InputError:
    return InputError(
        f"Cannot embed as '{source.name}' does: {reason}. Set {option('pooling')} to pool its "
        "transformer's tokens instead."
    )
