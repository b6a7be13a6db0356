"""Rankings and score matrices as CSV, for spreadsheets."""

from pathlib import Path

import pandas as pd

from faceskull.formats.atomic import require_file

LEAD = "A rank is a lead, never an identification."
_FORMULA = r"^(?=\s*[=+\-@]|[\t\r])"


def check_table_path(path: Path) -> None:
    require_file(path, ".csv", _is_ours)


def _is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        return file.readline(1_000_000).rstrip().endswith(b",caution")


def write_table(table: pd.DataFrame, path: Path, caution: str = LEAD) -> None:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    table = table.assign(caution=caution)
    for name in ("candidate", "note"):
        table[name] = table[name].str.replace(_FORMULA, "'", regex=True)
    headings = table.columns.str.replace(_FORMULA, "'", regex=True)
    table.round(3).to_csv(path, header=list(headings), index=False, errors="replace")
