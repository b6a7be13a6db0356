"""The factors of the posterior. Each function adds its own to the current `pm.Model`."""

from faceskull.geometry.discrepancy import DISCREPANCY_MM
from faceskull.geometry.features import clear_of_the_nose
from faceskull.models.terms.build import fullness
from faceskull.models.terms.depths import related_depths, symmetry, tissue_depths
from faceskull.models.terms.factors import factor
from faceskull.models.terms.features import eyes, mouth_width, nose_profile, nose_width
from faceskull.models.terms.fit import (
    SOFTNESS_MM,
    correspondence,
    penetration,
    ray_depths,
    shape_and_pose,
)
from faceskull.models.terms.knowledge import known_depths, known_patch, known_points

__all__ = [
    "DISCREPANCY_MM",
    "SOFTNESS_MM",
    "clear_of_the_nose",
    "correspondence",
    "eyes",
    "factor",
    "fullness",
    "known_depths",
    "known_patch",
    "known_points",
    "mouth_width",
    "nose_profile",
    "nose_width",
    "penetration",
    "ray_depths",
    "related_depths",
    "shape_and_pose",
    "symmetry",
    "tissue_depths",
]
