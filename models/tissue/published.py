"""Published facial soft-tissue depths of adults, in millimetres."""

from faceskull.models.tissue.population import Population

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

# docs/tissue.md cites the forehead's studies. No depth has been found for the other vault sites,
# which borrow that of the nearer of vertex and opisthocranion.
VAULT_DEPTHS = (
    {"sg": (4.3, 1.0), "m": (4.4, 1.0), "fe": (4.15, 1.0)}
    | dict.fromkeys(("bregma", "obelion", "frontal", "parietal", "eminence"), T_TABLE_2023["v"])
    | dict.fromkeys(("lambda", "occipital"), T_TABLE_2023["op"])
)

# Effects on log depth, with their standard errors, and None where nothing was measured.
# benchmarks/tissue.py derives these, and `ADULTS`, from six studies that docs/tissue.md cites.
_COVARIATES = ("log_bmi", "male", "age", "supine")
_EFFECTS = {
    "g": ((0.39, 0.06), (0.01, 0.03), (0.0021, 0.001), (0.19, 0.11)),
    "n": ((0.37, 0.06), (0.1, 0.03), (-0.0007, 0.0009), (0.29, 0.14)),
    "rhi": ((0.33, 0.09), (0.07, 0.04), (0.0, 0.0013), (0.03, 0.19)),
    "ss": ((0.19, 0.11), (0.07, 0.04), (-0.0008, 0.0018), None),
    "mp": ((0.27, 0.07), (0.08, 0.03), (-0.0018, 0.001), (0.09, 0.13)),
    "pr": ((0.21, 0.09), (0.13, 0.03), (-0.0021, 0.0017), (0.0, 0.14)),
    "id": ((0.24, 0.08), (0.07, 0.03), (-0.0006, 0.0017), (-0.06, 0.13)),
    "sm": ((0.31, 0.06), (0.05, 0.03), (0.0019, 0.001), (-0.08, 0.11)),
    "pg": ((0.43, 0.08), (0.05, 0.03), (-0.0008, 0.0011), (0.15, 0.13)),
    "me": ((0.51, 0.09), (0.06, 0.04), (-0.0004, 0.0012), (0.1, 0.2)),
    "mso": ((0.32, 0.06), (0.04, 0.02), (-0.0011, 0.0009), (0.09, 0.16)),
    "mio": ((0.44, 0.09), (-0.07, 0.04), (-0.0007, 0.0013), (0.01, 0.26)),
    "ac": ((0.47, 0.11), None, (0.0004, 0.0015), (-0.07, 0.17)),
    "go": ((0.66, 0.1), (-0.13, 0.05), (-0.0004, 0.0014), (0.48, 0.27)),
    "zy": ((0.62, 0.08), (-0.14, 0.03), (-0.0015, 0.0011), (0.25, 0.23)),
    "sC": ((0.35, 0.1), None, (-0.0013, 0.0015), None),
    "iC": ((0.34, 0.12), None, (-0.0019, 0.0016), None),
    "sM2": ((0.34, 0.09), None, (0.0002, 0.0014), (0.08, 0.15)),
    "mr": ((0.48, 0.07), (0.01, 0.02), (-0.0002, 0.001), (-0.04, 0.15)),
    "mmb": ((0.7, 0.09), (-0.12, 0.04), (0.0006, 0.0013), (0.1, 0.21)),
    "m": ((0.44, 0.08), (0.05, 0.03), (-0.0015, 0.0011), None),
    "iM2": (None, None, None, (0.06, 0.17)),
    "sg": (None, None, None, (0.01, 0.13)),
}
ADULTS = Population(
    usual={"log_bmi": (3.19, 0.196), "male": (0.5, 0.5), "age": (31.6, 15.7), "supine": (0, 0)},
    effects={
        name: {site: effect for site, row in _EFFECTS.items() if (effect := row[column])}
        for column, name in enumerate(_COVARIATES)
    },
    shared=0.126,
    near=0.379,
    reach_mm=52.7,
    sides=0.85,  # the cadavers' mean
)

# Sholts et al. (2011), Int J Osteoarchaeol 21:535-543, found 1.05 mm on 3D models of crania.
# A depth feels one axis of the three.
MARKER_SD_MM = 0.6
# A marker that slips along the bone lies under another depth. This is the root mean square slope
# of the T-Table's means, from each site to its nearest neighbour.
DEPTH_SLOPE = 0.28
