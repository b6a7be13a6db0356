"""A ranking as a table, and as a page beside it."""

from importlib.metadata import version
from os import PathLike
from pathlib import Path

from faceskull.analysis.ranking.overlays import overlays
from faceskull.analysis.ranking.ranking import Ranking
from faceskull.analysis.ranking.tables import LEAD, check_table_path, write_table
from faceskull.diagnostics.verdict import Verdict, verdict
from faceskull.formats.atomic import move_all, staging_folder
from faceskull.formats.provenance import provenance
from faceskull.geometry.errors import InputError, blaming
from faceskull.geometry.portraits import strip
from faceskull.report.templates import template

_MARK = b'<meta name="generator" content="faceskull rank">'
_SHOWN, _LISTED = 3, 200


def check_ranking_path(path: Path) -> None:
    """Refuse now, before a long fit, a table or a page that could not be written."""
    check_table_path(path)
    with blaming(page := path.with_suffix(".html")):
        if page.exists() and _MARK not in page.read_bytes()[:1000]:
            raise InputError(f"is no ranking's page, and would be lost; rename {path.name}")


def save_ranking(ranking: Ranking, path: str | PathLike[str]) -> Verdict:
    """Write the table as CSV, and a page of the same name. Gives the verdict on the chains."""
    path, checks = Path(path).expanduser(), verdict(ranking.result)
    check_ranking_path(path)
    caution = LEAD + " The chains did not converge." * (not checks.converged)
    text = _page(ranking, checks, path.name)
    with blaming(path), staging_folder(path.parent) as staged:
        write_table(ranking.table, staged / path.name, caution)
        (staged / path.name).with_suffix(".html").write_text(text, "utf-8", "replace")
        move_all(staged, path.parent)
    return checks


def _page(ranking: Ranking, checks: Verdict, table_name: str) -> str:
    table = ranking.table
    ranked, left_out = table[table["rank"].notna()], table[table["rank"].isna()]
    best, worst = ranked[:_SHOWN], ranked[_SHOWN:][-_SHOWN:]
    names = [*best["candidate"], *worst["candidate"]]
    pictures = [strip([image]) for image in overlays(ranking, names)]
    return template("ranking.html").render(
        facts=provenance(ranking.result),
        verdict=checks,
        ranking=ranking,
        count=len(ranked),
        groups={"The best matches": [*best.itertuples()], "The worst": [*worst.itertuples()]},
        pictures=dict(zip(names, pictures, strict=True)),
        listed=[*ranked[:_LISTED].itertuples()],
        left_out=[*left_out[:_LISTED].itertuples()],
        left_out_count=len(left_out),
        table_name=table_name,
        lead=LEAD,
        version=version("faceskull"),
    )
