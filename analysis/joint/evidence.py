"""What is seen of one head, in terms of a joint model's vertices."""

from dataclasses import dataclass, field, replace

from faceskull.geometry.face_matching import FaceMatch
from faceskull.geometry.face_scan import FaceScan
from faceskull.geometry.matching import NOTHING, Matches
from faceskull.geometry.pose import Pose
from faceskull.geometry.sites import ON_MANDIBLE, unsided
from faceskull.geometry.skull import Skull
from faceskull.geometry.skull_matching import SkullMatch

_POOR_FIT_MM, _FAR_MM, _NOTABLE_SHARE = 2.0, 12.0, 0.03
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

    @property
    def lacks_a_jaw(self) -> bool:
        """A cranium tells less of its mandible than a smooth model of skulls has it."""
        names = self.skull.markers.names if self.skull else ON_MANDIBLE
        return not self.skin and set(ON_MANDIBLE).isdisjoint(map(unsided, names))

    @classmethod
    def of_skull(cls, skull: Skull, match: SkullMatch) -> Evidence:
        seen = "bone" if skull.has_mesh else "markers"
        note = f"The skull model fits the {seen} to {match.misfit_mm:.1f} mm on average."
        if match.misfit_mm > _POOR_FIT_MM and skull.has_mesh:
            note += " That is poor, so sample this skull's faces directly."
        if far := [f"{k} ({gap:.0f} mm)" for k, gap in match.marker_gaps.items() if gap > _FAR_MM]:
            note += f" Check these markers, which lie far from the model's: {', '.join(far)}."
        if match.on_bone.is_mirrored.sum() > _NOTABLE_SHARE * len(match.on_bone):
            note += " Bone that is missing on one side was mirrored from the other."
        bone = match.on_bone + match.at_markers
        return cls(match.overlay.pose, bone, skull=skull, notes=(note,))

    def with_face(self, scan: FaceScan, match: FaceMatch) -> Evidence:
        notes = [
            *scan.notes,
            f"The face model fits the skin to {match.misfit_mm:.1f} mm on average.",
        ]
        if scan.hair is None and match.on_skin and (match.uses_scalp or not self.skull):
            notes.append(_BARE if match.uses_scalp else _HAIRY)
        skin = match.on_skin + match.at_points
        return replace(self, skin=skin, scan=scan, notes=(*self.notes, *notes))
