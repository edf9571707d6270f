"""One file's tables, with their cells as saved. The index is the row's number as its reader would count it."""

import codecs
import csv
import re
import zipfile
from pathlib import Path

import pandas as pd
import pyarrow
import pyarrow.parquet
from python_calamine import CalamineError

from hbelief._util.errors import InputError, raise_if_out_of_memory
from hbelief._util.files import read_text, reading
from hbelief.logs.cells import header_key
from hbelief.logs.formats import endings
from hbelief.logs.formats.arrays.matlab import read_matlab
from hbelief.logs.formats.arrays.r import read_r
from hbelief.logs.formats.arrays.table import table_of_arrays
from hbelief.logs.formats.delimited import read_delimited
from hbelief.logs.formats.eprime import is_eprime, read_eprime
from hbelief.logs.formats.json_text import read_json
from hbelief.logs.formats.labelled import read_labelled
from hbelief.logs.formats.packed import File, Unpacker
from hbelief.logs.formats.request import Request
from hbelief.logs.formats.tables import Table, from_frame
from hbelief.logs.formats.workbooks import read_workbook
from hbelief.logs.limits import Allowance, check_rows

_WIDE_ENCODINGS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


class UnreadLogError(InputError):
    """The file has choices, or is too damaged to tell, so it is not to be passed over in a folder."""


def read_tables(file: File, request: Request, unpacker: Unpacker) -> list[Table]:
    stored, name, ending = unpacker.on_disk(file), str(file.path), endings.ending_of(file.path)
    allowance = unpacker.allowance
    try:
        with reading(file.path):
            with stored.open("rb") as stream:
                start = stream.read(4096)
            is_text = start.startswith(_WIDE_ENCODINGS) or b"\0" not in start
            if not start:
                raise InputError(f"{name} is empty.")
            if ending in endings.WORKBOOKS:
                return read_workbook(stored, name, file.part, request.mapping.known_names, allowance)
            if ending in endings.R:
                return [table_of_arrays(read_r(stored, name, request.mapping, allowance), name, file.part, request)]
            if ending in endings.MATLAB and not is_text:
                return [
                    table_of_arrays(read_matlab(stored, name, request.mapping, allowance), name, file.part, request)
                ]
            if file.part and ending not in endings.JSON:
                raise InputError(f"{name} has only one table, so leave out ':{file.part}'.")
            if ending in endings.PARQUET:
                return [_read_parquet(stored, name, allowance)]
            if ending in endings.LABELLED:
                return [read_labelled(stored, name, ending, request.mapping, allowance)]
            return _from_text(read_text(stored) if is_text else "\0", file, request)
    except (CalamineError, pyarrow.ArrowException, csv.Error, zipfile.BadZipFile) as error:
        raise_if_out_of_memory(error)
        raise UnreadLogError(f"{name} is damaged, or is not what its ending says: {error}") from error


def _read_parquet(stored: Path, name: str, allowance: Allowance) -> Table:
    """A value that is repeated takes next to no room in the file, so text stays a dictionary when it is read."""
    about = pyarrow.parquet.read_metadata(stored)
    check_rows(about.num_rows, name)
    groups = map(about.row_group, range(about.num_row_groups))
    chunks = [group.column(place) for group in groups for place in range(about.num_columns)]
    as_text = sum(max(chunk.total_uncompressed_size, 2 * chunk.num_values) for chunk in chunks)
    allowance.spend(max(0, as_text - stored.stat().st_size), name)
    texts = {field.name for field in about.schema.to_arrow_schema() if field.type in ("string", "large_string")}
    texts -= {chunk.path_in_schema for chunk in chunks if not chunk.has_dictionary_page}
    return from_frame(pd.read_parquet(stored, read_dictionary=sorted(texts)), name)


def _from_text(text: str, file: File, request: Request) -> list[Table]:
    path: Path = file.path
    if not re.search(r"\S", text):
        raise InputError(f"{path} is empty.")
    if "\0" in text:
        if re.fullmatch(r"\.(edat|emrg)\d?", path.suffix.lower()):
            raise InputError(
                f"{path} is E-Prime's own. Give the .txt log beside it, or export it from E-DataAid as text."
            )
        raise InputError(
            f"{path} is not a text table. If it is an archive, a workbook, or a file of MATLAB, R, SPSS or Stata, give "
            "it that kind's ending. Otherwise, save it as CSV."
        )
    if path.suffix.lower() == ".toml":
        raise InputError(f"{path} is no log. If it is a study file, give it after --study, or to hb.read_study.")
    if text.startswith("# Created by Octave"):
        raise InputError(f"{path} is in Octave's own format. Save it again with save -v7.")
    if endings.ending_of(path) in endings.JSON or re.match(r'\s*(\[\s*)?\{\s*"', text):
        return [read_json(text, str(path), file.part, request)]
    if is_eprime(text):
        return [read_eprime(text, str(path), request)]
    try:
        return read_delimited(text, path, request.mapping)
    except InputError as error:
        headings = {header_key(cell.strip('" ')) for cell in re.split(r"[,;|\t\r\n]", text[:4096])}
        if type(error) is not InputError or headings.isdisjoint(request.mapping.names_of("choice")):
            raise
        raise UnreadLogError(*error.args) from error
