"""Published facial soft-tissue depths of adults, in millimetres."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from faceskull.geometry.sites import unsided

# Mean and SD. Hona TWPT & Stephan CN (2024), Global facial soft tissue thicknesses for craniofacial
# identification (2023), Int J Legal Med 138:519-535, Table 3 (CC BY 4.0).
T_TABLE_2023 = {
    "op": (6.0, 2.0),
    "v": (5.0, 1.5),
    "g": (5.5, 1.0),
    "n": (6.0, 1.5),
    "mn": (4.5, 1.5),
    "rhi": (3.0, 1.0),
    "ss": (13.5, 3.5),
    "mp": (11.5, 2.5),
    "pr": (12.0, 3.0),
    "id": (13.5, 3.0),
    "sm": (11.0, 2.0),
    "pg": (11.0, 2.5),
    "gn": (7.5, 2.5),
    "me": (7.0, 2.5),
    "mso": (7.0, 2.0),
    "mio": (6.5, 3.0),
    "ac": (10.0, 3.0),
    "go": (12.5, 6.0),
    "zy": (7.5, 3.0),
    "sC": (10.5, 2.5),
    "iC": (11.0, 2.5),
    "sM2": (26.0, 7.0),
    "iM2": (22.0, 6.5),
    "mr": (19.5, 5.0),
    "mmb": (11.0, 4.0),
}

# The forehead's studies have SDs of 0.7 to 1.6; docs/model.md cites them. No depth has been
# found for the other vault sites, which borrow that of the nearer of vertex and opisthocranion.
VAULT_DEPTHS = (
    {"sg": (4.3, 1.0), "m": (4.4, 1.0), "fe": (4.15, 1.0)}
    | dict.fromkeys(("bregma", "obelion", "frontal", "parietal", "eminence"), T_TABLE_2023["v"])
    | dict.fromkeys(("lambda", "occipital"), T_TABLE_2023["op"])
)


@dataclass(frozen=True, eq=False)
class TissueTable:
    """The mean and SD of tissue depth at each of `sites`."""

    sites: tuple[str, ...]
    mean: np.ndarray
    sd: np.ndarray


def tissue_table(sites: Iterable[str]) -> TissueTable:
    """The published depths in the order of `sites`, which is usually `skull.markers.names`."""
    sites, depths = tuple(sites), T_TABLE_2023 | VAULT_DEPTHS
    mean, sd = np.reshape([depths[unsided(site)] for site in sites], (-1, 2)).T.copy()
    return TissueTable(sites, mean, sd)
