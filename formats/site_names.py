"""The names that people give to the points of a skull."""

import re
from collections.abc import Iterable, Mapping

from faceskull.geometry.orientation import KNOWN_POINTS
from faceskull.geometry.sites import NAMED_SKIN, SITES, unsided
from faceskull.geometry.vault import VAULT_SITES

# After Caple & Stephan (2016) and Stephan & Simpson (2008), with cephalometry's abbreviations.
_ALIASES = {
    "op": "opisthocranion",
    "v": "vertex",
    "g": "glabella, gl, gb",
    "n": "nasion, na, n-se",
    "mn": "mid-nasal, midnasale",
    "rhi": "rhinion, rh, end of nasals",
    "ss": "subspinale, A, A point, point A",
    "mp": "mid-philtrum",
    "pr": "prosthion, supradentale, upper lip margin",
    "id": "infradentale, lower lip margin",
    "sm": "supramentale, B, B point, point B, mentolabial sulcus, labiomental, chin-lip fold, mls",
    "pg": "pogonion, pog, mental eminence",
    "gn": "gnathion",
    "me": "menton, beneath chin",
    "mso": "mid-supraorbital, supraorbital, supraorbitale",
    "mio": "mid-infraorbital, infraorbital, suborbital",
    "ac": "alar curvature, alar curvature point, alare curvature, acp, lateral nostril",
    "go": "gonion, jaw angle",
    "zy": "zygion, zygomatic arch",
    "sC": "supracanine",
    "iC": "infracanine, subcanine",
    "sM2": "supra-M2, supra 2nd molar, upper ectomolare, ecm2(s)",
    "iM2": "infra-M2, sub-M2, lower ectomolare, ecm2(i)",
    "mr": "mid-ramus, mid-masseter",
    "mmb": "mid-mandibular border, mid-mandible",
    "por": "porion, po",
    "or": "orbitale, orb",
    "sk": "supraconchion",
    "d": "dacryon",
    "ec": "ectoconchion, ek",
    "al": "alare",
}
# Points of the skin, which some files use for the bone beneath.
_SKIN_ALIASES = {"ss": "subnasale, sn", "pr": "labrale superius, ls", "id": "labrale inferius, li"}
_OF_THE_FACE = {
    "sellion": "se",
    "subnasale": "sn",
    "labrale_superius": "ls, labiale superius",
    "labrale_inferius": "li, labiale inferius",
    "sublabiale": "sl",
    "gnathion": "gn",
    "exocanthion": "ex",
    "endocanthion": "en",
    "pronasale": "prn, pn",
    "crista_philtri": "cph",
    "stomion": "sto, st",
    "pogonion": "pg",
    "cheilion": "ch",
}
_SIDES = {"L": ("l", "left", "lt", "sin"), "R": ("r", "right", "rt", "dex")}


def _letters(name: str) -> str:
    """A prime stays, since it marks a point of the skin."""
    return re.sub(r"[\s_.,:()\[\]\-\u2010-\u2014]+", "", name.lower())


def _spellings(sites: Iterable[str], aliases: Mapping[str, str] = _ALIASES) -> dict[str, str]:
    spellings = {}
    for site in sites:
        base = unsided(site)
        for alias in map(_letters, [base, *aliases.get(base, base).split(",")]):
            for side in ("",) if base == site else _SIDES[site[-1]]:
                spellings[alias + side] = spellings[side + alias] = site
    return spellings


_SITES = _spellings(KNOWN_POINTS)
_UNDER_SKIN = _spellings(_SKIN_ALIASES, _SKIN_ALIASES)
_FACE_POINTS = _spellings(
    [*NAMED_SKIN, "crista_philtri_L", "crista_philtri_R", "stomion"], _OF_THE_FACE
)
_DEPTH_SITES = _UNDER_SKIN | _spellings(
    name for site in SITES | VAULT_SITES for name in (site, unsided(site))
)
del _DEPTH_SITES["gl"]  # as g_L, it would pass for a side of a site that has none


def site_named(name: str, description: str = "") -> str | None:
    """Our name for a point, such as `go_L` for `left gonion`, `LGo` or `Gonion L (go_L)`."""
    name = name.strip().removesuffix("-1")  # Slicer numbers the points of a list
    if _letters(name) in _SITES:
        return _SITES[_letters(name)]
    parts = re.fullmatch(r"(.+)\((.+)\)", name)
    if parts and len(meant := {_SITES.get(_letters(part)) for part in parts.groups()}) == 1:
        return meant.pop()
    is_number = re.fullmatch(r"(.*[-_ ])?\d*|F", name)
    return site_named(description) if is_number and description else None


def site_under(name: str) -> str | None:
    """The site beneath a point of the skin."""
    return _UNDER_SKIN.get(_letters(name))


def skin_point_named(name: str) -> str | None:
    """The face model's name for a point of the skin, such as `cheilion_L` for `left ch'`."""
    return found if (found := face_point_named(name)) in NAMED_SKIN else None


def face_point_named(name: str) -> str | None:
    """The same, or one of the few more that are among iBUG's landmarks."""
    return _FACE_POINTS.get(_letters(name).replace("'", ""))


def depth_site_named(name: str) -> str | None:
    """Our name for a site in a table of depths, where one without a side stands for both."""
    return _DEPTH_SITES.get(_letters(name))
