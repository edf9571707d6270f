"""JSON and JSON Lines: lists of events, or one object that holds arrays."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from hbelief._util.errors import InputError
from hbelief.logs.cells import header_key
from hbelief.logs.formats.arrays.table import table_of_arrays
from hbelief.logs.formats.request import Request
from hbelief.logs.formats.tables import Table, from_frame


def read_json(text: str, name: str, part: str, request: Request) -> Table:
    documents = list(_documents(text, name))
    try:
        events = [record for document in documents for record in _records(document, name)]
        if part or request.axes or (len(events) == 1 and _holds_trials(events[0], request)):
            return table_of_arrays(_with_lists(documents), name, part, request)
    except RecursionError as error:
        raise InputError(f"{name} is nested too deeply to be a log.") from error
    records = [{header_key(key): value for key, value in record.items()} for record in events]
    return from_frame(pd.DataFrame(records, dtype=object), name)


def _holds_trials(record: dict[str, Any], request: Request) -> bool:
    responses = request.mapping.names_of("choice")
    if any(header_key(key) in responses and not isinstance(value, list | dict) for key, value in record.items()):
        return False
    return any(isinstance(value, list | dict) and len(value) > 1 for value in record.values())


def _with_lists(node: Any) -> Any:
    """pandas writes a column as an object whose keys are 0, 1, 2 and so on."""
    if isinstance(node, dict) and list(node) != list(map(str, range(len(node)))):
        return {key: _with_lists(value) for key, value in node.items()}
    if isinstance(node, dict | list):
        return [_with_lists(item) for item in (node.values() if isinstance(node, dict) else node)]
    return node


def _documents(text: str, name: str) -> Iterator[Any]:
    """One document, or one on each line."""
    decoder, visible, end = json.JSONDecoder(), re.compile(r"\S"), 0
    while start := visible.search(text, end):
        try:
            document, end = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            raise InputError(f"{name} is not valid JSON: {error}.") from error
        yield document


def _records(document: Any, name: str) -> list[dict[str, Any]]:
    if isinstance(document, list):
        return [record for item in document for record in _records(item, name)]
    if not isinstance(document, dict):
        raise InputError(f"{name} holds {document!r} where an event should be. It needs a list of objects.")
    inner = [key for key in ("trials", "data") if isinstance(document.get(key), list)]
    if inner and all(isinstance(item, dict) for item in document[inner[0]]):
        shared = {key: value for key, value in document.items() if key != inner[0]}
        return [shared | record for record in document[inner[0]]]
    return [document]
