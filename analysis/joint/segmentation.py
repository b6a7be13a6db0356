"""The skulls that a face could cover, on its image (section 5.4, Figure 13)."""

from typing import TYPE_CHECKING

import nibabel
import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from faceskull.diagnostics.pictures import Picture, section
from faceskull.formats.spaces import turning
from faceskull.geometry.errors import InputError, blaming
from faceskull.geometry.face_scan import FaceScan
from faceskull.geometry.occupancy import occupancy
from faceskull.geometry.volume import Volume

if TYPE_CHECKING:
    from faceskull.analysis.joint.heads import Heads

_MAP_DRAWS = 200
# In the anatomical frame: the axis across a slice and its place, and the axes shown.
_PLANES = {
    "Midline": (0, 0.0, (2, 1)),
    "Across the brow": (1, 45.0, (2, 0)),
    "Coronal": (2, 30.0, (0, 1)),
}
_SPANS_MM = ((-100, 100), (-115, 145), (-120, 140))
_MEAN, _SKIN, _ENDS = "#ffd23f", "#4ce07a", ("#4db8ff", "#ff5c5c")


def bone_probability(heads: "Heads", random_seed: int | None = None) -> nibabel.Nifti1Image:
    scan, volume = _image(heads)
    skulls = heads.skulls
    batches = np.array_split(heads.draws(_MAP_DRAWS, random_seed), 10)
    drawn = (one for some in batches for one in skulls.vertices(some, single=True))
    with blaming(heads.linear.skull_model.name):
        counts = occupancy(drawn, skulls.triangles, volume.grid)
    affine = np.vstack([turning(scan.space, "RAS").after(volume.grid.affine[:3]), (0, 0, 0, 1)])
    image = nibabel.Nifti1Image(np.divide(counts, _MAP_DRAWS, dtype=np.float32), affine)
    image.set_qform(affine, "aligned")
    image.header.set_xyzt_units("mm")
    return image


def slices(heads: "Heads") -> Picture:
    volume, pose, skulls = _image(heads)[1], heads.evidence.pose, heads.skulls
    rows = {"Mean": [("skull", skulls.mesh(), _MEAN), ("fitted skin", heads.mean_face(), _SKIN)]}
    for number, along in enumerate(np.eye(2, skulls.n_components), start=1):
        ends = zip((-3, 3), _ENDS, strict=True)
        rows[f"Component {number}"] = [(f"{sd:+} SD", skulls.mesh(sd * along), c) for sd, c in ends]

    figure = Picture((11.5, 11.5), 100, layout="constrained")
    widths = [
        np.ptp(_SPANS_MM[shown[0]]) / np.ptp(_SPANS_MM[shown[1]]) for *_, shown in _PLANES.values()
    ]
    panels = figure.subplots(len(rows), len(_PLANES), width_ratios=widths)
    figure.set_size_inches(13, 12.6 * len(rows) / sum(widths) + 0.4)
    for column, (title, (across, place, shown)) in zip(panels.T, _PLANES.items(), strict=True):
        spans = [_SPANS_MM[axis] for axis in shown]
        points = np.full((*(2 * np.ptp(spans, axis=1))[::-1], 3), place)
        points[..., shown] = np.dstack(
            np.meshgrid(*(np.arange(*span, 0.5) + 0.25 for span in spans))
        )
        image = volume.values(pose.apply(points.reshape(-1, 3))).reshape(points.shape[:2])
        column[0].set_title(title)
        for axes, contours in zip(column, rows.values(), strict=True):
            axes.set(xticks=[], yticks=[], facecolor="#2b2b3a")  # beyond the image
            limits = dict(
                zip(("vmin", "vmax"), np.quantile(volume.sample, [0.02, 0.998]), strict=True)
            )
            axes.imshow(image, "gray", origin="lower", extent=np.ravel(spans), **limits)
            for _, mesh, colour in contours:
                lines, _ = section(pose.inverse.apply(mesh.vertices), mesh.faces, across, place)
                axes.add_collection(
                    LineCollection(list(lines[..., shown]), color=colour, lw=0.9), False
                )
    for axes, (name, contours) in zip(panels[:, 0], rows.items(), strict=True):
        axes.set_ylabel(name, size=12)
        keys = [Line2D([], [], color=colour, label=label) for label, _, colour in contours]
        axes.legend(handles=keys, loc="lower left", facecolor="black", labelcolor="white")
    return figure


def _image(heads: "Heads") -> tuple[FaceScan, Volume]:
    if not ((scan := heads.evidence.scan) and scan.volume):
        raise InputError("this needs heads that are conditioned on an MRI or a CT")
    return scan, scan.volume
