"""Candidates laid over the skull."""

from typing import TYPE_CHECKING

import numpy as np

from faceskull.diagnostics.pictures import Picture, at_once, panels, seen_through
from faceskull.formats.results import recorded_mesh
from faceskull.geometry.meshes import submesh
from faceskull.geometry.portraits import BONE, CLAY, portrait, right_half
from faceskull.geometry.pose import fit_pose
from faceskull.geometry.shape_model import ShapeModel

if TYPE_CHECKING:
    from faceskull.analysis.ranking.ranking import Ranking

_PIXELS = 300
_LONGEST_NAME = 44


def best_and_worst(ranking: "Ranking", count: int) -> Picture:
    if count < 1:
        raise ValueError("a picture needs at least one candidate")
    ranked = ranking.table.dropna(subset="rank")
    shown = ranked if len(ranked) <= 2 * count else ranked.iloc[np.r_[:count, -count:0]]
    titles = [f"{row.rank}. {_short(row.candidate)}" for row in shown.itertuples()]
    return panels(overlays(ranking, list(shown["candidate"])), titles, columns=count)


def overlays(ranking: "Ranking", names: list[str]) -> list[np.ndarray]:
    """Each face from the front and the side, posed as near as it can lie to the skull's mean face.

    Only the face is drawn, since nothing else of a candidate is fitted or compared.
    """
    forms, upright = ranking.candidates.forms, ranking.faces.frame.inverse
    target = upright.apply(ranking.faces.mean_mesh().vertices[forms.points])
    vertices, triangles = recorded_mesh(ranking.result["constant_data"].to_dataset())
    bone = upright.apply(vertices), triangles, BONE
    side = portrait([bone], None, -90, _PIXELS) if len(triangles) else None
    mask, trimmed = _mask(forms.shapes)

    def drawn(row: int) -> np.ndarray:
        face = forms.shapes.vertices(forms.axes @ ranking.candidates.means[row], single=True)
        part = *submesh(fit_pose(face[forms.points], target).apply(face + trimmed), mask), CLAY
        over = portrait([part], None, -90, _PIXELS)
        if side is None:
            return np.hstack([portrait([part], None, 0, _PIXELS), over])
        front = portrait([bone, right_half(part)], None, 0, _PIXELS)
        return np.hstack([front, seen_through(side, over)])

    return at_once(drawn, ranking.candidates.table.index.get_indexer(names))


def _mask(shapes: ShapeModel) -> tuple[np.ndarray, np.ndarray]:
    """The triangles of the face, and the moves that give them a straight edge."""
    x, y, z = shapes.mean.T
    z = z.clip(22)
    within = np.column_stack([x, y.clip(-104 + 0.9 * (62 - z).clip(0), 86), z])
    is_face = (within == shapes.mean).all(axis=1)
    return shapes.triangles[is_face[shapes.triangles].any(axis=1)], within - shapes.mean


def _short(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else f"\N{HORIZONTAL ELLIPSIS}{name[-_LONGEST_NAME:]}"
