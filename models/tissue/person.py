"""What is known of the person whose skull it is."""

import math
from dataclasses import dataclass
from typing import Literal

from faceskull.formats.depth_tables import ADULT_YEARS, too_young
from faceskull.geometry.errors import InputError

type Span = float | tuple[float, float]

_LIMITS = {"age": (ADULT_YEARS, 110), "bmi": (12, 60)}
_MALE = {"male": 1.0, "m": 1.0, "female": 0.0, "f": 0.0}
_SUPINE = {"upright": 0.0, "supine": 1.0}


@dataclass(frozen=True)
class Person:
    """`age`, in years, and `bmi` are each a value or a range (low, high). None is unknown."""

    sex: Literal["female", "male"] | str | None = None
    age: Span | None = None
    bmi: Span | None = None
    posture: Literal["upright", "supine"] | str = "upright"

    def __post_init__(self) -> None:
        self.covariates()

    def covariates(self) -> dict[str, tuple[float, float]]:
        """The mean and SD of each covariate that is known. A range is taken as uniform."""
        if self.sex is not None and str(self.sex).lower() not in _MALE:
            raise InputError(f"the sex must be female or male, not {self.sex!r}")
        if self.posture not in _SUPINE:
            raise InputError(f"the posture must be upright or supine, not {self.posture!r}")
        known = {"supine": (_SUPINE[self.posture], 0.0)}
        if self.sex is not None:
            known["male"] = (_MALE[self.sex.lower()], 0.0)
        if self.age is not None:
            known["age"] = _uniform(*_ends("age", self.age))
        if self.bmi is not None:
            known["log_bmi"] = _uniform(*map(math.log, _ends("bmi", self.bmi)))
        return known


def _ends(name: str, span: Span) -> tuple[float, float]:
    low, high = span if isinstance(span, tuple | list) else (span, span)
    least, most = _LIMITS[name]
    if name == "age" and low < least:
        raise InputError(too_young(low))
    if not least <= low <= high <= most:
        given = f"{low:g}" if low == high else f"{low:g}-{high:g}"
        raise InputError(f"the {name} must lie between {least} and {most}, low end first: {given}")
    return low, high


def _uniform(low: float, high: float) -> tuple[float, float]:
    return (low + high) / 2, (high - low) / math.sqrt(12)
