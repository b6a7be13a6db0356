"""One Gaussian over skulls and their faces (equations 3 and 4), kept in coefficients."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import trimesh
from scipy.linalg import block_diag, solve_triangular
from threadpoolctl import threadpool_limits

from faceskull.analysis.joint.evidence import Evidence
from faceskull.analysis.joint.face_space import POSE, FaceSpace
from faceskull.analysis.joint.heads import Heads
from faceskull.analysis.joint.linear import Linear
from faceskull.formats.provenance import in_words
from faceskull.formats.site_names import skin_point_named
from faceskull.formats.spaces import turning
from faceskull.geometry.errors import InputError, blaming
from faceskull.geometry.face_matching import POINT_SD_MM, SKIN_SD_MM, FaceMatch
from faceskull.geometry.face_scan import FaceScan
from faceskull.geometry.pose import STILL
from faceskull.geometry.skull import Skull
from faceskull.geometry.skull_matching import BONE_SD_MM, MARKER_SD_MM, SkullMatch
from faceskull.geometry.skull_model import SkullModel

_LOOSE_POSE = np.repeat([1.0, 100.0], 3)  # SDs in radians and millimetres: as good as flat


@dataclass(frozen=True, eq=False, repr=False)
class JointModel:
    """Skulls, and the faces of each. Make one with `build_joint` or `joint_from_results`.

    A skull's coefficients are standard normal. Given those, a face's are normal about
    `mean + slopes @ skull`, with the covariance `within + between`.
    """

    space: FaceSpace
    skull_model: SkullModel
    mean: np.ndarray
    slopes: np.ndarray
    within: np.ndarray  # among the faces of one skull
    between: np.ndarray  # of a skull's mean face, about what the other skulls predict for it
    training: pd.DataFrame  # each skull's `r_hat`, `ess` and, if it was left out, `problem`
    facts: dict[str, Any]  # how it was made

    def __repr__(self) -> str:
        metric = self.space.metric(self.mean)
        within, between = (np.vdot(metric, part) ** 0.5 for part in (self.within, self.between))
        lines = [
            f"A joint model of {len(self.training) - len(self.left_out)} skulls "
            f"({self.skull_model.name}) and their faces ({self.space.face_model.name}).",
            f"A skull's faces vary by {within:.1f} mm. Its mean face is predicted from the other "
            f"skulls to within {between:.1f} mm.",
            *([in_words(assumed)] if (assumed := self.facts["assumptions"]) else []),
            *(f"Left out: {name}: {problem}" for name, problem in self.left_out.items()),
        ]
        return "\n".join(lines)

    @property
    def left_out(self) -> dict[str, str]:
        """The skulls that failed or fell short, and why."""
        return {str(name): why for name, why in self.training["problem"].items() if why}

    @cached_property
    def prior(self) -> Heads:
        """Every head, upright."""
        root = self._root * np.r_[np.zeros(POSE), np.ones(len(self._root) - POSE)]
        return Heads(self._linear, np.zeros(len(root)), root, Evidence(STILL), self._about)

    def given(
        self,
        skull: Skull | None = None,
        face: FaceScan | trimesh.Trimesh | dict[str, Any] | None = None,
        **sds: float,
    ) -> Heads:
        """The heads that agree with what is seen. The arguments are those of `register`."""
        return self.condition(self.register(skull, face, **sds))

    @threadpool_limits.wrap(1)  # faster at these sizes, and the same on any number of cores
    def register(
        self,
        skull: Skull | None = None,
        face: FaceScan | trimesh.Trimesh | dict[str, Any] | None = None,
        *,
        bone_sd_mm: float = BONE_SD_MM,
        marker_sd_mm: float = MARKER_SD_MM,
        skin_sd_mm: float = SKIN_SD_MM,
        point_sd_mm: float = POINT_SD_MM,
    ) -> Evidence:
        """Find which of the model's vertices are seen, and where.

        `skull` is whole, a part, or markers alone. `face` is a scan, a mesh or named points, of
        all of a face or a part. The two must share a frame. The SD of a surface is that of each
        12 mm patch of it.
        """
        if not min(bone_sd_mm, marker_sd_mm, skin_sd_mm, point_sd_mm) > 0:
            raise InputError("each SD must be above 0")
        if skull is None and face is None:
            raise InputError("a skull or a face is needed. For neither, use the model's .prior")
        if not isinstance(skull, Skull | None):
            raise TypeError("skull must come from fs.load_skull. A face is given as face=")
        evidence, scan = Evidence(STILL), None if face is None else _as_scan(face)
        if skull:
            bone = SkullMatch.of_skull(self.skull_model, skull, bone_sd_mm, marker_sd_mm)
            evidence = Evidence.of_skull(skull, bone)
        if scan:
            if skull:  # which already says where the face is, and roughly how it looks
                space = skull.space or (scan.space and "LPS")  # as for markers
                scan = scan.turned(turning(scan.space, space), space)
                shapes, pose = self.condition(evidence).upright_faces, evidence.pose
            else:
                shapes, pose = self.space.posed(self.mean), None
            with blaming(scan.name):
                skin = FaceMatch.of(
                    shapes, self.space.face_model, scan, pose, skin_sd_mm, point_sd_mm
                )
            evidence = replace(evidence, pose=skin.overlay.pose).with_face(scan, skin)
        return evidence

    @threadpool_limits.wrap(1)
    def condition(self, evidence: Evidence) -> Heads:
        """In closed form. The head's pose is found with the rest, near that of the evidence."""
        precision, pull, doubts = self._linear.information(evidence)
        root = self._root
        upper = np.linalg.cholesky(np.eye(len(root)) + root.T @ precision @ root, upper=True)
        root = solve_triangular(upper, root.T, trans="T").T
        mean = root @ (pull @ root)
        # The answer is as unsure as any mirror that it leans on, and as any jaw that is a guess.
        more = [root @ (root.T @ doubts)] if doubts.any() else []
        if evidence.lacks_a_jaw:
            more.append(self._root[:, self._linear.bone.own] @ self._linear.jaw_changes)
        if more:
            root = np.linalg.qr(np.hstack([root, *more]).T, mode="r").T
        return Heads(self._linear, mean, root, evidence, self._about)

    @cached_property
    def _linear(self) -> Linear:
        return Linear(self.space, self.skull_model, self.mean)

    @cached_property
    def _root(self) -> np.ndarray:
        """Of the covariance of the head's pose, the skull's coefficients and the face's."""
        variances, axes = np.linalg.eigh(self.within + self.between)
        skull = np.eye(self.skull_model.n_components)
        root = block_diag(np.diag(_LOOSE_POSE), skull, axes * np.sqrt(variances.clip(0)))
        root[-len(self.mean) :, POSE : POSE + len(skull)] = self.slopes
        return root

    @property
    def _about(self) -> dict[str, Any]:
        return self.facts | {"skulls": len(self.training) - len(self.left_out)}


def _as_scan(face: FaceScan | trimesh.Trimesh | dict[str, Any]) -> FaceScan:
    if isinstance(face, trimesh.Trimesh):
        return FaceScan.from_points(face.vertices, face.faces)
    if isinstance(face, dict):
        return FaceScan.from_points(points={skin_point_named(k) or k: at for k, at in face.items()})
    if not isinstance(face, FaceScan):
        raise TypeError("face must come from fs.load_face_scan, or be a mesh or a dict of points")
    return face
