"""Meshes in VTK's own formats, which Slicer saves by default."""

from functools import partial
from pathlib import Path

import numpy as np
import trimesh
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkLogger, vtkOutputWindow, vtkStringOutputWindow
from vtkmodules.vtkFiltersCore import vtkTriangleFilter
from vtkmodules.vtkIOLegacy import vtkPolyDataReader
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

from faceskull.geometry.errands import isolated
from faceskull.geometry.errors import InputError


def read_vtk(path: Path) -> trimesh.Trimesh:
    # VTK trusts the sizes that a file declares, and can then hang or abort the process.
    size = path.stat().st_size
    found = isolated(partial(_read, path), 20 + size // 500_000, 4 * 10**9 + 200 * size)
    if found is None:
        raise InputError("damaged: VTK's reader fails on it")
    vertices, triangles, space = found
    return trimesh.Trimesh(vertices, triangles, process=False, metadata={"space": space})


def _read(path: Path) -> tuple[np.ndarray, np.ndarray, str | None]:
    reader = vtkXMLPolyDataReader() if path.suffix.lower() == ".vtp" else vtkPolyDataReader()
    reader.SetFileName(str(path))
    # VTK raises nothing: it prints, and goes on with what it has.
    complaints, usual = vtkStringOutputWindow(), vtkOutputWindow.GetInstance()
    vtkLogger.SetStderrVerbosity(vtkLogger.VERBOSITY_OFF)
    vtkOutputWindow.SetInstance(complaints)
    try:
        reader.Update()
    finally:
        vtkOutputWindow.SetInstance(usual)
    data = reader.GetOutput()
    if complaints.GetOutput() or data.GetPoints() is None:
        raise InputError("damaged, or not VTK's polygonal data; are its decimals commas?")

    vertices = vtk_to_numpy(data.GetPoints().GetData()).astype(float)
    for cells in (data.GetPolys(), data.GetStrips()):  # or the filter would read past the points
        corners = vtk_to_numpy(cells.GetConnectivityArray())
        if not cells.IsValid() or np.any((corners < 0) | (corners >= len(vertices))):
            raise InputError("damaged: a triangle names a vertex that is not there")
    triangulated = vtkTriangleFilter()
    triangulated.SetInputData(data)
    triangulated.Update()
    corners = vtk_to_numpy(triangulated.GetOutput().GetPolys().GetConnectivityArray())
    stated = data.GetFieldData().GetAbstractArray("SPACE")
    space = str(stated.GetValue(0)) if stated and stated.GetNumberOfValues() else None
    return vertices, corners.astype(np.int64).reshape(-1, 3), space
