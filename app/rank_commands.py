"""The commands that rank candidate faces against skulls."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import faceskull as fs
from faceskull import options
from faceskull.console import NOT_CONVERGED, plain_errors

app = typer.Typer()

_SAID = 10  # of the candidates, on the screen
_COMPONENTS = "How many components of the face's form."
_CANDIDATES = (
    "Scans, MRIs or CTs, photographs or their landmarks, coefficients, or a file from "
    "fit-candidates. A folder means its files, and each folder in it is one person."
)


class ScoreName(StrEnum):
    ratio = "ratio"
    density = "density"


Listed = Annotated[list[Path], typer.Argument(metavar="CANDIDATE...", help=_CANDIDATES)]
Score = Annotated[
    ScoreName, typer.Option(help="ratio: against the population. density: the paper's.")
]
Tempering = Annotated[
    float, typer.Option(min=0.01, max=1, show_default="1/3", help="The ratio's power on the skull.")
]
Components = Annotated[int, typer.Option(min=1, help=_COMPONENTS)]


@app.command()
def rank(
    posterior: Annotated[Path, typer.Argument(help="A posterior.nc.")],
    candidates: Listed,
    out: Annotated[Path, typer.Option(help="The table to write, ending in .csv.")],
    face_model: options.MovedFaceModel = None,
    face_landmarks: options.FaceLandmarks = None,
    score: Score = ScoreName.ratio,
    tempering: Tempering = 1 / 3,
    components: Components = 50,
    cores: options.Cores = None,
) -> None:
    """Put candidate faces in order for a skull. Writes a table, and a page beside it.

    Exit status: 0 done, 2 bad input, 3 written but the chains had not converged.
    """
    with plain_errors():
        from faceskull.analysis.ranking.tables import LEAD
        from faceskull.report.ranking_page import check_ranking_path

        check_ranking_path(out)
        result = fs.load_result(posterior)
        model = options.face_model_of(posterior, result, face_model, face_landmarks)
        fitted = _fitted(candidates, model, components, cores, out)
        ranking = fs.Ranking(
            result, fitted, score=score.value, components=components, tempering=tempering
        )
        checks = fs.save_ranking(ranking, out)
    for row in ranking.table.dropna(subset="rank")[:_SAID].itertuples():
        typer.echo(f"{row.rank:>4}  {row.score:7.1f}  {row.candidate}")
    typer.echo(f"Wrote {out} and {out.with_suffix('.html')}\n{LEAD}")
    if not checks.converged:
        typer.echo(f"{posterior}: the chains did not converge, so the order may be wrong.")
        raise typer.Exit(NOT_CONVERGED)


@app.command()
def fit_candidates(
    candidates: Listed,
    out: Annotated[Path, typer.Option(help="The file to write, ending in .nc.")],
    face_model: options.FaceModel = "ict",
    face_landmarks: options.FaceLandmarks = None,
    components: Annotated[
        int | None,
        typer.Option(min=1, help=_COMPONENTS, show_default="50, or those of the list that grows"),
    ] = None,
    cores: options.Cores = None,
) -> None:
    """Fit candidates once, and keep them for rank and score-matrix."""
    with plain_errors():
        from faceskull.analysis.ranking.files import CANDIDATES_FILE

        CANDIDATES_FILE.check_path(out)
        model = fs.load_face_model(face_model, face_landmarks)
        fitted = _fitted(candidates, model, components, cores, out)
        fs.save_candidates(fitted, out)
    typer.echo(f"Wrote {out}: {repr(fitted).strip('<>')}")


@app.command()
def score_matrix(
    posteriors: Annotated[list[Path], typer.Argument(help="A posterior.nc for each skull.")],
    candidates: Annotated[list[Path], typer.Option(help=f"{_CANDIDATES} Repeat it for more.")],
    out: Annotated[Path, typer.Option(help="The table to write, ending in .csv.")],
    face_model: options.MovedFaceModel = None,
    face_landmarks: options.FaceLandmarks = None,
    score: Score = ScoreName.ratio,
    tempering: Tempering = 1 / 3,
    components: Components = 50,
    cores: options.Cores = None,
) -> None:
    """Score many candidates against many skulls: a row for each, and a column for each.

    Exit status: 0 done, 2 bad input, 3 written but some chains had not converged.
    """
    with plain_errors():
        from faceskull.analysis.ranking.ranking import named_results
        from faceskull.analysis.ranking.tables import LEAD, check_table_path, write_table
        from faceskull.formats.atomic import writing

        check_table_path(out)
        model = options.face_model_of(
            posteriors[0], fs.load_result(posteriors[0]), face_model, face_landmarks
        )
        unsettled = []
        for name, path in named_results(posteriors).items():  # all are checked before the long fit
            options.face_model_of(path, result := fs.load_result(path), model, None)
            unsettled += [name] * (not fs.verdict(result).converged)
        fitted = _fitted(candidates, model, components, cores, out)
        scores = fs.score_matrix(
            posteriors, fitted, score=score.value, components=components, tempering=tempering
        )
        doubt = f" Not converged: {', '.join(unsettled)}." * bool(unsettled)
        with writing(out) as draft:
            write_table(scores.join(fitted.table["note"]).reset_index(), draft, LEAD + doubt)
    typer.echo(f"Wrote {out}\n{LEAD}{doubt}")
    if unsettled:
        raise typer.Exit(NOT_CONVERGED)


@app.command()
def simulate_ranking(
    out: Annotated[Path, typer.Option(help="The folder for the tables and the figure.")],
    depths: Annotated[
        list[Path] | None,
        typer.Argument(help="Tables of measured depths, with a row for each person."),
    ] = None,
    face_model: options.FaceModel = "ict",
    face_landmarks: options.FaceLandmarks = None,
    skulls: Annotated[int, typer.Option(min=2, help="How many skulls to sample.")] = 100,
    people: Annotated[int, typer.Option(min=2, max=2000, help="The longest list.")] = 306,
    error: Annotated[
        float, typer.Option(min=0, max=5, help="The reconstructions' mean error, in mm.")
    ] = 3.0,
    seed: Annotated[int, typer.Option(min=0, help="Each seed gives other people.")] = 0,
    cores: options.Cores = None,
) -> None:
    """Repeat Table 1 and Figure 10 of Madsen et al. (2018), on simulated people."""
    with plain_errors():
        from faceskull.analysis.ranking.simulation.experiment import simulate
        from faceskull.analysis.ranking.simulation.summary import check_folder, save_summary

        check_folder(out)
        model = fs.load_face_model(face_model, face_landmarks)
        found = simulate(model, depths or [], skulls, people, error, seed, cores)
        typer.echo(save_summary(found, out))
    typer.echo(f"Wrote table-1.csv, figure-10.csv, figure-10.png and summary.txt to {out}")


def _fitted(
    given: list[Path], model: fs.FaceModel, components: int | None, cores: int | None, out: Path
) -> fs.Candidates:
    but = out, out.with_suffix(".html")  # an earlier run may have left them among the candidates
    fitted = fs.fit_candidates(
        given, model, components=components, but=but, cores=cores, progressbar=True
    )
    fitted.require_some()
    notes = fitted.table["note"][fitted.table["note"] != ""]
    for name, note in notes[:_SAID].items():
        typer.echo(f"Not used: {name}: {note}", err=True)
    if len(notes) > _SAID:
        typer.echo(f"and {len(notes) - _SAID:,} more, which {out.name} lists", err=True)
    return fitted
