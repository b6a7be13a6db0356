"""Every check and picture of one result, each worked out when it is first asked for."""

from functools import cached_property
from os import PathLike

import numpy as np
import pandas as pd
import xarray as xr

from faceskull.diagnostics import charts, convergence, pictures, regions
from faceskull.diagnostics.pictures import Picture
from faceskull.diagnostics.sensitivity import sensitivity
from faceskull.diagnostics.skin import Skin
from faceskull.diagnostics.verdict import Verdict, verdict
from faceskull.formats.results import faces
from faceskull.geometry.errors import InputError
from faceskull.geometry.face_model import FaceModel


class Diagnosis:
    """The checks of a result, as pandas tables and Matplotlib figures. Lengths are millimetres.

    The face model is the one that the result records. Give `face_model` if that has moved.
    """

    def __init__(
        self, result: xr.DataTree, face_model: FaceModel | str | PathLike[str] | None = None
    ) -> None:
        self.result, self._face_model = result, face_model

    def __repr__(self) -> str:
        return repr(self.verdict)

    @cached_property
    def verdict(self) -> Verdict:
        return verdict(self.result)

    @cached_property
    def skin(self) -> Skin:
        drawn = faces(self.result, self._face_model)
        if not (np.isfinite(drawn.alpha).all() and np.isfinite(drawn.poses).all()):
            raise InputError("the result has no faces to show: some of its draws are not numbers")
        return Skin(self.result, drawn)

    @cached_property
    def parameters(self) -> pd.DataFrame:
        """R-hat, bulk and tail ESS, mean, SD and Monte Carlo error of every parameter."""
        return convergence.with_errors(self.verdict.mixing, convergence.elements(self.result))

    @property
    def variables(self) -> pd.DataFrame:
        """The worst of those figures for each variable."""
        names = self.parameters.index.str.partition("[").get_level_values(0)
        return convergence.worst_of(self.parameters.groupby(names, sort=False))

    @cached_property
    def face(self) -> pd.DataFrame:
        """The worst R-hat, ESS and Monte Carlo error of the skin itself, by region."""
        return regions.face_mixing(self.skin)

    @cached_property
    def acceptance(self) -> pd.DataFrame:
        """The share of each kind of proposal that was accepted."""
        return convergence.acceptance(self.result)

    @property
    def markers(self) -> pd.DataFrame:
        """Each marker's depth, its prior and its conflict with the rest, most doubtful first."""
        fits = self.verdict.markers
        rows = [vars(fit) | {"doubts": fit.doubts} for fit in fits]
        return pd.DataFrame(rows).set_index("site") if fits else pd.DataFrame()

    @cached_property
    def regions(self) -> pd.DataFrame:
        """How far the skull narrowed each region, and how often the skin touches its bone."""
        return regions.narrowing(self.skin)

    @cached_property
    def sensitivity(self) -> pd.DataFrame:
        """How much the face changes with the weight of each term, by `az.psense`."""
        return sensitivity(self.result, self.skin)

    def difference(self, other: Diagnosis) -> pd.DataFrame:
        """How far the other's mean face lies outside this one's, by region, and the SDs of both."""
        return regions.difference(self.skin, other.skin)[1]

    def plot_chains(self, *names: str) -> Picture:
        """Trace, rank and ESS plots of rows of `parameters`: by default, of the three worst."""
        every = convergence.elements(self.result)
        if unknown := [name for name in names if name not in every]:
            raise InputError(f"{', '.join(unknown)}: not a row of .parameters, such as 'alpha[0]'")
        chosen = names or charts.worst_mixed(self.verdict.mixing)
        return charts.chains({name: every[name] for name in chosen})

    def plot_markers(self) -> Picture:
        """Each marker's posterior depth against its prior."""
        return charts.markers(self.verdict.markers)

    def plot_skull(self) -> Picture:
        """The skull with its markers, and where its bone is missing."""
        skin = self.skin
        return pictures.marked_skull(skin.bone, skin.missing_bone, skin.markers, skin.automatic)

    def plot_overlay(self) -> Picture:
        """The mean face over the skull."""
        return pictures.overlay(self.skin)

    def plot_line_up(self, count: int = 6) -> Picture:
        """Posterior faces, chosen to differ, from the thinnest to the fullest."""
        return pictures.line_up(self.skin, count)

    def plot_uncertainty(self) -> Picture:
        """The SD of the skin, in and out, on the mean face."""
        return pictures.uncertainty(self.skin)

    def plot_profile(self) -> Picture:
        """The midline of the face, with its 90% credible band."""
        return pictures.profile(self.skin)

    def plot_contact(self) -> Picture:
        """Where the penetration term holds the skin off the bone."""
        return pictures.contact(self.skin)

    def plot_difference(
        self, other: Diagnosis, names: tuple[str, str] = ("First", "Second")
    ) -> Picture:
        """Both mean faces, and a map of how far the other's lies outside this one's."""
        outward, _ = regions.difference(self.skin, other.skin)
        return pictures.side_by_side(self.skin, other.skin, outward, names)
