"""Points on the bone, each with the direction along which tissue depth is measured."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True, eq=False)
class Markers:
    """Named positions (mm) and unit directions, one row a site, in the skull's frame."""

    names: tuple[str, ...]
    positions: np.ndarray
    directions: np.ndarray
    # Of each automatic marker, its SD on each axis along the bone, in millimetres.
    error_of: Mapping[str, float] = field(default_factory=dict)
    aimed: tuple[str, ...] = ()  # the sites whose direction the user gave

    def __len__(self) -> int:
        return len(self.names)

    def __add__(self, other: Markers) -> Markers:
        return Markers(
            self.names + other.names,
            np.concatenate([self.positions, other.positions]),
            np.concatenate([self.directions, other.directions]),
            {**self.error_of, **other.error_of},
            self.aimed + other.aimed,
        )

    def among(self, names: Container[str]) -> Markers:
        """The sites that are in `names`, in their present order."""
        rows = [row for row, name in enumerate(self.names) if name in names]
        kept = tuple(self.names[row] for row in rows)
        aimed = tuple(name for name in self.aimed if name in kept)
        return Markers(kept, self.positions[rows], self.directions[rows], self.error_of, aimed)

    @property
    def errors(self) -> np.ndarray:
        return np.array([self.error_of.get(name, 0.0) for name in self.names])

    @property
    def automatic(self) -> tuple[str, ...]:
        return tuple(name for name in self.names if name in self.error_of)

    @property
    def pairs(self) -> tuple[str, ...]:
        """The sites that are marked on both sides, such as `go` for `go_L` and `go_R`."""
        lefts = (name[:-2] for name in self.names if name.endswith("_L"))
        return tuple(site for site in lefts if f"{site}_R" in self.names)
