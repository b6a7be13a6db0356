"""faceskull: from a skull to the distribution of faces that it could have carried.

Names are imported on first use, so that nothing waits for PyMC unless it samples.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from faceskull.analysis import projective
    from faceskull.analysis.joint.building import build_joint
    from faceskull.analysis.joint.collecting import joint_from_results
    from faceskull.analysis.joint.evidence import Evidence
    from faceskull.analysis.joint.files import load_joint, save_joint
    from faceskull.analysis.joint.heads import Heads
    from faceskull.analysis.joint.model import JointModel
    from faceskull.analysis.joint.skull_files import save_skulls
    from faceskull.analysis.ranking.candidates import Candidates
    from faceskull.analysis.ranking.files import load_candidates, save_candidates
    from faceskull.analysis.ranking.fitting import fit_candidates
    from faceskull.analysis.ranking.ranking import Ranking, rank, score_matrix
    from faceskull.diagnostics.diagnosis import Diagnosis
    from faceskull.diagnostics.verdict import verdict
    from faceskull.formats.candidates.photographs import load_photographs
    from faceskull.formats.face_models import load_face_model
    from faceskull.formats.face_scans import load_face_scan
    from faceskull.formats.mesh_folders import build_shape_model
    from faceskull.formats.provenance import provenance
    from faceskull.formats.results import faces, load_result, skull_mesh
    from faceskull.formats.skull_files import save_landmarks, save_skull
    from faceskull.formats.skull_models import build_skull_model, load_skull_model
    from faceskull.formats.skulls import load_skull
    from faceskull.formats.statismo import load_shape_model, save_shape_model
    from faceskull.geometry.errors import InputError
    from faceskull.geometry.face_model import FaceModel
    from faceskull.geometry.face_scan import FaceScan
    from faceskull.geometry.fitting.landmarks import Photograph
    from faceskull.geometry.matching import Matches
    from faceskull.geometry.pose import Pose
    from faceskull.geometry.shape_model import ShapeModel
    from faceskull.geometry.skull import Skull
    from faceskull.geometry.vault import vault_markers
    from faceskull.inference.sampling import sample
    from faceskull.inference.steps import JointMetropolis, PaperMetropolis
    from faceskull.models import terms
    from faceskull.models.face_given_skull import face_given_skull
    from faceskull.models.tissue.fitting import fit_tissue, load_tissue
    from faceskull.models.tissue.person import Person
    from faceskull.models.tissue.table import tissue_table
    from faceskull.report.page import save_reconstruction, save_report
    from faceskull.report.ranking_page import save_ranking

_MODULES = {
    "Candidates": "analysis.ranking.candidates",
    "Diagnosis": "diagnostics.diagnosis",
    "Evidence": "analysis.joint.evidence",
    "FaceModel": "geometry.face_model",
    "FaceScan": "geometry.face_scan",
    "Heads": "analysis.joint.heads",
    "InputError": "geometry.errors",
    "JointMetropolis": "inference.steps",
    "JointModel": "analysis.joint.model",
    "Matches": "geometry.matching",
    "PaperMetropolis": "inference.steps",
    "Person": "models.tissue.person",
    "Photograph": "geometry.fitting.landmarks",
    "Pose": "geometry.pose",
    "Ranking": "analysis.ranking.ranking",
    "ShapeModel": "geometry.shape_model",
    "Skull": "geometry.skull",
    "build_joint": "analysis.joint.building",
    "build_shape_model": "formats.mesh_folders",
    "build_skull_model": "formats.skull_models",
    "face_given_skull": "models.face_given_skull",
    "faces": "formats.results",
    "fit_candidates": "analysis.ranking.fitting",
    "fit_tissue": "models.tissue.fitting",
    "joint_from_results": "analysis.joint.collecting",
    "load_candidates": "analysis.ranking.files",
    "load_face_model": "formats.face_models",
    "load_face_scan": "formats.face_scans",
    "load_joint": "analysis.joint.files",
    "load_photographs": "formats.candidates.photographs",
    "load_result": "formats.results",
    "load_shape_model": "formats.statismo",
    "load_skull": "formats.skulls",
    "load_skull_model": "formats.skull_models",
    "load_tissue": "models.tissue.fitting",
    "projective": "analysis.projective",
    "provenance": "formats.provenance",
    "rank": "analysis.ranking.ranking",
    "sample": "inference.sampling",
    "save_candidates": "analysis.ranking.files",
    "save_joint": "analysis.joint.files",
    "save_landmarks": "formats.skull_files",
    "save_ranking": "report.ranking_page",
    "save_reconstruction": "report.page",
    "save_report": "report.page",
    "save_shape_model": "formats.statismo",
    "save_skull": "formats.skull_files",
    "save_skulls": "analysis.joint.skull_files",
    "score_matrix": "analysis.ranking.ranking",
    "skull_mesh": "formats.results",
    "terms": "models.terms",
    "tissue_table": "models.tissue.table",
    "vault_markers": "geometry.vault",
    "verdict": "diagnostics.verdict",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'faceskull' has no attribute {name!r}")
    module = import_module(f"faceskull.{_MODULES[name]}")
    return module if name in ("projective", "terms") else getattr(module, name)


def __dir__() -> list[str]:
    return __all__
