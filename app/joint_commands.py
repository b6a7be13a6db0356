"""`faceskull joint`: build the joint face-skull model, and condition it from either side."""

from pathlib import Path
from typing import Annotated

import typer

import faceskull as fs
from faceskull import options
from faceskull.console import LEAD, NOT_CONVERGED, command_line, describe, plain_errors

app = typer.Typer(no_args_is_help=True, help="One Gaussian over skulls and their faces.")

Joint = Annotated[Path, typer.Option(help="The file from faceskull joint build.")]
Out = Annotated[Path, typer.Option(help="The folder for the results.")]
MovedFaceModel = Annotated[
    str | None, typer.Option(help="Where the joint model's face model is now, if it has moved.")
]


@app.command()
def build(
    out: Annotated[Path, typer.Option(help="The file to write, ending in .nc.")],
    face_model: options.FaceModel = "ict",
    face_landmarks: options.FaceLandmarks = None,
    skull_model: Annotated[
        str, typer.Option(help="builtin, a Statismo or Scalismo file, or a folder of your skulls.")
    ] = "builtin",
    skull_landmarks: Annotated[
        Path | None, typer.Option(help="Markers on that file's skull, if it has none.")
    ] = None,
    skulls: Annotated[int, typer.Option(help="How many skulls to draw.")] = 200,
    model: options.Model = options.ModelName.default,
    tissue: options.Tissue = None,
    sex: options.Sex = None,
    age: options.Age = None,
    bmi: options.Bmi = None,
    posture: options.Posture = options.PostureName.upright,
    seed: Annotated[int, typer.Option(min=0, help="Each seed gives other skulls.")] = 0,
    cores: options.Cores = None,
    scheduler: Annotated[
        str | None, typer.Option(help="The address of a Dask scheduler, to run there.")
    ] = None,
    keep: Annotated[
        bool, typer.Option("--keep", help="Keep the finished skulls, to add more later.")
    ] = False,
) -> None:
    """Draw skulls, sample the faces of each, and fit one Gaussian to the pairs.

    If it is stopped, the same command goes on from the skulls that are finished.

    Exit status: 0 done, 1 workers lost, 2 bad input, 3 written but some skulls were left out.
    """
    folder = out.with_name(f"{out.name}.skulls")
    with plain_errors(f"To go on from the finished skulls in {folder}, run the same command."):
        from faceskull.analysis.joint.files import JOINT_FILE
        from faceskull.analysis.joint.kept import discard

        JOINT_FILE.check_path(out)
        person = options.person(sex, age, bmi, posture)
        depths = None if tissue is None else fs.load_tissue(tissue)
        faces = fs.load_face_model(face_model, face_landmarks)
        bones = fs.load_skull_model(skull_model, skull_landmarks)
        if bones.error_of:
            typer.echo(f"{bones.name}: {len(bones.error_of)} markers were placed automatically")
        where = f" at {scheduler}, once it has workers" if scheduler else ""
        typer.echo(f"Sampling{where} (each worker first compiles, for up to a minute or two)")
        joint = fs.build_joint(
            faces,
            bones,
            skulls,
            tissue=depths,
            model=model.value,
            **vars(person),
            random_seed=seed,
            folder=folder,
            cores=cores,
            scheduler=scheduler,
        )
        fs.save_joint(joint, out)
        if not (keep or joint.left_out):
            discard(folder, unless_over=skulls)
    typer.echo(f"Wrote {out}\n{joint}")
    if joint.left_out:
        typer.echo(f"The others are kept in {folder}. The same command tries these again.")
        raise typer.Exit(NOT_CONVERGED)


@app.command()
def face(
    context: typer.Context,
    joint: Joint,
    out: Out,
    skull: options.Skull = None,
    landmarks: options.Landmarks = None,
    mandible: options.Mandible = None,
    names: options.Names = None,
    automatic: options.Automatic = None,
    space: options.Space = None,
    threshold: options.Threshold = None,
    skin: Annotated[
        Path | None,
        typer.Option(help="Skin that is known, in the skull's frame: a mesh or points."),
    ] = None,
    face_model: MovedFaceModel = None,
    faces: options.Faces = 20,
    seed: options.Seed = None,
) -> None:
    """The faces that a skull could have carried, with no sampling."""
    with plain_errors():
        from faceskull.formats.results import check_writable, writing_reconstruction

        check_writable(out)
        model = fs.load_joint(joint, face_model)
        bone = fs.load_skull(
            skull,
            landmarks,
            mandible=mandible,
            names=names,
            automatic=automatic,
            space=space,
            threshold=threshold,
        )
        describe(bone)
        heads = model.given(bone, fs.load_face_scan(skin, in_mm=True) if skin else None)
        result = heads.result(random_seed=seed)
        seed = int(result.attrs["random_seed"])
        result.attrs["command"] = command_line(context, seed=seed)
        with writing_reconstruction(result, out, faces, model.space.face_model):
            pass
    typer.echo("\n".join([repr(model), *heads.evidence.notes]))
    typer.echo(f"Wrote posterior.nc, mean.ply and faces/ to {out} (seed {seed})")
    typer.echo(f"For pictures, run faceskull report on posterior.nc.\n{LEAD}")


@app.command()
def skull(
    face: Annotated[
        Path, typer.Argument(help="A mesh of the face, or an MRI (NIfTI, NRRD, DICOM folder).")
    ],
    joint: Joint,
    out: Out,
    landmarks: Annotated[
        Path | None, typer.Option(help="Named points of the skin. A whole face needs none.")
    ] = None,
    hair: Annotated[
        bool | None, typer.Option(help="Whether hair covers the scalp. By default, the fit tells.")
    ] = None,
    threshold: Annotated[float | None, typer.Option(help="An MRI's value at the skin.")] = None,
    face_model: MovedFaceModel = None,
    skulls: Annotated[int, typer.Option(min=0, max=2000, help="How many skulls to write.")] = 20,
    seed: options.Seed = None,
) -> None:
    """The skulls that could lie under a face. For an MRI, also a map of the bone, and slices."""
    with plain_errors():
        from faceskull.analysis.joint.skull_files import check_skulls_folder

        check_skulls_folder(out)
        model = fs.load_joint(joint, face_model)
        scan = fs.load_face_scan(face, landmarks, hair=hair, threshold=threshold)
        record = fs.save_skulls(model.given(face=scan), out, skulls, seed)
    typer.echo("\n".join([repr(model), *record["notes"]]))
    run = f"seed {record['random_seed']}" + (f", in {scan.space}" if scan.space else "")
    typer.echo(f"Wrote {', '.join(record['written'])} to {out} ({run})")
    typer.echo("These skulls are predicted from the skin alone. They are no measurement of bone.")
