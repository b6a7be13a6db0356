"""The 68 landmarks of an image, from MediaPipe's Face Mesh (Kartynnik et al. 2019; Apache 2.0)."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from faceskull.geometry.errors import InputError

IMAGE_TYPES = (".jpg", ".jpeg", ".png")
_LONGEST_PIXELS = 2000
_MIN_EYES_PIXELS = 30  # between their outer corners
_MARGIN = 1.2  # from the middle of a face to the edge of its crop, in widths of the face
# Each landmark is the mean of these points of the mesh, which lay nearest to it on rendered faces.
_MESH_POINTS = """
    127,162 234 93,132 132,58 172 136,150 149 176,148 152
    400,377 378 365,379 397 361,288 323,361 454 356,389
    70 63,105 105,66 66,107 107,55 336,285 296,336 334,296 293,334 300
    6,168 197 5,195 4 99,98 97 2,164 326 327,328
    7,33 160 158 155,133 153 144 382,362 385 387 249,263 373 380
    61 39,40 37 0 267 270,269 291 321,405 314,405 17 84,181 91,181
    78,62 81 13 311 308,292 402 14 178
"""


def detect_landmarks(path: Path) -> np.ndarray:
    """Of the one face in a JPEG or PNG, in pixels of the image when that is upright."""
    image = _opened(path)
    with _quiet():
        *finders, mesher = _models()
        # One is made for faces that are far off, and the other for those that fill the picture.
        found = [
            (turned, [finder.process(np.asarray(turned)).detections or [] for finder in finders])
            for turned in (image.rotate(angle, expand=True) for angle in (0, 90, 180, 270))
        ]
        # A face on its head is found too, with less confidence and with landmarks that are wrong.
        image, each = max(found, key=lambda one: sum(b[0].score[0] for b in one[1] if b))
        boxes = max(each, key=len)
        if len(boxes) > 1:
            raise InputError(f"{len(boxes)} faces were found in it; crop it to one")
        if boxes:
            box = boxes[0].location_data.relative_bounding_box
            middle = np.multiply((box.xmin + box.width / 2, box.ymin + box.height / 2), image.size)
            half = round(_MARGIN * box.width * image.width)
            corner = np.round(middle) - half
            crop = image.crop((*corner, *(corner + 2 * half)))
            meshes = mesher.process(np.asarray(crop)).multi_face_landmarks
    if not (boxes and meshes):
        raise InputError("no face was found in it. It must be seen from near the front")
    mesh = corner + 2 * half * np.array([(point.x, point.y) for point in meshes[0].landmark])
    points = np.array(
        [mesh[[*map(int, at.split(","))]].mean(axis=0) for at in _MESH_POINTS.split()]
    )
    if (eyes := np.linalg.norm(points[45] - points[36])) < _MIN_EYES_PIXELS:
        raise InputError(f"its eyes span {eyes:.0f} pixels; {_MIN_EYES_PIXELS} are needed")
    points[((points < 0) | (points > image.size)).any(axis=1)] = np.nan  # guessed, and not seen
    return points


def _opened(path: Path) -> Image.Image:
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            is_deep = image.mode.startswith("I")  # Pillow would clip 16 bits of grey to white
            shown = image.point(lambda grey: grey / 256).convert("L") if is_deep else image
            shown.thumbnail((_LONGEST_PIXELS, _LONGEST_PIXELS))
            return ImageOps.exif_transpose(shown).convert("RGB")
    except (Image.DecompressionBombError, Image.UnidentifiedImageError, SyntaxError) as error:
        raise InputError("damaged, too large, or not a JPEG or PNG") from error


@cache
def _models() -> tuple[Any, ...]:
    try:
        from mediapipe.python.solutions.face_detection import FaceDetection
        from mediapipe.python.solutions.face_mesh import FaceMesh
    except ImportError as error:
        raise InputError(
            f"an image needs the extra photos, as by pip install '.[photos]' ({error}). "
            "Or give its 68 landmarks, as .pts or CSV"
        ) from error
    models = FaceDetection(model_selection=1), FaceDetection(), FaceMesh(static_image_mode=True)
    for model in models:  # each loads, and logs, on its first image
        model.process(np.zeros((64, 64, 3), np.uint8))
    return models


@contextmanager
def _quiet() -> Iterator[None]:
    """MediaPipe logs from C++, which no setting stops."""
    sys.stderr.flush()
    kept = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere, warnings.catch_warnings(action="ignore"):
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
