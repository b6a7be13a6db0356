"""The files of `faceskull joint skull`."""

import json
import secrets
from os import PathLike
from pathlib import Path

from faceskull.analysis.joint.heads import Heads
from faceskull.formats.atomic import move_all, staging_folder
from faceskull.formats.meshes import write_mesh
from faceskull.formats.provenance import identity, versions
from faceskull.formats.results import PREDICTION, numbered, require_room, write_numbered
from faceskull.geometry.errors import InputError, blaming

FORMAT_VERSION = 1
_FACE, _PICTURE, _BONE, _SLICES = "fitted-face.ply", "heads.png", "bone.nii.gz", "slices.png"
_FILES = ("mean.ply", _FACE, _PICTURE, _BONE, _SLICES, PREDICTION)


def check_skulls_folder(folder: Path) -> None:
    """Only an earlier prediction's files are ever replaced."""
    require_room(folder, "skulls", _FILES)
    if not (folder / PREDICTION).exists() and (taken := _ours(folder)):
        raise InputError(
            f"{taken[0]}: would be lost, and is no earlier prediction; choose another folder"
        )


def _ours(folder: Path) -> list[Path]:
    named = [folder / name for name in _FILES if (folder / name).exists()]
    return [*named, *numbered(folder, "skull")]


def save_skulls(
    heads: Heads, folder: str | PathLike[str], n_skulls: int = 20, random_seed: int | None = None
) -> dict:
    """Write the mean skull, draws, the fitted face and pictures, and for a volume a map of bone.

    Earlier files stay until all are ready. Gives the record that `prediction.json` holds.
    """
    folder, seen, notes = Path(folder).expanduser(), heads.evidence, [*heads.evidence.notes]
    seed = secrets.randbits(31) if random_seed is None else random_seed
    given = [one for one in (seen.skull, seen.scan) if one]
    space = given[0].space if given else None
    check_skulls_folder(folder)
    with blaming(folder), staging_folder(folder) as staged:
        write_mesh(heads.mean_skull(), staged / "mean.ply", space)
        write_mesh(heads.mean_face(), staged / _FACE, space)
        write_numbered(map(heads.skulls.mesh, heads.draws(n_skulls, seed)), staged, "skull", space)
        (staged / _PICTURE).write_bytes(heads._repr_png_())
        if seen.scan and seen.scan.volume:
            (staged / _SLICES).write_bytes(heads.plot_slices().png())
            try:
                heads.bone_probability(seed).to_filename(staged / _BONE)
            except InputError as error:
                notes.append(f"There is no {_BONE}. {error}.")
        bones = heads.linear.skull_model
        record = {
            "format_version": FORMAT_VERSION,
            "written": sorted(path.name for path in staged.iterdir()),
            "space": space,
            "notes": notes,
            "random_seed": seed,
            "files": {name: digest for one in given for name, digest in one.files.items()},
            "joint": heads.about,
            "face_model": identity(heads.linear.space.face_model),
            "skull_model": {"name": bones.name, "checksum": bones.checksum},
            "versions": versions(),
        }
        (staged / PREDICTION).write_text(json.dumps(record, indent=1, default=int))
        move_all(staged, folder, replacing=_ours(folder))
    return record
