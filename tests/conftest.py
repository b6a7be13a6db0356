import gc
import logging
import os
import pickle
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import trimesh
from filelock import FileLock
from hypothesis import settings

import faceskull as fs
from faceskull.geometry.sites import SITES

from cases import write_case

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


gc.set_threshold(200_000)  # rewriting graphs makes many small objects


@pytest.fixture(scope="session")
def common(tmp_path_factory, worker_id):
    """A folder for what the workers of one run need make only once."""
    base = tmp_path_factory.getbasetemp()
    return base if worker_id == "master" else base.parent


@pytest.fixture(scope="session", autouse=True)
def private_cache(common):
    os.environ["FACESKULL_CACHE"] = str(common / "cache")


@pytest.fixture(autouse=True)
def logging_on():
    logging.disable(logging.NOTSET)  # the command line turns it off for its whole process


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data" / "heads").is_dir():
        pytest.skip("needs the real skulls and ICT-FaceKit in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def ict_folder(shared, common):
    with FileLock(common / "ict.lock"):
        if not (common / "ict-facekit").exists():
            with tarfile.open(shared / "data" / "ict-facekit.tar.xz") as archive:
                archive.extractall(common, filter="data")
    return common / "ict-facekit"


@pytest.fixture(scope="session")
def ict(ict_folder):
    return fs.load_face_model(ict_folder)


@pytest.fixture(scope="session")
def real_skull(shared):
    head = shared / "data" / "heads" / "unc-cthead"
    return fs.load_skull(head / "skull.ply", head / "landmarks.csv")


@pytest.fixture(scope="session")
def head():
    return fs.load_face_model("builtin")


@pytest.fixture(scope="session")
def skull_model():
    return fs.load_skull_model()


@pytest.fixture(scope="session")
def face_model(head):
    return head.truncated(12)


@pytest.fixture(scope="session")
def bone(skull_model):
    """A coarse mesh of the mean built-in skull, and its tissue-depth markers."""
    points = skull_model.points(np.zeros(skull_model.n_components))
    mesh = trimesh.Trimesh(*skull_model.skull().light_mesh(3.0), process=False)
    return mesh, {name: points[name] for name in SITES}


@pytest.fixture(scope="session")
def skull(bone):
    mesh, points = bone
    return fs.Skull.from_points(mesh.vertices, mesh.faces, points)


@pytest.fixture
def case(bone, tmp_path):
    """The paths of a skull and its markers."""
    return write_case(tmp_path / "case", *bone)


@pytest.fixture(scope="session")
def model(skull, face_model):
    return fs.face_given_skull(skull, face_model)


@pytest.fixture(scope="session")
def result(model, common):
    path = common / "result.pickle"
    with FileLock(common / "result.lock"):
        if not path.exists():
            path.write_bytes(pickle.dumps(fs.sample(model, random_seed=1, progressbar=False)))
    return pickle.loads(path.read_bytes())


@pytest.fixture(scope="session")
def stiff_skulls(skull_model):
    """With so few components, a few skulls make a good joint model."""
    return replace(skull_model, basis=skull_model.basis[..., :3], name="stiff", checksum="5" * 64)


@pytest.fixture(scope="session")
def kept_skulls(common):
    return common / "skulls"


@pytest.fixture(scope="session")
def joint(face_model, stiff_skulls, kept_skulls, common):
    with FileLock(common / "joint.lock"):
        options = {"folder": kept_skulls, "cores": 1, "progressbar": False}
        return fs.build_joint(face_model, stiff_skulls, 6, **options)


@pytest.fixture(scope="session")
def joint_file(joint, tmp_path_factory):
    path = tmp_path_factory.mktemp("joint") / "joint.nc"
    fs.save_joint(joint, path)
    return path
