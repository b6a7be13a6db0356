"""Named places on the head, and where they usually lie.

Positions are in the anatomical frame: x to the subject's left, y up, z forward, with the
Frankfurt plane at y = 0 and the origin between the ear canals. They are rounded measurements of
ICT-FaceKit's mean head (USC Institute for Creative Technologies), taken as level, less the tissue
depth for points on the bone. They orient a skull and catch misnamed markers.
"""

from dataclasses import dataclass, replace

Vector = tuple[float, float, float]

FORWARD: Vector = (0, 0, 1)
OUTWARD: Vector = (1, 0, 0)
HEAD_CENTRE: Vector = (0, 20, 25)


@dataclass(frozen=True)
class Site:
    """A place on the bone where tissue depth is measured."""

    position: Vector
    direction: Vector
    along_normal: bool = False  # if so, `direction` only says roughly which way the bone faces
    tolerance_mm: float = 30  # how far from `position` the site can lie on an adult skull

    def mirrored(self) -> Site:
        return replace(self, position=_mirror(self.position), direction=_mirror(self.direction))


def _mirror(vector: Vector) -> Vector:
    return (-vector[0], vector[1], vector[2])


def _both_sides(left: dict[str, Site]) -> dict[str, Site]:
    return {
        f"{name}_{side}": site if side == "L" else site.mirrored()
        for name, site in left.items()
        for side in "LR"
    }


def unsided(name: str) -> str:
    """`go` for `go_L` and `go_R`."""
    return name.removesuffix("_L").removesuffix("_R")


# The sites of the T-Table; docs/markers.md describes each.
SITES: dict[str, Site] = {
    "op": Site((0, 29, -89), (0, 0, -1), along_normal=True, tolerance_mm=70),
    "v": Site((0, 121, -11), (0, 1, 0), along_normal=True, tolerance_mm=70),
    "g": Site((0, 37, 94), FORWARD, along_normal=True),
    "n": Site((0, 25, 92), FORWARD),
    "mn": Site((0, 14, 97), (0, 1, 2), along_normal=True),
    "rhi": Site((0, 4, 106), (0, 2, 3), along_normal=True),
    "ss": Site((0, -33, 94), FORWARD),
    "mp": Site((0, -39, 96), FORWARD),
    "pr": Site((0, -45, 99), FORWARD),
    "id": Site((0, -64, 93), FORWARD),
    "sm": Site((0, -72, 90), FORWARD),
    "pg": Site((0, -85, 91), FORWARD, along_normal=True),
    "gn": Site((0, -90, 89), (0, -1, 1), along_normal=True),
    "me": Site((0, -93, 84), (0, -1, 0), along_normal=True),
} | _both_sides(
    {
        "mso": Site((32, 33, 86), FORWARD),
        "mio": Site((33, 0, 80), FORWARD),
        "ac": Site((19, -22, 85), FORWARD),
        "go": Site((49, -59, 17), OUTWARD, tolerance_mm=40),
        "zy": Site((65, -2, 34), OUTWARD, tolerance_mm=40),
        "sC": Site((18, -39, 90), (1, 0, 1), along_normal=True),
        "iC": Site((14, -66, 88), (1, 0, 1), along_normal=True),
        "sM2": Site((36, -39, 57), OUTWARD),
        "iM2": Site((37, -59, 54), OUTWARD),
        "mr": Site((49, -36, 28), OUTWARD),
        "mmb": Site((34, -80, 51), (3, -1, 1), along_normal=True, tolerance_mm=40),
    }
)

ON_MANDIBLE = ("id", "sm", "pg", "gn", "me", "go", "iC", "iM2", "mr", "mmb")

# Porion and orbitale define the Frankfurt plane. They have no tissue depth.
FRANKFURT_POINTS: dict[str, Site] = _both_sides(
    {"por": Site((60, 0, 0), OUTWARD), "or": Site((36, 0, 78), FORWARD)}
)

# Points that only the rules for eyes, nose and mouth use; docs/markers.md describes each.
FEATURE_POINTS: dict[str, Site] = _both_sides(
    {
        "sk": Site((31, 34, 83), FORWARD),
        "d": Site((10, 20, 84), FORWARD),
        "ec": Site((48, 15, 70), FORWARD),
        "dlom": Site((49, 15, 69), FORWARD),
        "al": Site((12, -16, 87), FORWARD),
        "canine": Site((19, -48, 90), OUTWARD),
    }
)

# A face model names these points of its skin, which tell how it sits in the anatomical frame.
SKIN_POINTS: dict[str, Vector] = {
    "sellion": (0, 23, 98),
    "subnasale": (0, -31, 108),
    "labrale_superius": (0, -44, 110),
    "labrale_inferius": (0, -63, 107),
    "sublabiale": (0, -72, 101),
    "gnathion": (0, -95, 96),
    "exocanthion_L": (45, 15, 78),
    "exocanthion_R": (-45, 15, 78),
}

# The points that the face models we load also name, for use in terms of one's own.
NAMED_SKIN: dict[str, Vector] = SKIN_POINTS | {
    "pronasale": (0, -15, 123),
    "pogonion": (0, -84, 102),
    "endocanthion_L": (18, 14, 84),
    "endocanthion_R": (-18, 14, 84),
    "cheilion_L": (25, -54, 94),
    "cheilion_R": (-25, -54, 94),
}

# Sites whose ray ends at a known point of the skin, best first. One of them must be marked, or
# nothing would stop the face from sliding up and down the skull.
ANCHORS = {
    "ss": "subnasale",
    "pr": "labrale_superius",
    "n": "sellion",
    "id": "labrale_inferius",
    "sm": "sublabiale",
}
