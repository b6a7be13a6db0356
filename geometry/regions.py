"""The regions of the head, for summaries. The division is our own, and rough."""

import numpy as np
from scipy.spatial.distance import cdist

from faceskull.geometry.meshes import cell_numbers

# Points of the skin's left half, in the anatomical frame. A region is the skin nearest to its own.
_SEEDS = {
    "forehead": [(0, 45, 98), (0, 75, 88), (35, 60, 82)],
    "eyes": [(25, 16, 86), (42, 18, 80)],
    "nose": [(0, 12, 103), (0, -12, 121), (11, -20, 106)],
    "cheeks": [(45, -15, 80), (55, -42, 58), (68, -12, 40)],
    "mouth": [(0, -48, 110), (0, -62, 107), (21, -53, 98)],
    "chin": [(0, -86, 101), (17, -86, 90)],
    "jaw": [(58, -58, 22), (40, -80, 58)],
    "temples": [(68, 38, 38)],
    "ears": [(84, 10, -8), (78, -15, -2)],
    "vault": [(0, 108, 58), (0, 122, -20), (0, 40, -92), (55, 85, -5), (62, 40, -45), (35, 0, -75)],
    "neck": [(0, -112, 48), (48, -85, -5), (0, -60, -72), (50, -45, -42)],
}
REGIONS = tuple(_SEEDS)[:-1]  # the skull says nothing of the neck
FACE = REGIONS[:7]
_EVEN_MM = 6.0  # a mesh is finest at the eyes and lips, which must not count more


def over_the_face(upright: np.ndarray, outer: np.ndarray) -> np.ndarray:
    """Those of the vertices `outer` that cover the face evenly."""
    face = outer[np.isin(region_of(upright[outer]), FACE)]
    return face[np.unique(cell_numbers(upright[face], _EVEN_MM), return_index=True)[1]]


def region_of(points: np.ndarray) -> np.ndarray:
    """The name of the region of each point of skin, given in the anatomical frame."""
    names = np.repeat(list(_SEEDS), [len(seeds) for seeds in _SEEDS.values()])
    left = np.column_stack([np.abs(points[:, 0]), points[:, 1:]])
    return names[cdist(left, np.vstack(list(_SEEDS.values()))).argmin(axis=1)]
