"""Reading users' files and writing results. docs/files.md describes the formats and limits."""

from quietside.tables.columns import find_column, join_result, matching_columns
from quietside.tables.numbers import ParsedNumbers, parse_numbers
from quietside.tables.reading import read_table
from quietside.tables.receivers import find_ids, find_receivers
from quietside.tables.writing import check_writable, write_table

__all__ = [
    "ParsedNumbers",
    "check_writable",
    "find_column",
    "find_ids",
    "find_receivers",
    "join_result",
    "matching_columns",
    "parse_numbers",
    "read_table",
    "write_table",
]
