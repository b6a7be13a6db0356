"""CT and MRI. Only their geometry and voxels are kept: nothing about the patient."""

from pathlib import Path

import trimesh

from faceskull.formats.ct.limits import Facts
from faceskull.geometry.errors import blaming
from faceskull.geometry.volume import Volume, bone_surface

_IMAGE_ENDINGS = (".nii", ".nii.gz", ".nrrd")


def is_ct(path: Path) -> bool:
    with blaming(path):
        return path.is_dir() or path.name.lower().endswith(_IMAGE_ENDINGS) or is_dicom(path)


def is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(132).endswith(b"DICM")


def read_volume(path: Path, any_kind: bool = False) -> tuple[Volume, Facts]:
    """With `any_kind`, a DICOM series may also be MRI. Other files do not say."""
    # The readers' libraries are slow to import.
    if path.name.lower().endswith(_IMAGE_ENDINGS):
        from faceskull.formats.ct.images import read_image

        return read_image(path)
    from faceskull.formats.ct.dicom import read_dicom

    return read_dicom(path, any_kind)


def read_ct(path: Path, threshold: float | None = None) -> trimesh.Trimesh:
    """The surface of the bone, in LPS. Its `metadata` has `space`, `checksum` and `notes`."""
    with blaming(path):
        volume, facts = read_volume(path)
        vertices, triangles, notes = bone_surface(volume, threshold)
    metadata = {"space": "LPS", "checksum": facts.checksum, "notes": [*facts.notes, *notes]}
    return trimesh.Trimesh(vertices, triangles, process=False, metadata=metadata)
