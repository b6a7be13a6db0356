"""Pictures of the faces of a result. They need no display and no GPU."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO

import numpy as np
import trimesh
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke

from faceskull.diagnostics.skin import Skin
from faceskull.geometry.portraits import (
    AUTOMATIC,
    BONE,
    CLAY,
    MISSING,
    PEG,
    in_portrait,
    pegs,
    portrait,
    right_half,
)
from faceskull.geometry.rendering import Part
from faceskull.geometry.sites import unsided

INK, BAND = "#1c3f66", "#a9c8e8"
_PIXELS, _LARGE_PIXELS = 380, 540
_ON_THE_SIDE = ("op", "v", "go", "zy", "sM2", "iM2", "mr", "mmb")
_SKIN_OPACITY = 0.55


class Picture(Figure):
    """A Matplotlib figure that shows itself in a notebook without pyplot."""

    def png(self) -> bytes:
        file = BytesIO()
        self.savefig(file, format="png", pil_kwargs={"compress_level": 3})
        return file.getvalue()

    _repr_png_ = png


def spread_scale() -> ScalarMappable:
    """The colours of an SD in millimetres, which are the same for every case."""
    return ScalarMappable(Normalize(0, 5), "GnBu")


def overlay(skin: Skin) -> Picture:
    bone, face = (*skin.bone, BONE), (skin.mean, skin.triangles, CLAY)
    skull = [bone, *_pegs(skin.markers, skin.automatic)]
    under, over = (portrait(parts, None, -90, _PIXELS) for parts in (skull, [face]))
    half = portrait([*skull, right_half(face)], None, 0, _PIXELS)
    images = [half, portrait([face], pixels=_PIXELS), seen_through(under, over)]
    return panels(images, ["Skin over bone", "The mean face", "Seen through the skin"])


def seen_through(bone: np.ndarray, skin: np.ndarray) -> np.ndarray:
    """One image of the two."""
    share = (1 - (1 - _SKIN_OPACITY) * bone[..., 3:]) * skin[..., 3:]
    through = share * skin + (1 - share) * bone
    through[..., 3] = np.maximum(skin, bone)[..., 3]
    return through.clip(0, 1)


def marked_skull(
    bone: tuple[np.ndarray, np.ndarray],
    missing: tuple[np.ndarray, np.ndarray],
    markers: Mapping[str, np.ndarray],
    automatic: Container[str],
) -> Picture:
    """Each marker with its name, and the bone that is missing. All are in the anatomical frame."""
    parts = [(*bone, BONE), (*missing, MISSING), *_pegs(markers, automatic)]
    views = {"Right": 80, "Front": 0, "Left": -80}
    images = at_once(lambda degrees: portrait(parts, None, degrees, _LARGE_PIXELS), views.values())
    figure = panels(images, list(views))
    halo = [withStroke(linewidth=2.2, foreground="white")]
    for axes, image, degrees in zip(figure.axes, images, views.values(), strict=True):
        for name, position in markers.items():
            if _is_named_in(name, degrees):
                x, y = in_portrait(position, degrees, image.shape)
                step, align = (-8, "right") if name.endswith("_R") else (8, "left")
                axes.text(
                    x + step, y, unsided(name), size=8.5, ha=align, va="center", path_effects=halo
                )
    keys = {
        "given": (PEG, any(name not in automatic for name in markers)),
        "automatic": (AUTOMATIC, any(name in automatic for name in markers)),
        "missing bone, as guessed": (MISSING, len(missing[1])),
    }
    shown = [Patch(color=colour, label=label) for label, (colour, is_in) in keys.items() if is_in]
    figure.legend(handles=shown, loc="lower center", ncols=3, frameon=False)
    return figure


def _is_named_in(name: str, degrees: float) -> bool:
    if unsided(name) in _ON_THE_SIDE:
        return bool(degrees) and not name.endswith("_L" if degrees > 0 else "_R")
    return not degrees


def _pegs(markers: Mapping[str, np.ndarray], automatic: Container[str]) -> list[Part]:
    return [
        peg
        for name, position in markers.items()
        for peg in pegs([position], AUTOMATIC if name in automatic else PEG)
    ]


def line_up(skin: Skin, count: int = 6) -> Picture:
    if count < 1:
        raise ValueError("a line-up needs at least one face")
    faces = skin.line_up(count).vertices()
    images = at_once(lambda face: portrait([(face, skin.triangles, CLAY)], pixels=340), faces)
    return panels(images, [str(number + 1) for number in range(len(images))], columns=3)


def uncertainty(skin: Skin) -> Picture:
    return _map(skin, skin.sd, spread_scale(), "standard deviation, mm")


def contact(skin: Skin) -> Picture:
    if skin.touches is None:
        raise ValueError("this result records no penetration term")
    scale = ScalarMappable(Normalize(0, 25), "OrRd")
    return _map(skin, 100 * skin.touches.mean(axis=0), scale, "faces that touch the bone, %")


def side_by_side(first: Skin, second: Skin, outward: np.ndarray, names: Sequence[str]) -> Picture:
    limit = max(np.ceil(np.nanmax(np.abs(outward[first.probes]))), 1)
    scale = ScalarMappable(Normalize(-limit, limit), "RdBu_r")
    images = [
        portrait([(skin.mean, skin.triangles, CLAY)], pixels=_PIXELS) for skin in (first, second)
    ]
    figure = panels([*images, *_coloured(first, outward, scale)], [*names, "", ""], margin=100)
    _key(figure, scale, "second outside first, mm", "both")
    return figure


def profile(skin: Skin) -> Picture:
    """The midline of the mean face, with the band that holds 90% of the faces at each point."""
    outer = skin.triangles[skin.is_outer[skin.triangles].all(axis=1)]
    ends, crossed = section(skin.mean, outer)
    corners = outer[crossed].repeat(2, axis=0)
    weights = trimesh.triangles.points_to_barycentric(skin.mean[corners], ends.reshape(-1, 3))
    heights = np.vecdot(skin.heights[:, corners], weights)
    normals = np.einsum("pc,pci->pi", weights, skin.normals[corners]).reshape(ends.shape)
    low, high = (
        ends + height.reshape(-1, 2, 1) * normals
        for height in np.quantile(heights, [0.05, 0.95], axis=0)
    )
    figure = Picture((5.4, 5.6), 110)
    axes = figure.add_axes((0.13, 0.09, 0.85, 0.89), aspect=1, xlim=(-115, 145), ylim=(-125, 145))
    band = np.hstack([low, high[:, ::-1]])[..., :0:-1]
    axes.add_collection(PolyCollection(list(band), color=BAND, lw=0.4, label="90% of the faces"))
    bone = [(section(*skin.bone)[0], "#a08a5c", "bone")] if len(skin.bone[1]) else []
    for lines, colour, label in [(ends, INK, "mean"), *bone]:
        axes.add_collection(
            LineCollection(list(lines[..., :0:-1]), color=colour, lw=1, label=label)
        )
    axes.set(xlabel="mm ahead of the ear canals", ylabel="mm above the ear canals")
    axes.legend(loc=(0.2, 0.62), frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def section(
    vertices: np.ndarray, triangles: np.ndarray, axis: int = 0, place: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Where a mesh crosses a plane, (segment, end, 3), and the triangle of each segment."""
    near = np.flatnonzero(np.ptp(np.sign(vertices[triangles, axis] - place), axis=1))
    mesh, normal = trimesh.Trimesh(vertices, triangles[near], process=False), np.eye(3)[axis]
    ends, crossed = trimesh.intersections.mesh_plane(mesh, normal, place * normal, True)
    return ends, near[crossed]


def _coloured(skin: Skin, values: np.ndarray, scale: ScalarMappable) -> list[np.ndarray]:
    colours = np.where(np.isnan(values)[:, None], 0.5, scale.to_rgba(values)[:, :3])
    part = skin.mean, skin.triangles, colours
    return at_once(lambda degrees: portrait([part], None, degrees, _PIXELS), (0, -75))


def at_once[Item](draw: Callable[[Item], np.ndarray], items: Iterable[Item]) -> list[np.ndarray]:
    with ThreadPoolExecutor(3) as threads:
        return list(threads.map(draw, items))


def _map(skin: Skin, values: np.ndarray, scale: ScalarMappable, label: str) -> Picture:
    figure = panels(_coloured(skin, values, scale), ["", ""], margin=90)
    _key(figure, scale, label, "max")
    return figure


def _key(figure: Figure, scale: ScalarMappable, label: str, extend: str) -> None:
    width = figure.bbox.width
    axes = figure.add_axes((1 - 88 / width, 0.18, 14 / width, 0.64))
    figure.colorbar(scale, axes, label=label, extend=extend)


def panels(
    images: Sequence[np.ndarray], titles: Sequence[str], columns: int = 4, margin: int = 0
) -> Picture:
    """Images in rows, with `margin` pixels free on the right."""
    columns, height = min(columns, len(images)), len(images[0]) + 30
    lefts = np.cumsum([0, *(image.shape[1] for image in images[:columns])])
    size = np.array([lefts[-1] + margin, height * -(-len(images) // columns)])
    figure = Picture(tuple(size / 100), 100)
    for number, (image, title) in enumerate(zip(images, titles, strict=True)):
        row, column = divmod(number, columns)
        corner = lefts[column], size[1] - height * (row + 1)
        box = np.array([corner, image.shape[1::-1]]) / size
        axes = figure.add_axes(tuple(box.ravel()))
        axes.imshow(image, interpolation="none")
        axes.set_axis_off()
        axes.set_title(title, size=13, y=1, pad=4, parse_math=False)
    return figure
