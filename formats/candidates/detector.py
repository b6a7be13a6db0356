"""The 68 landmarks of an image, from MediaPipe's Face Mesh."""

import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from faceskull.formats.candidates.networks import meshes_in
from faceskull.geometry.errors import InputError

IMAGE_TYPES = (".jpg", ".jpeg", ".png")
_DECODERS = ("JPEG", "PNG")  # Pillow goes by content, and would have Ghostscript run PostScript
_LONGEST_PIXELS = 2000
_MIN_EYES_PIXELS = 30  # between their outer corners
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
    """In pixels, of the one face in a JPEG or PNG."""
    if len(meshes := meshes_in(image := opened(path))) > 1:
        raise InputError(f"{len(meshes)} faces were found in it; crop it to one")
    if not meshes:
        raise InputError("no face was found in it. It must be seen from near the front")
    points = np.array(
        [meshes[0][[*map(int, at.split(","))]].mean(axis=0) for at in _MESH_POINTS.split()]
    )
    if (eyes := np.linalg.norm(points[45] - points[36])) < _MIN_EYES_PIXELS:
        raise InputError(f"its eyes span {eyes:.0f} pixels; {_MIN_EYES_PIXELS} are needed")
    points[((points < 0) | (points > image.size)).any(axis=1)] = np.nan  # guessed, and not seen
    return points


def opened(path: Path) -> Image.Image:
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_DECODERS) as image:
            is_deep = image.mode.startswith("I")  # Pillow would clip 16 bits of grey to white
            shown = image.point(lambda grey: grey / 256).convert("L") if is_deep else image
            shown.thumbnail((_LONGEST_PIXELS, _LONGEST_PIXELS))
            return ImageOps.exif_transpose(shown).convert("RGB")
    except (Image.DecompressionBombError, Image.UnidentifiedImageError, SyntaxError) as error:
        raise InputError("damaged, too large, or not a JPEG or PNG") from error
