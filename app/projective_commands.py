"""The commands that test projective shape."""

from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import faceskull as fs
from faceskull import options
from faceskull.console import NOT_CONVERGED, plain_errors

if TYPE_CHECKING:
    from faceskull.diagnostics.pictures import Picture

app = typer.Typer(no_args_is_help=True, help="Test faces in uncalibrated photographs.")

_SAMPLE = (
    "A table of observation,view,landmark,x,y or of observation,landmark,x,y,z; a .tps file; "
    "or a folder with a file of 3D points for each observation."
)


class Method(StrEnum):
    default = "default"
    max_t = "max-t"
    bonferroni = "bonferroni"
    chi_square = "chi-square"
    permutation = "permutation"


Out = Annotated[Path, typer.Option(help="The file to write, ending in .json.")]
Alpha = Annotated[float, typer.Option(min=0.0001, max=0.5, help="The level of the test.")]
Noise = Annotated[float, typer.Option(help="A landmark's error in a photograph: its SD in pixels.")]
Seed = Annotated[int, typer.Option(min=0, help="Each seed gives other resamples.")]
Plots = Annotated[Path | None, typer.Option(help="A folder for pictures.")]


@app.command()
def compare(
    first: Annotated[Path, typer.Argument(help=_SAMPLE)],
    out: Out,
    second: Annotated[Path | None, typer.Argument(help="The other sample.")] = None,
    by: Annotated[str, typer.Option(help="With one table: the column of its two groups.")] = "",
    split: Annotated[
        bool, typer.Option("--split", help="With one sample: two random halves.")
    ] = False,
    method: Annotated[
        Method, typer.Option(case_sensitive=False, help="The paper's is bonferroni.")
    ] = Method.default,
    frame: Annotated[
        str,
        typer.Option(help="best; paper, the first five landmarks; or five names, as a,b,c,d,e."),
    ] = "best",
    landmarks: Annotated[str, typer.Option(help="Only these, as a,b,c.")] = "",
    delta: Annotated[
        Path | None, typer.Option(help="The change to test for, as a table of landmark,x,y,z.")
    ] = None,
    alpha: Alpha = 0.05,
    resamples: Annotated[int, typer.Option(help="Of the bootstrap, or permutations.")] = 9999,
    noise: Noise = 1.0,
    robust: Annotated[bool, typer.Option("--robust", help="Leave out wrong matches.")] = False,
    seed: Seed = 0,
    plots: Plots = None,
) -> None:
    """Test whether two samples differ in mean projective shape.

    Exit status: 0 for any verdict, 2 bad input.
    """
    with plain_errors():
        from faceskull.formats.points import read_named_points

        _check_outputs(out, plots, [path for path in (first, second, delta) if path])
        if sum(map(bool, (second, by, split))) != 1:
            raise fs.InputError("give a second sample, or one sample with --by or --split")
        if by:
            samples = list(fs.projective.load_groups(first, by).values())
            if len(samples) != 2:
                raise fs.InputError(f"{first}: {by} has {len(samples)} groups, and not two")
        else:
            samples = [fs.projective.load_observations(path) for path in (first, second) if path]
        samples = [one.only(_listed(landmarks)) if landmarks else one for one in samples]
        test: Any = fs.projective.cross_validate if split else fs.projective.compare
        found = test(
            *samples,
            method=method.value,
            frame=_listed(frame) if "," in frame else frame.lower(),
            delta=delta and read_named_points(delta),
            alpha=alpha,
            resamples=resamples,
            seed=seed,
            noise=noise,
            robust=robust,
        )
        if plots:
            pictures = {"intervals": found.plot_intervals(), "points": found.plot_points()}
            if found.resampled is not None:
                pictures["marginals"] = found.plot_marginals()
            # An earlier run's marginals would tell of another comparison.
            _save(pictures, plots, replacing=[plots / "marginals.png"])
        fs.projective.save(found, out)
    typer.echo(f"{found}\nWrote {out}")


@app.command()
def check(
    posterior: Annotated[Path, typer.Argument(help="A posterior.nc.")],
    photographs: Annotated[
        Path, typer.Argument(help="One person's table of observation,view,landmark,x,y.")
    ],
    out: Out,
    face_model: options.MovedFaceModel = None,
    face_landmarks: options.FaceLandmarks = None,
    alpha: Alpha = 0.05,
    replicates: Annotated[int, typer.Option(help="How many faces to photograph.")] = 2000,
    noise: Noise = 1.0,
    lasting: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=20,
            show_default="0.5, or 1 for iBUG's",
            help="The SD in mm of a landmark's error that all photographs share.",
        ),
    ] = None,
    seed: Seed = 0,
    plots: Plots = None,
) -> None:
    """Check whether one person's photographs suit a skull's posterior.

    Exit status: 0 for any verdict, 2 bad input, 3 written but the chains had not converged.
    """
    with plain_errors():
        from dataclasses import replace

        _check_outputs(out, plots, [posterior, photographs])
        result, sample = fs.load_result(posterior), fs.projective.load_observations(photographs)
        found = fs.projective.check(
            result,
            sample,
            face_model=options.face_model_of(posterior, result, face_model, face_landmarks),
            alpha=alpha,
            replicates=replicates,
            noise=noise,
            lasting_mm=lasting,
            seed=seed,
        )
        if not (converged := fs.verdict(result).converged):
            doubt = f"{posterior.name}: the chains did not converge, so the answer may be wrong."
            found = replace(found, notes=[*found.notes, doubt])
        if plots:
            _save({"distances": found.plot_distances()}, plots)
        fs.projective.save(found, out)
    typer.echo(f"{found}\nWrote {out}")
    if not converged:
        raise typer.Exit(NOT_CONVERGED)


def _listed(names: str) -> list[str]:
    return [name.strip() for name in names.split(",")]


def _check_outputs(out: Path, plots: Path | None, inputs: list[Path]) -> None:
    from faceskull.analysis.projective.answers import check_answer_path

    check_answer_path(out, inputs)
    if plots:
        check_answer_path(plots / "intervals.png", ending=".png")


def _save(pictures: dict[str, "Picture"], folder: Path, replacing: Iterable[Path] = ()) -> None:
    from faceskull.formats.atomic import move_all, staging_folder
    from faceskull.geometry.errors import blaming

    with blaming(folder), staging_folder(folder) as staged:
        for name, picture in pictures.items():
            (staged / f"{name}.png").write_bytes(picture.png())
        move_all(staged, folder, replacing)
