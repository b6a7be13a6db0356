import gzip
import warnings

import nibabel
import nrrd
import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose
from pydicom import Dataset, uid
from scipy.spatial import KDTree

import faceskull as fs
from faceskull.formats.ct import is_ct, read_ct
from faceskull.formats.meshes import read_mesh
from faceskull.formats.points import read_named_points

from scans import PATIENT, dicom_slice, write_series

CENTRE, RADIUS = np.array([30.0, -20, 100]), 20.0  # in LPS, and off every axis, to show a mirror
RAS = np.array([-1, -1, 1])


def ball(points):
    """Bone in soft tissue in air, whose surface is at 226 HU."""
    radii = np.linalg.norm(points - CENTRE, axis=-1)
    return np.interp(radii - RADIUS, [-2, 2, 8, 10], [412, 40, 40, -1000]).round()


def grid(steps, shape=(70, 70, 70)):
    """Values by (i, j, k), and the origin."""
    origin = CENTRE - (np.array(shape) / 2 + (2, -1, 3)) @ steps
    return ball(origin + np.moveaxis(np.indices(shape), 0, -1) @ steps).astype("i2"), origin


def write_nifti(path, values, origin, steps, scale=1):
    affine = np.vstack([np.column_stack([*steps * RAS, origin * RAS]) * scale, (0, 0, 0, 1)])
    image = nibabel.Nifti1Image(values, affine)
    image.header.set_xyzt_units("mm" if scale == 1 else "meter")
    image.header["descrip"] = PATIENT
    image.to_filename(path)
    return path


def slices(heights, tilt=0.0, **more):
    across, down = np.array([0.45, 0, 0]), 0.6 * np.array([0, np.cos(tilt), -np.sin(tilt)])
    plane = np.moveaxis(np.indices((110, 140)), 0, -1) @ [down, across]
    origins = [CENTRE - 50 * down - 72 * across + (0, 0, height) for height in heights]
    return [dicom_slice(ball(origin + plane), origin, across, down, **more) for origin in origins]


def assert_is_the_ball(path, tolerance=0.4, **options):
    mesh = read_ct(path, **options)
    assert_allclose(np.linalg.norm(mesh.vertices - CENTRE, axis=1), RADIUS, atol=tolerance)
    assert mesh.volume == pytest.approx(4 / 3 * np.pi * RADIUS**3, rel=0.05), "and faces outwards"
    return mesh.metadata


UNEVEN = np.r_[np.arange(-30, 0.0), np.arange(0, 31.0, 3)]


def test_a_tilted_gantry_and_uneven_shuffled_slices_give_a_round_ball(tmp_path):
    series = slices(UNEVEN, np.radians(20))
    for number, data in enumerate(series):
        data.InstanceNumber = 100 - number
    series[7].compress(uid.RLELossless)
    (tmp_path / "notes.txt").write_text("not DICOM")
    assert_is_the_ball(write_series([*series, series[3]], tmp_path), tolerance=1)


def test_lossless_jpeg_as_hospitals_export_it(tmp_path):
    import gdcm

    for path in map(str, write_series(slices(range(-28, 29, 2)), tmp_path).glob("*/*")):
        reader, change, writer = (
            gdcm.ImageReader(),
            gdcm.ImageChangeTransferSyntax(),
            gdcm.ImageWriter(),
        )
        reader.SetFileName(path)
        assert reader.Read()
        change.SetTransferSyntax(gdcm.TransferSyntax(gdcm.TransferSyntax.JPEGLosslessProcess14_1))
        change.SetInput(reader.GetImage())
        assert change.Change()
        writer.SetFileName(path)
        writer.SetFile(reader.GetFile())
        writer.SetImage(change.GetOutput())
        assert writer.Write()
    assert_is_the_ball(tmp_path, tolerance=0.7)


def test_one_file_of_many_frames(tmp_path):
    def group(**sequences):
        outer = Dataset()
        for name, keys in sequences.items():
            inner = Dataset()
            inner.update({key: source.get(key) for source, key in keys})
            setattr(outer, name, [inner])
        return outer

    series, data = slices(range(28, -29, -1)), Dataset()
    first = series[0]
    data.SOPClassUID, data.Modality = uid.EnhancedCTImageStorage, "CT"
    data.set_pixel_data(np.array([one.pixel_array for one in series]), "MONOCHROME2", 16)
    data.SharedFunctionalGroupsSequence = [
        group(
            PlaneOrientationSequence=[(first, "ImageOrientationPatient")],
            PixelMeasuresSequence=[(first, "PixelSpacing")],
            PixelValueTransformationSequence=[(first, "RescaleSlope"), (first, "RescaleIntercept")],
        )
    ]
    data.PerFrameFunctionalGroupsSequence = [
        group(PlanePositionSequence=[(one, "ImagePositionPatient")]) for one in series
    ]
    data.save_as(tmp_path / "IM0001", enforce_file_format=True)
    assert is_ct(tmp_path / "IM0001")
    assert_is_the_ball(tmp_path / "IM0001")


def test_of_several_series_that_of_the_head_is_taken_but_never_of_two_people(tmp_path):
    write_series(slices(range(-28, 29)), tmp_path)
    write_series(slices(range(0, 29, 2), SeriesInstanceUID="1.2.4"), tmp_path)
    write_series(slices(range(-300, -100), SeriesInstanceUID="1.2.6"), tmp_path)
    assert "Of 3 series" in assert_is_the_ball(tmp_path)["notes"][0]
    write_series(slices([0], SeriesInstanceUID="1.2.5", PatientID="18"), tmp_path)
    with pytest.raises(fs.InputError, match="more than one person"):
        read_ct(tmp_path)


@pytest.mark.parametrize(
    ("heights", "more", "cause"),
    [
        ([*range(-28, 0), *range(9, 20)], {}, "up to 10 mm apart.*missing"),
        (range(3), {}, "has 3 slices"),
        (range(12), {"Modality": "MR"}, "is not CT"),
        ([], {}, "holds no DICOM slices"),
        (range(12), {"PixelData": b"\0\0"}, "a slice is damaged"),
        (range(12), {"Rows": 30000, "Columns": 30000}, "over the limit"),
    ],
)
def test_a_faulty_series_gets_its_cause_and_no_name(tmp_path, heights, more, cause):
    with pytest.raises(fs.InputError, match=f"{tmp_path.name}: .*{cause}") as refusal:
        read_ct(write_series(slices(heights, **more), tmp_path))
    assert "Secret" not in str(refusal.getrepr(style="native"))


SHEARED = np.array([(1, 0, 0), (0, 0.9, 0.35), (0, 0.2, 1)])
SAGITTAL = np.array([(0, 1, 0), (0, 0, -1), (1.0, 0, 0)])


@pytest.mark.parametrize("steps", [np.eye(3), np.diag([-1.0, 1, 1]), SHEARED, SAGITTAL])
def test_nifti_and_nrrd_in_any_axes(tmp_path, steps):
    values, origin = grid(steps)
    assert_is_the_ball(write_nifti(tmp_path / "a.nii.gz", values, origin, steps))
    assert_is_the_ball(write_nifti(tmp_path / "b.NII", values[..., None], origin, steps, 0.001))
    for space, signs in (("left-posterior-superior", 1), ("RAS", RAS)):
        header = {"space": space, "space directions": steps * signs, "space origin": origin * signs}
        nrrd.write(str(tmp_path / "a.nrrd"), values, header)
        assert_is_the_ball(tmp_path / "a.nrrd")


def test_values_that_are_not_hounsfield_units(tmp_path):
    values, origin = grid(np.eye(3))

    def saved(voxels):
        return write_nifti(tmp_path / "a.nii", voxels.astype("i2"), origin, np.eye(3))

    padded = values + 1024
    padded[:9, :9] = -2000
    assert "start at 0" in assert_is_the_ball(saved(padded))["notes"][0]
    assert "mask" in assert_is_the_ball(saved(values > 226), tolerance=0.7)["notes"][0]
    with pytest.raises(fs.InputError, match=r"not Hounsfield units.*--threshold"):
        read_ct(saved(values // 2 + 2000))
    assert_is_the_ball(tmp_path / "a.nii", threshold=2113)
    with pytest.raises(fs.InputError, match="holds no bone"):
        read_ct(saved(values.clip(max=40)))


def test_a_volume_that_could_be_a_mirror_image_or_is_damaged_is_refused(tmp_path):
    values, origin = grid(np.eye(3))
    nibabel.Nifti1Image(values, None).to_filename(tmp_path / "bare.nii")
    both = nibabel.Nifti1Image(values, np.eye(4))
    both.set_qform(np.diag([-1, 1, 1, 1]), code=1, update_affine=False)
    both.to_filename(tmp_path / "both.nii")
    nrrd.write(str(tmp_path / "bare.nrrd"), values, {"spacings": [1, 1, 1]})
    whole = write_nifti(tmp_path / "cut.nii.gz", values, origin, np.eye(3))
    whole.write_bytes(whole.read_bytes()[:-2000])
    both.header.set_data_shape((2000, 2000, 2000))
    both.header.set_qform(np.eye(4))
    (tmp_path / "huge.nii.gz").write_bytes(gzip.compress(both.header.binaryblock + bytes(4)))
    causes = {"bare": "which side is left", "both": "which side", "cut": "damaged", "huge": "limit"}
    for path in tmp_path.iterdir():
        with pytest.raises(
            fs.InputError, match=f"{path.name}: .*{causes[path.name.split('.')[0]]}"
        ):
            fs.load_skull(path)


def test_an_mri_is_refused(shared):
    with pytest.raises(fs.InputError, match="Is it an MRI"):
        fs.load_skull(shared / "data" / "mri" / "T1_head_ext2.nii.gz")


@pytest.mark.slow
def test_a_real_ct_gives_one_skull_as_nifti_and_as_dicom(shared, tmp_path):
    head = shared / "data" / "heads" / "vh-additional"
    image = nibabel.load(head / "ct.nii.gz")
    *steps, origin = image.affine[:3].T * RAS
    values = np.asarray(image.dataobj).T
    with warnings.catch_warnings(action="ignore"):  # a name too long, which pydicom would quote
        series = [
            dicom_slice(plane, origin + at * steps[2], *steps[:2], PatientName=PATIENT * 9)
            for at, plane in enumerate(values)
        ]
        write_series(series, tmp_path / "scan")
    with warnings.catch_warnings(record=True) as warned:
        skull, other = fs.load_skull(head / "ct.nii.gz"), fs.load_skull(tmp_path / "scan")
    assert "Secret" not in str([vars(other), *(str(w.message) for w in warned)])
    assert other.markers.names == skull.markers.names
    assert_allclose(other.markers.positions, skull.markers.positions, atol=0.3)
    assert np.quantile(KDTree(skull.vertices).query(other.vertices[::50])[0], 0.99) < 0.05

    # The shared mesh is of the same scan, without its spine and its four screws.
    tidy, upright = trimesh.load_mesh(head / "skull.ply"), skull.frame.inverse.apply
    gaps = KDTree(tidy.vertices).query(skull.vertices[::20])[0]
    assert np.quantile(gaps, 0.5) < 0.8
    assert gaps[upright(skull.vertices[::20])[:, 1] < -45].max() < 5
    for kind in ("ply", "stl", "obj"):
        fs.save_skull(skull, tmp_path / f"bone.{kind}")
        saved = read_mesh(tmp_path / f"bone.{kind}")
        assert saved.metadata["space"] == "LPS"
        in_ras = np.c_[saved.vertices[::500] * RAS, np.ones(len(saved.vertices[::500]))]
        i, j, k, _ = (np.linalg.inv(image.affine) @ in_ras.T).round().astype(int)
        assert 100 < np.median(values[k.clip(0, len(values) - 1), j, i]) < 350
    marked = read_named_points(head / "landmarks.csv")
    assert (
        np.mean([np.linalg.norm(p - marked[k]) for k, p in skull.points.items() if k in marked]) < 5
    )


def test_two_passes_in_one_series_are_not_interleaved(tmp_path):
    first = slices(np.arange(-28.0, 29), AcquisitionNumber=1)
    second = slices(np.arange(-27.5, 29, 2), AcquisitionNumber=2)
    for data in second:
        data.ImagePositionPatient[0] += 6  # the head has moved
    assert_is_the_ball(write_series(first + second, tmp_path / "twice"))
    for number, data in enumerate(first):
        data.AcquisitionNumber = number // 4  # as a scanner counts its turns
    assert_is_the_ball(write_series(first, tmp_path / "once"))


def test_a_header_gives_the_true_size_or_is_refused(tmp_path):
    values, origin = grid(np.eye(3))
    header = {"space": "LPS", "space directions": np.eye(3) / 10, "space origin": origin / 10}
    nrrd.write(str(tmp_path / "cm.nrrd"), values, header | {"space units": ["cm"] * 3})
    assert_is_the_ball(tmp_path / "cm.nrrd")

    nrrd.write(str(tmp_path / "apart.nhdr"), values, header)
    with pytest.raises(fs.InputError, match="in other files"):
        read_ct((tmp_path / "apart.nhdr").rename(tmp_path / "apart.nrrd"))

    image = nibabel.Nifti1Image(values, None)
    image.set_qform(np.eye(4), "scanner")
    image.set_sform(np.diag([1.1, 1.1, 1.1, 1]), "mni")
    image.to_filename(tmp_path / "mni.nii")
    with pytest.raises(fs.InputError, match="two sizes"):
        read_ct(tmp_path / "mni.nii")
