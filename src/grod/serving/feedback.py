"""Take the true labels of earlier answers."""

import asyncio
from typing import Any

from fastapi import HTTPException
from pydantic import ValidationError

from grod.data.cells import listing, quoted
from grod.data.joining import UNKNOWN_LABEL
from grod.model import Model
from grod.serving import schemas
from grod.serving.log_file import Given
from grod.serving.traffic_log import TrafficLog
from grod.teacher.questions import as_label, as_label_set

SHAPE = '{"feedback": [{"id": "…", "label": "a class, or null for unknown"}]}'


def parse_feedback(body: bytearray, model: Model, most: int) -> dict[str, str]:
    """The labels by their answers' ids. A slip in a label must not become a class."""
    try:
        entries = schemas.Feedback.model_validate_json(body).feedback
    except ValidationError:
        raise HTTPException(422, f"The body must be JSON of the form {SHAPE}.") from None
    if len(entries) > most:
        raise HTTPException(422, f"The request has {len(entries)} labels, and the limit is {most}.")
    labels, spelled = {}, as_label_set if model.multi_label else as_label
    for number, entry in enumerate(entries, 1):
        if (
            label := UNKNOWN_LABEL if entry.label is None else spelled(entry.label, model.labels)
        ) is None:
            raise HTTPException(
                422,
                f"The label {quoted(entry.label)} of entry {number} is no class of the model, "
                "so nothing was recorded. GET /classes lists them, and null means unknown.",
            )
        labels[entry.id] = label
    return labels


async def record_feedback(traffic: TrafficLog | None, labels: dict[str, str]) -> list[Given]:
    """Returns once the lines are written, with those whose answer the log still has."""
    if traffic is None:
        raise HTTPException(409, "This server keeps no inputs to label. Start it with --log.")
    try:
        given = await asyncio.wrap_future(traffic.feedback(labels))
    except OSError:
        raise HTTPException(503, "The log cannot be written.", {"Retry-After": "10"}) from None
    if labels and not given:
        raise HTTPException(
            404, f"The log has no answer with the id {listing(map(quoted, labels))}."
        )
    return given


def receipt(labels: dict[str, str], given: list[Given]) -> schemas.Recorded:
    found = {each.id for each in given}
    return schemas.Recorded(recorded=len(found), not_found=[x for x in labels if x not in found])


def feedback_operation() -> dict[str, Any]:
    """/feedback reads its own body, as /predict does."""
    schema = schemas.Feedback.model_json_schema()
    schema["properties"]["feedback"]["items"] = schema.pop("$defs")["TrueLabel"]
    example = {"feedback": [{"id": "5f0c9a7e41b2d836-1", "label": "delivery"}]}
    content = {"application/json": {"schema": schema, "example": example}}
    return {"requestBody": {"required": True, "content": content}}
