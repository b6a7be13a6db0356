"""Points on the bone, each with the direction along which tissue depth is measured."""

from collections.abc import Container
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Markers:
    """Named positions (mm) and unit directions, one row a site, in the skull's frame."""

    names: tuple[str, ...]
    positions: np.ndarray
    directions: np.ndarray

    def __len__(self) -> int:
        return len(self.names)

    def __add__(self, other: "Markers") -> "Markers":
        return Markers(
            self.names + other.names,
            np.concatenate([self.positions, other.positions]),
            np.concatenate([self.directions, other.directions]),
        )

    def among(self, names: Container[str]) -> "Markers":
        """The sites that are in `names`, in their present order."""
        rows = [row for row, name in enumerate(self.names) if name in names]
        kept = tuple(self.names[row] for row in rows)
        return Markers(kept, self.positions[rows], self.directions[rows])

    @property
    def pairs(self) -> tuple[str, ...]:
        """The sites that are marked on both sides, such as `go` for `go_L` and `go_R`."""
        lefts = (name[:-2] for name in self.names if name.endswith("_L"))
        return tuple(site for site in lefts if f"{site}_R" in self.names)
