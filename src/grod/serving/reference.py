"""What /docs says beyond the schemas: this server's limits, its refusals, and examples."""

from dataclasses import replace
from typing import Any

from grod.model import Prediction
from grod.serving import schemas
from grod.serving.settings import Settings
from grod.serving.wire import Wire

ANSWERS = (
    Prediction(1, "delivery", False, "delivery", confidence=0.97, ood_score=0.21, p_value=0.64),
    Prediction(2, None, True, "account", confidence=0.41, ood_score=3.8, p_value=0.004),
)
UPLOAD = {"type": "string", "format": "binary"}


def overview(wire: Wire, settings: Settings, multi_label: bool) -> str:
    """In Markdown."""
    p_value = schemas.Prediction.model_fields["p_value"].description
    answer = 'a class in `label`, or null for "unknown"'
    if multi_label:
        answer = "every label that applies in `labels`. If that is empty, `unknown` tells whether "
        answer += "the model declines to answer, or no label applies"
    return (
        f"Send {wire.takes} to `POST /predict`. Each gets {answer}."
        f"\n\n- **`p_value`.** {p_value}"
        "\n- **Unusable inputs.** One that is empty or damaged gets an entry with `error`. The "
        "status stays 200, and the others are decided as usual."
        f"\n- **Limits.** A request may hold {settings.max_inputs:,} inputs and "
        f"{settings.max_body_bytes:,} bytes, and has {settings.upload_seconds:g} seconds to "
        f"arrive. Up to {settings.max_queue:,} inputs can wait for the model."
    )


def refusals(settings: Settings, *statuses: int) -> dict[int | str, dict[str, Any]]:
    """The rows for these statuses, and for 401 if there is a key."""
    meanings = {
        401: "The API key is missing or wrong.",
        404: "The log has none of these ids.",
        408: f"The body did not arrive within {settings.upload_seconds:g} seconds.",
        409: "The server was started without --log.",
        413: f"The body is larger than the limit of {settings.max_body_bytes:,} bytes.",
        422: f"The request is malformed, or has more than {settings.max_inputs:,} inputs.",
        500: "The model failed on every input.",
        502: "The model's embeddings endpoint failed.",
        503: "The queue is full. Try again after Retry-After seconds.",
    }
    return {
        status: {
            "model": schemas.Refusal,
            "description": meanings[status],
            "content": {"application/json": {"example": {"detail": meanings[status]}}},
        }
        for status in ((401, *statuses) if settings.api_key else statuses)
    }


def predict_operation(wire: Wire, max_inputs: int) -> dict[str, Any]:
    """/predict reads its own body, after the key and within limits, so FastAPI cannot see it."""

    def inputs_of(item: dict[str, Any]) -> dict[str, Any]:
        schema = schemas.Inputs.model_json_schema()
        schema["properties"]["inputs"] |= {"maxItems": max_inputs, "items": item}
        return {"schema": schema}

    example = {"example": {"inputs": wire.example}} if wire.example else {}
    item = wire.schema
    if wire.columns:
        fields = {"type": "object", "properties": dict.fromkeys(wire.columns, item)}
        item = {"anyOf": [item, fields]}
    content = {"application/json": inputs_of(item) | example}
    if wire.takes_uploads:  # First, so that /docs offers a file to choose.
        content = {
            "multipart/form-data": inputs_of(UPLOAD),
            **content,
            "image/*": {"schema": UPLOAD},
        }
    return {"requestBody": {"required": True, "content": content}}


def add_example_answer(document: dict[str, Any], wire: Wire, multi_label: bool) -> None:
    """Into the finished OpenAPI document, since FastAPI drops the nulls from an example."""
    answer = document["paths"]["/predict"]["post"]["responses"]["200"]
    answer["description"] = "One entry per input: here a known, an unknown and an unusable one."
    unusable = Prediction(3, error=f"the {wire.modality} is empty")
    shown = [*ANSWERS, unusable]
    if multi_label:
        shown = [replace(x, labels=[x.label, "refund"] if x.label else []) for x in shown]
    example = {"predictions": [{"id": f"5f0c9a7e41b2d836-{x.row}", **x.to_dict()} for x in shown]}
    answer["content"]["application/json"]["example"] = example
