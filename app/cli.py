"""The command line. Heavy imports wait until a command runs, so that `--help` is quick."""

import logging
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import faceskull as fs
from faceskull import joint_commands, loading, options, projective_commands, rank_commands
from faceskull.console import LEAD, NOT_CONVERGED, command_line, describe, plain_errors
from faceskull.geometry import errands

if TYPE_CHECKING:
    from faceskull.diagnostics.verdict import Verdict

_STARTING = "Finding starts and tuning proposals (a first run also compiles, for about a minute)"

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.add_typer(joint_commands.app, name="joint")
app.add_typer(rank_commands.app)
app.add_typer(projective_commands.app, name="projective")


class Proposal(StrEnum):
    joint = "joint"
    paper = "paper"


@app.callback()
def main() -> None:
    """From a skull to the distribution of faces that it could have carried."""
    logging.disable(logging.WARNING)  # the progress bar and the verdict say it all


@app.command()
def reconstruct(
    context: typer.Context,
    out: Annotated[Path, typer.Option(help="The folder for the report, chains and meshes.")],
    skull: options.Skull = None,
    landmarks: options.Landmarks = None,
    mandible: options.Mandible = None,
    names: options.Names = None,
    automatic: options.Automatic = None,
    space: options.Space = None,
    threshold: options.Threshold = None,
    face_model: options.FaceModel = "ict",
    face_landmarks: options.FaceLandmarks = None,
    model: options.Model = options.ModelName.default,
    tissue: options.Tissue = None,
    sex: options.Sex = None,
    age: options.Age = None,
    bmi: options.Bmi = None,
    posture: options.Posture = options.PostureName.upright,
    faces: options.Faces = 20,
    seed: options.Seed = None,
    proposal: Annotated[
        Proposal, typer.Option(help="paper: the random walks of equation 11, which mix slowly.")
    ] = Proposal.joint,
    max_draws: Annotated[
        int, typer.Option(min=10, help="Stop at this many draws a chain, converged or not.")
    ] = 10_000,
    cores: options.Cores = None,
) -> None:
    """Sample the faces that a skull could have carried.

    Exit status: 0 done, 2 bad input, 3 written but not converged.
    """
    with plain_errors():
        errands.may_fork &= cores != 1
        reading = loading.start_on(
            lambda: fs.load_skull(
                skull,
                landmarks,
                mandible=mandible,
                names=names,
                automatic=automatic,
                space=space,
                threshold=threshold,
            )
        )
        from faceskull.formats.results import check_writable

        check_writable(out)
        person = options.person(sex, age, bmi, posture)
        depths = None if tissue is None else fs.load_tissue(tissue)
        shapes = loading.face_model_meanwhile(
            reading, lambda: fs.load_face_model(face_model, face_landmarks)
        )
        describe(bone := reading.answer)
        typer.echo(_STARTING)
        result = fs.sample(
            fs.face_given_skull(bone, shapes, depths, model.value, **vars(person)),
            max_draws=max_draws,
            proposal=proposal.value,
            random_seed=seed,
            cores=cores,
        )
        seed = int(result.attrs["random_seed"])
        result.attrs["command"] = command_line(context, seed=seed)
        checks = fs.save_reconstruction(result, out, faces, shapes)

    typer.echo(f"Wrote report.html, posterior.nc, mean.ply and faces/ to {out} (seed {seed})")
    _judge(checks.verdict, said=bone.notes)


@app.command("landmarks")
def place_landmarks(
    skull: Annotated[Path, typer.Argument(help=options.SKULL_HELP)],
    out: Annotated[Path, typer.Option(help="The file to write: .csv, or .mrk.json for Slicer.")],
    mesh: Annotated[
        Path | None, typer.Option(help="Also write the skull as it is used: .ply, .stl or .obj.")
    ] = None,
    landmarks: options.Landmarks = None,
    mandible: options.Mandible = None,
    names: options.Names = None,
    space: options.Space = None,
    threshold: options.Threshold = None,
) -> None:
    """Place markers on a skull, and write them for review, with a picture beside them."""
    with plain_errors():
        from faceskull.review import Review

        review = Review(out, mesh)
        bone = fs.load_skull(
            skull,
            landmarks,
            mandible=mandible,
            names=names,
            automatic=True,
            space=space,
            threshold=threshold,
        )
        describe(bone)
        review.write(bone)
    typer.echo(f"Wrote {', '.join(map(str, review.paths))}")
    typer.echo("Check each marker, mend any that is off, and give the file as --landmarks.")


@app.command()
def demo(
    context: typer.Context,
    out: Annotated[Path, typer.Option(help="The folder for the results.")] = Path("faceskull-demo"),
    seed: Annotated[int, typer.Option(min=0, help="Each seed gives another skull.")] = 0,
) -> None:
    """Reconstruct a simulated skull with the built-in head. Needs no data and no network."""
    with plain_errors():
        from faceskull.demo import DemoCase
        from faceskull.formats.results import REPORT, check_writable
        from faceskull.report.page import reporting

        check_writable(out)
        typer.echo("Drawing a skull from the built-in model")
        case, head = DemoCase(seed), fs.load_face_model("builtin")
        typer.echo(_STARTING)
        result = fs.sample(fs.face_given_skull(case.skull, head), random_seed=seed)
        result.attrs["command"] = command_line(context, seed=seed)
        with reporting(checks := fs.Diagnosis(result, head), out, face_model=head) as staged:
            case.write(staged, checks.skin)

    _judge(checks.verdict)
    typer.echo(
        f"\nOpen {out / REPORT} in a browser. Beside it are:\n"
        "  demo.png                            the result in one picture\n"
        "  mean.ply, faces/                    the mean face and 20 draws, for any mesh viewer\n"
        "  posterior.nc                        the chains, for ArviZ\n"
        "  demo-skull.ply, demo-landmarks.csv  the case, as faceskull reconstruct takes one"
    )


@app.command()
def report(
    posterior: Annotated[Path, typer.Argument(help="A posterior.nc.")],
    out: Annotated[Path, typer.Option(help="The file to write, ending in .html.")],
    face_model: options.MovedFaceModel = None,
) -> None:
    """Write the report of a saved result.

    Exit status: 0 done, 2 bad input, 3 written but not converged.
    """
    with plain_errors():
        from faceskull.geometry.errors import blaming

        checks = fs.Diagnosis(fs.load_result(posterior), face_model)
        with blaming(posterior):
            _ = checks.skin
        fs.save_report(checks, out)
    typer.echo(f"Wrote {out}")
    _judge(checks.verdict)


@app.command()
def build_model(
    meshes: Annotated[Path, typer.Argument(help="A folder of meshes in correspondence.")],
    out: Annotated[Path, typer.Option(help="The Statismo file to write, ending in .h5.")],
    components: Annotated[int, typer.Option(min=1, help="Keep at most this many.")] = 100,
) -> None:
    """Build a shape model, for --face-model, by Procrustes alignment and PCA."""
    with plain_errors():
        if out.exists():
            raise fs.InputError(f"{out}: exists, and results may need it; choose another name")
        shapes = fs.build_shape_model(meshes, components)
        fs.save_shape_model(shapes, out)
    typer.echo(f"Wrote {out}: {len(shapes.mean)} vertices, {shapes.n_components} components")


def _judge(verdict: "Verdict", said: tuple[str, ...] = ()) -> None:
    typer.echo(replace(verdict, notes=tuple(note for note in verdict.notes if note not in said)))
    typer.echo(LEAD)
    if not verdict.converged:
        raise typer.Exit(NOT_CONVERGED)
