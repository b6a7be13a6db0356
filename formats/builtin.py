"""The built-in models, which are made on first use and then kept in the cache."""

from dataclasses import replace

from faceskull.formats.cache import cached
from faceskull.geometry.builtin.head import builtin_head
from faceskull.geometry.builtin.skull import builtin_skull
from faceskull.geometry.face_model import FaceModel
from faceskull.geometry.marking.template import Template
from faceskull.geometry.skull_model import SkullModel

BUILTIN = "builtin"


def load_builtin_head() -> FaceModel:
    return replace(cached(FaceModel, [], builtin_head), source=BUILTIN)


def load_builtin_skull() -> SkullModel:
    return cached(SkullModel, [], builtin_skull)


def load_template() -> Template:
    return cached(Template, [], lambda: Template.of(load_builtin_skull()))
