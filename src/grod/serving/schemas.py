"""The shapes of requests and answers, as OpenAPI describes them."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from grod.data import Modality


class Prediction(BaseModel):
    """The decision on one input."""

    row: int = Field(description="The input's position in the request, from 1.")
    label: str | None = Field(description="The class, or null when unknown.")
    unknown: bool = Field(description="Whether the input is unlike every known class.")
    best_guess: str | None = Field(description="The likeliest known class.")
    confidence: float | None = Field(description="The probability of best_guess.")
    ood_score: float | None = Field(description="Larger for stranger inputs.")
    p_value: float | None = Field(description='Of "this input is like the known data".')
    error: str | None = Field(None, description="Present only when the input was unusable.")


class Predictions(BaseModel):
    """The answer to POST /predict."""

    predictions: list[Prediction] = Field(description="One per input, in order.")


class Drift(BaseModel):
    """The recent share of unknowns, against the calibrated rate."""

    drifting: bool = Field(description="Whether the share is well above the rate.")
    unknown_share: float = Field(description="Among the recent inputs.")
    reject_rate: float = Field(description="The share of known inputs expected to be unknown.")
    recent_inputs: int = Field(description="How many inputs the share is taken over.")


class Health(BaseModel):
    """The answer to GET /health."""

    status: Literal["ok"] = Field(description="Drift does not change it.")
    modality: Modality = Field(description="What the model takes.")
    needs_api_key: bool = Field(description="Whether /predict and /metrics ask for the key.")
    drift: Drift


class Refusal(BaseModel):
    """The answer with any status other than 200."""

    detail: str = Field(description="What was wrong.")


def refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    meanings = {
        401: "The API key is missing or wrong.",
        408: "The body took too long to arrive.",
        413: "The body is too large.",
        422: "The body is malformed, or has too many inputs.",
        500: "The model failed on every input.",
        503: "The queue is full. Try again after Retry-After seconds.",
    }
    return {status: {"model": Refusal, "description": meanings[status]} for status in statuses}


def request_body(modality: Modality, max_inputs: int) -> dict[str, Any]:
    """Written out, because /predict reads its own body: it has limits and three formats."""

    def inputs_of(description: str, **item: str) -> dict[str, Any]:
        inputs = {"type": "array", "items": {"type": "string", **item}, "maxItems": max_inputs}
        schema = {"type": "object", "required": ["inputs"], "properties": {"inputs": inputs}}
        return {"schema": {**schema, "description": description}}

    if modality == "text":
        example = {"inputs": ["Where is my parcel?"]}
        content = {"application/json": {**inputs_of("Texts, as inputs."), "example": example}}
    else:
        whole_body = {
            "type": "string",
            "format": "binary",
            "description": "One image, as the body.",
        }
        content = {
            "multipart/form-data": inputs_of("One uploaded file per image.", format="binary"),
            "application/json": inputs_of("Images in base64, as inputs.", contentEncoding="base64"),
            "image/*": {"schema": whole_body},
        }
    return {"required": True, "content": content}
