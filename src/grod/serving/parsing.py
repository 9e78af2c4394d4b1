"""Turn a request's body into records."""

import json
from collections.abc import AsyncGenerator
from typing import Any

from fastapi import HTTPException
from pydantic import ValidationError
from starlette.datastructures import Headers
from starlette.formparsers import MultiPartException, MultiPartParser

from grod.data import Record
from grod.data.fields import input_of
from grod.errors import InputError
from grod.serving.schemas import Inputs
from grod.serving.wire import Wire, is_number


async def parse_records(
    body: bytearray, headers: Headers, wire: Wire, max_inputs: int
) -> list[Record]:
    """One record per input."""
    media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
    values: list[Any]
    if wire.takes_uploads and media_type == "multipart/form-data":
        values = await _uploads(body, headers, max_inputs)
    elif wire.takes_uploads and media_type.startswith(("image/", "application/octet-stream")):
        values = [bytes(body)]
    else:
        values = _json_inputs(body, wire)
    if wire.dimension and any(map(is_number, values)) and list not in map(type, values):
        values = [values]  # A lone vector needs no list around it.
    if len(values) > max_inputs:
        raise HTTPException(
            422, f"The request has {len(values)} inputs, and the limit is {max_inputs}."
        )
    return [_record(row, value, wire) for row, value in enumerate(values, 1)]


def _json_inputs(body: bytearray, wire: Wire) -> list[Any]:
    # The content type is not checked: `curl -d` sends JSON under another one. Python's parser
    # comes first, because Pydantic's refuses a whole request for half an emoji in one text.
    try:
        return Inputs.model_validate(json.loads(body)).inputs
    except ValidationError:
        problem = 'The body must have a list called "inputs", and no other field.'
    except (ValueError, RecursionError):
        problem = "The body is not valid JSON."
    raise HTTPException(422, f"{problem} This model takes {wire.takes}, {wire.how_to_send}.")


async def _uploads(body: bytearray, headers: Headers, max_inputs: int) -> list[str | bytes]:
    async def stream() -> AsyncGenerator[bytes, None]:
        yield bytes(body)

    parser = MultiPartParser(headers, stream(), max_files=max_inputs, max_fields=max_inputs)
    parser.spool_max_size = len(body)  # uploads never touch the disk
    try:
        form = await parser.parse()
    except MultiPartException as error:
        raise HTTPException(422, f"The upload was refused. {error.message}") from None
    parts = [part if isinstance(part, str) else await part.read() for _, part in form.multi_items()]
    await form.close()
    # The parser passes over an unfinished last part, which would drop an input in silence.
    if not parts or not body.rstrip().endswith(b"--"):
        raise HTTPException(422, "The upload is empty or was cut short.")
    return parts


def _record(row: int, value: Any, wire: Wire) -> Record:
    try:
        return Record(row, wire.read(input_of(value, wire.columns, wire.modality)))
    except InputError as error:
        return Record(row, None, str(error))
