"""Reading users' files and writing results. docs/files.md describes the formats and limits."""

from quietside.tables.reading import read_table
from quietside.tables.receivers import find_ids, find_receivers
from quietside.tables.writing import check_writable, write_table

__all__ = ["check_writable", "find_ids", "find_receivers", "read_table", "write_table"]
