"""One picture of a reconstruction: the skull and its markers, the mean face, and how faces vary."""

import numpy as np
import trimesh
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from scipy.spatial.transform import Rotation

from faceskull.diagnostics.rendering import Part, render
from faceskull.geometry.faces import Faces
from faceskull.geometry.pose import Pose
from faceskull.geometry.shape_model import spread_out, vertex_normals
from faceskull.geometry.skull import Skull

_BACKGROUND, _TEXT = "#14181f", "#d5dae3"
_BONE, _MARKER, _CLAY = (0.96, 0.93, 0.86), (1.0, 0.32, 0.2), (0.91, 0.76, 0.65)
_FIELD_MM = 270.0
_DRAWS = 6


def overview(skull: Skull, faces: Faces, tint: np.ndarray, caption: str) -> Figure:
    """`tint` has factors on the red, green and blue of each vertex of the face."""
    figure = Figure(figsize=(15, 8), dpi=100, facecolor=_BACKGROUND)

    def panel(box: tuple[float, float, float, float], parts: list[Part], degrees: float) -> Axes:
        turn = Rotation.from_euler("yx", [degrees, 3], degrees=True).as_matrix()
        view = Pose(turn, -turn @ (0, 0, 18)) @ skull.frame.inverse
        pixels = round(box[3] * figure.bbox.height)
        image = render([(view.apply(v), t, colour) for v, t, colour in parts], _FIELD_MM, pixels)
        image[..., 3] *= np.linspace(10, -0.2, pixels).clip(0, 1)[:, None]  # the neck fades out
        axes = figure.add_axes(box, frameon=False, xticks=[], yticks=[])
        axes.imshow(image[:, pixels // 14 : -pixels // 14])
        return axes

    bone = skull.vertices, skull.triangles, _BONE
    mean, triangles, clay = faces.mean_mesh().vertices, faces.shapes.triangles, _CLAY * tint
    some = faces.thinned(300)
    heights = np.vecdot(some.vertices() - mean, vertex_normals(mean, triangles))
    spread = ScalarMappable(Normalize(0, 5), "GnBu")
    top: dict[str, tuple[list[Part], float]] = {
        f"A skull and {len(skull.markers)} markers": ([bone, *_pegs(skull)], 26),
        "Skin over bone": ([bone, _right_half(skull, (mean, triangles, clay))], -14),
        "The mean face": ([(mean, triangles, clay)], -26),
        "How far the skin varies": (
            [(mean, triangles, spread.to_rgba(heights.std(axis=0))[:, :3])],
            -26,
        ),
    }
    for column, (title, (parts, degrees)) in enumerate(top.items()):
        axes = panel((0.24 * column, 0.44, 0.24, 0.5), parts, degrees)
        axes.set_title(title, color=_TEXT, fontsize=16)
    bar = figure.colorbar(
        spread, figure.add_axes((0.952, 0.55, 0.008, 0.3)), ticks=range(6), extend="max"
    )
    bar.ax.tick_params(colors=_TEXT, labelsize=11)
    bar.set_label("standard deviation, mm", color=_TEXT, fontsize=11)

    in_front = skull.frame.inverse.apply(mean)[:, 2] > 50
    for column, draw in enumerate(spread_out(heights[:, in_front], _DRAWS)):
        panel(
            (column / _DRAWS, 0.04, 1 / _DRAWS, 0.35), [(some[draw].vertices, triangles, clay)], -26
        )
    heading = "Faces it could have carried: posterior draws, chosen to differ"
    figure.text(0.5, 0.4, heading, color=_TEXT, fontsize=16, ha="center")
    figure.text(0.5, 0.015, caption, color=_TEXT, alpha=0.7, fontsize=12, ha="center")
    return figure


def _pegs(skull: Skull) -> list[Part]:
    ball = trimesh.creation.icosphere(2, radius=2.3)
    centres = skull.markers.positions + skull.markers.directions
    return [(ball.vertices + centre, ball.faces, _MARKER) for centre in centres]


def _right_half(skull: Skull, face: Part) -> Part:
    vertices, triangles, colours = face
    left = skull.frame.inverse.apply(vertices)[:, 0].clip(0)
    flattened = vertices - np.outer(left, skull.frame.turn((1, 0, 0)))  # for a straight edge
    return flattened, triangles[(left[triangles] == 0).any(axis=1)], colours
