"""What is seen of one head, in terms of a joint model's vertices."""

from dataclasses import dataclass, field, replace

from faceskull.geometry.face_matching import FaceMatch
from faceskull.geometry.face_scan import FaceScan
from faceskull.geometry.matching import NOTHING, Matches
from faceskull.geometry.pose import Pose
from faceskull.geometry.skull import Skull
from faceskull.geometry.skull_matching import SkullMatch

_POOR_FIT_MM = 2.5
_BARE = "The scalp looks bare, and was used. If it is under a cap or short hair, pass --hair."
_HAIRY = "No bare scalp was found, so the vault is a guess from the face."


@dataclass(frozen=True, eq=False)
class Evidence:
    """What `JointModel.register` finds. Its `pose` lays the upright model over the head."""

    pose: Pose = field(repr=False)
    bone: Matches = field(default=NOTHING, repr=False)
    skin: Matches = field(default=NOTHING, repr=False)
    skull: Skull | None = None
    scan: FaceScan | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def of_skull(cls, skull: Skull, match: SkullMatch) -> "Evidence":
        seen = "bone" if skull.has_mesh else "markers"
        note = f"The skull model fits the {seen} to {match.misfit_mm:.1f} mm on average."
        if match.misfit_mm > _POOR_FIT_MM:
            note += " That is poor, so sample this skull's faces directly."
        bone = match.on_bone + match.at_markers
        return cls(match.overlay.pose, bone, skull=skull, notes=(note,))

    def with_face(self, scan: FaceScan, match: FaceMatch) -> "Evidence":
        notes = [
            *scan.notes,
            f"The face model fits the skin to {match.misfit_mm:.1f} mm on average.",
        ]
        if scan.hair is None and match.on_skin and not self.skull:
            notes.append(_BARE if match.uses_scalp else _HAIRY)
        skin = match.on_skin + match.at_points
        return replace(self, skin=skin, scan=scan, notes=(*self.notes, *notes))
