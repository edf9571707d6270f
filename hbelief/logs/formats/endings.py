"""The kinds of file that are read, by their endings."""

from pathlib import Path

from hbelief._util.errors import InputError

WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"}
PARQUET = {".parquet", ".pq"}
JSON = {".json", ".jsonl", ".ndjson"}
SUFFIXES = WORKBOOKS | PARQUET | JSON | {".csv", ".tsv", ".tab", ".txt", ".dat"}

TRANSCRIPT_ENDING = ".transcript.jsonl"
"""What a run writes beside its log."""


def check_csv_name(path: Path) -> None:
    if path.is_dir() or path.suffix.lower() in WORKBOOKS | PARQUET | JSON:
        raise InputError(f"The log is written as a CSV file, so it cannot be {path}. Give a name that ends in .csv.")
