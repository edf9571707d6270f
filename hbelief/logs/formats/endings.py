"""The kinds of file that are read, by their endings."""

from pathlib import Path, PurePath

from hbelief._util.errors import InputError

TEXT = {".csv", ".tsv", ".tab", ".txt", ".dat"}
WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"}
PARQUET = {".parquet", ".pq"}
JSON = {".json", ".jsonl", ".ndjson"}
EXPORTS = TEXT | WORKBOOKS | PARQUET | JSON

MATLAB = {".mat"}
R = {".rds", ".rdata", ".rda"}
LABELLED = {".sav", ".zsav", ".dta"}
TABLES = EXPORTS | MATLAB | R | LABELLED

ARCHIVES = {".zip", ".tar", ".tgz"}
COMPRESSED = {".gz", ".bz2", ".xz"}

TRANSCRIPT_ENDING = ".transcript.jsonl"
"""What a run writes beside its log."""


def uncompressed(name: PurePath | str) -> PurePath:
    path = PurePath(name)
    return path.with_suffix("") if path.suffix.lower() in COMPRESSED else path


def ending_of(path: PurePath | str) -> str:
    """`.csv` for `log.CSV.gz` too."""
    return uncompressed(path).suffix.lower()


def check_csv_name(path: Path) -> None:
    if path.is_dir() or path.suffix.lower() in TABLES - TEXT | ARCHIVES | COMPRESSED:
        raise InputError(f"The log is written as a CSV file, so it cannot be {path}. Give a name that ends in .csv.")
