"""BlazeFace (Bazarevsky et al. 2019) and Face Mesh (Kartynnik et al. 2019), run by LiteRT."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from scipy.special import expit

from faceskull.formats.candidates.weights import fetch_networks
from faceskull.geometry.errors import InputError

_SURE = 0.5
_ONE_FACE = 0.5  # boxes whose middles are nearer than this share of their width
_MARGIN = 1.5  # the mesh's crop, in widths of the face
_PASSES, _RIGHT_EYE, _LEFT_EYE = 3, 33, 263
# Each finder's grids of anchors: the cells along a side, and the anchors in each.
_GRIDS = {192: [(48, 1)], 128: [(16, 2), (8, 6)]}


class Found(NamedTuple):
    """A face. Places are complex numbers, in pixels."""

    confidence: float
    middle: complex
    across: complex  # as long as the face is wide, and along the line of the eyes


@dataclass(frozen=True, eq=False)
class _Network:
    interpreter: Any

    @property
    def side(self) -> int:
        return int(self.interpreter.get_input_details()[0]["shape"][1])

    def __call__(self, pixels: np.ndarray) -> list[np.ndarray]:
        given = self.interpreter.get_input_details()[0]["index"]
        self.interpreter.set_tensor(given, pixels[None].astype(np.float32))
        self.interpreter.invoke()
        outputs = self.interpreter.get_output_details()
        return [self.interpreter.get_tensor(output["index"])[0] for output in outputs]

    def cropped(self, image: Image.Image, middle: complex, across: complex) -> np.ndarray:
        """The square about `middle` whose upper side runs along `across`, from 0 to 1."""
        size = max(round(abs(across)), 1)
        step, corner = across / size, middle - across * (1 + 1j) / 2
        to_image = step.real, -step.imag, corner.real, step.imag, step.real, corner.imag
        square = image.transform(
            (size, size), Image.Transform.AFFINE, to_image, Image.Resampling.BILINEAR
        )
        return np.asarray(square.resize((self.side, self.side), Image.Resampling.BILINEAR)) / 255


def meshes_in(image: Image.Image) -> list[np.ndarray]:
    """The 468 points of each face, in pixels, whichever way up the image is."""
    middle, side, found = complex(*image.size) / 2, max(image.size), []
    for finder in _networks()[:2]:
        square = 2 * finder.cropped(image, middle, side) - 1
        for quarters in range(4):
            found += _decoded(finder, np.rot90(square, quarters), middle, side * 1j**quarters)
    faces: dict[Found, np.ndarray] = {}
    # A face on its head is found too, with less confidence and with landmarks that are wrong.
    for face in sorted(found, key=lambda face: -face.confidence):
        is_new = all(abs(face.middle - own.middle) > _ONE_FACE * abs(own.across) for own in faces)
        if is_new and (mesh := _mesh_of(image, face)) is not None:
            faces[face] = mesh
    return list(faces.values())


def _mesh_of(image: Image.Image, face: Found) -> np.ndarray | None:
    """None, if it is no face after all."""
    network, (_, middle, across) = _networks()[2], face
    for _ in range(_PASSES):  # each takes its crop from the last, so the finder matters little
        points, presence = network(network.cropped(image, middle, _MARGIN * across))
        inside = points.reshape(-1, 3) @ (1, 1j, 0) / network.side - 0.5 - 0.5j
        places = middle + _MARGIN * across * inside
        level = np.exp(1j * np.angle(places[_LEFT_EYE] - places[_RIGHT_EYE]))
        upright = (places / level).view(float).reshape(-1, 2)
        middle = level * complex(*(upright.min(axis=0) + upright.max(axis=0))) / 2
        across = level * np.ptp(upright, axis=0).max()
    return np.c_[places.real, places.imag] if expit(presence.item()) > _SURE else None


def _decoded(finder: _Network, pixels: np.ndarray, middle: complex, across: complex) -> list[Found]:
    """Each face is the mean of the anchors that see it, by their confidence."""
    offsets, logits = finder(pixels)
    anchors = np.concatenate(
        [
            ((np.indices((cells, cells)).reshape(2, -1).T + 0.5) @ (1j, 1) / cells).repeat(count)
            for cells, count in _GRIDS[finder.side]
        ]
    )
    centre, size, right_eye, left_eye = (offsets[:, :8].reshape(-1, 4, 2) @ (1, 1j)).T / finder.side
    confidence, places, found = expit(logits[:, 0]), anchors + centre - 0.5 - 0.5j, []
    while confidence.max() > _SURE:
        best = confidence.argmax()
        is_same = np.abs(places - places[best]) <= _ONE_FACE * abs(size[best].real)
        weights = confidence * is_same * (confidence > _SURE)
        place, width, eyes = np.average([places, size.real, left_eye - right_eye], 1, weights)
        level = np.exp(1j * np.angle(eyes))
        found.append(Found(confidence[best], middle + across * place, across * width * level))
        confidence[is_same] = 0
    return found


@cache
def _networks() -> list[_Network]:
    try:
        from ai_edge_litert.interpreter import Interpreter
    except ImportError as error:
        raise InputError(
            f"an image needs the extra photos, as by pip install '.[photos]' ({error}). "
            "Or give its 68 landmarks, as .pts or CSV"
        ) from error
    interpreters = [Interpreter(str(path)) for path in fetch_networks()]
    with _quiet():
        for interpreter in interpreters:
            interpreter.allocate_tensors()
    return [*map(_Network, interpreters)]


@contextmanager
def _quiet() -> Iterator[None]:
    """LiteRT logs from C++, which no setting stops."""
    sys.stderr.flush()
    kept = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
