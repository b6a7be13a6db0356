"""Rankings and score matrices as CSV, for spreadsheets."""

from pathlib import Path

import pandas as pd

from faceskull.formats.atomic import require_writable
from faceskull.geometry.errors import InputError, blaming

LEAD = "A rank is a lead, never an identification."
_FORMULA = r"^(?=\s*[=+\-@]|[\t\r])"


def check_table_path(path: Path) -> None:
    with blaming(path):
        if path.suffix.lower() != ".csv" or path.is_dir():
            raise InputError("the table is a file whose name ends in .csv")
        require_writable(path.parent)


def earlier_outputs(out: Path, candidates: list[Path]) -> list[Path]:
    """What an earlier run may have left in the candidates' folder. A candidate is not one."""
    is_listed = {out.resolve(), *out.resolve().parents} & {path.resolve() for path in candidates}
    if is_listed and out.suffix.lower() == ".csv" and out.exists():
        with blaming(out), out.open("rb") as file:
            if not file.readline(1_000_000).rstrip().endswith(b",caution"):
                raise InputError("is among the candidates, and would be lost")
    return [out, out.with_suffix(".html")]


def write_table(table: pd.DataFrame, path: Path, caution: str = LEAD) -> None:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    table = table.assign(caution=caution)
    for name in ("candidate", "note"):
        table[name] = table[name].str.replace(_FORMULA, "'", regex=True)
    headings = table.columns.str.replace(_FORMULA, "'", regex=True)
    table.round(3).to_csv(path, header=list(headings), index=False, errors="replace")
