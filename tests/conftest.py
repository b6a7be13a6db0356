import os
import tarfile
from pathlib import Path

import pytest
from hypothesis import settings

import faceskull as fs

from phantom import phantom_face_model, phantom_skull, write_case

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["FACESKULL_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data" / "heads").is_dir():
        pytest.skip("needs the real skulls and ICT-FaceKit in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def ict_folder(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ict")
    with tarfile.open(shared / "data" / "ict-facekit.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "ict-facekit"


@pytest.fixture(scope="session")
def ict(ict_folder):
    return fs.load_face_model(ict_folder)


@pytest.fixture(scope="session")
def real_skull(shared):
    head = shared / "data" / "heads" / "unc-cthead"
    return fs.load_skull(head / "skull.ply", head / "landmarks.csv")


@pytest.fixture(scope="session")
def face_model():
    return phantom_face_model(12)


@pytest.fixture(scope="session")
def bone():
    """The phantom's skull mesh and its named points."""
    return phantom_skull()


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
def result(model):
    return fs.sample(model, random_seed=1, progressbar=False)
