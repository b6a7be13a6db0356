"""Projective shape: whether faces in uncalibrated photographs differ, or suit a skull."""

from faceskull.analysis.projective.answers import save
from faceskull.analysis.projective.comparison import Comparison, compare, cross_validate
from faceskull.analysis.projective.posterior import Band, credible_band, with_shapes
from faceskull.analysis.projective.predictive import Check, check
from faceskull.analysis.projective.shapes import Shapes, shapes_of
from faceskull.formats.observations import Observations, load_groups, load_observations
from faceskull.geometry.projective.means import change, chart, conjugate, product, vw_mean
from faceskull.geometry.projective.reconstruction import Reconstruction, reconstruct

__all__ = [
    "Band",
    "Check",
    "Comparison",
    "Observations",
    "Reconstruction",
    "Shapes",
    "change",
    "chart",
    "check",
    "compare",
    "conjugate",
    "credible_band",
    "cross_validate",
    "load_groups",
    "load_observations",
    "product",
    "reconstruct",
    "save",
    "shapes_of",
    "vw_mean",
    "with_shapes",
]
