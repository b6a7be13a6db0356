"""The posterior over faces, given a skull. Copy it and edit it."""

from typing import Literal

import pymc as pm

from faceskull.geometry.errors import InputError
from faceskull.geometry.face_model import FaceModel
from faceskull.geometry.skull import Skull
from faceskull.geometry.vault import vault_markers
from faceskull.models import terms
from faceskull.models.tissue.double_counting import Correction
from faceskull.models.tissue.person import Person, Span
from faceskull.models.tissue.priors import Tissue


def face_given_skull(
    skull: Skull,
    face_model: FaceModel,
    tissue: Tissue = None,
    model: Literal["default", "paper"] = "default",
    *,
    sex: str | None = None,
    age: Span | None = None,
    bmi: Span | None = None,
    posture: str = "upright",
) -> pm.Model:
    """The faces that `skull` could have carried, as a plain `pm.Model`.

    `tissue` replaces the published depths. It is a table from `load_tissue` or `fit_tissue`, a PyMC
    distribution made with `.dist()` over `skull.markers.names`, or a dict of those for some sites.
    `age` and `bmi` are each a value or a range. What is not given is integrated over.
    `model="paper"` is equation 6 of Madsen et al. (2018), as printed.
    The result's `face` attribute is the handle that further terms need.
    """
    person = Person(sex, age, bmi, posture)
    if model == "default":
        return default_model(skull, face_model, tissue, person)
    if model != "paper":
        raise ValueError(f"model must be 'default' or 'paper', not {model!r}")
    if person != Person():
        raise InputError("the paper's model takes no sex, age, BMI or posture; the default does")
    return paper_model(skull, face_model, tissue)


def default_model(
    skull: Skull,
    face_model: FaceModel,
    tissue: Tissue,
    person: Person,
    borrowed: Correction | None = None,
) -> pm.Model:
    vault = vault_markers(skull)
    with pm.Model() as model:
        face = terms.shape_and_pose(
            face_model, skull, discrepancy_mm=terms.DISCREPANCY_MM, rotation_unit=0.05
        )
        depth = terms.ray_depths(face, terms.clear_of_the_nose(skull) + vault)
        scores = terms.related_depths(depth, skull.markers, vault, tissue, person)
        offsets = terms.correspondence(face, depth, every_anchor=True)
        penalty = terms.penetration(face, skull, softness_mm=terms.SOFTNESS_MM)
        terms.fullness(face, scores, penalty, offsets, borrowed)
        terms.eyes(face, skull)
        terms.mouth_width(face, skull)
    model.face = face
    return model


def paper_model(skull: Skull, face_model: FaceModel, tissue: Tissue) -> pm.Model:
    with pm.Model() as model:
        face = terms.shape_and_pose(face_model, skull)
        depth = terms.ray_depths(face, skull.markers)
        terms.tissue_depths(depth, skull.markers, tissue)
        terms.symmetry(depth, skull.markers)
        terms.penetration(face, skull)
        terms.correspondence(face, depth)
    model.face = face
    return model
