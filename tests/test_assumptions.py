"""What we take for granted of other libraries. If one fails after an upgrade, look there first."""

import ast
from pathlib import Path

import arviz as az
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import trimesh
import xarray as xr
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose

from faceskull.geometry.walking import neighbours_of
from faceskull.models import internals

ROOT = Path(__file__).parents[1]
FOLDERS = ("analysis", "app", "diagnostics", "formats", "geometry", "inference", "models")


def test_private_names_stay_in_two_files():
    private = ("pymc.sampling", "pymc.util", "pymc.pytensorf", "pytensor.link", "numba.core")
    users = {
        path.relative_to(ROOT).as_posix()
        for folder in FOLDERS
        for path in (ROOT / folder).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith(private)
    }
    assert users == {"models/internals.py", "geometry/jit.py"}


def test_a_shared_variable_keeps_its_cell_and_numbas_function_takes_only_the_inputs():
    data, x = pytensor.shared(np.zeros(2)), pt.dvector()
    cell = internals.cell_of(data)
    data.set_value(np.ones(3))
    assert_allclose(cell[0], np.ones(3))
    assert_allclose(internals.numba_function(pytensor.function([x], [2 * x]))(cell[0]), [[2] * 3])
    assert internals.numba_function(pytensor.function([x], [2 * x], "FAST_COMPILE")) is None


def test_metropolis_resets_its_scaling_to_ours():
    with pm.Model():
        pm.Flat("x")
        step = pm.Metropolis(compile_kwargs={"mode": "FAST_COMPILE"})
    internals.reset_scaling_to(step, np.array([7.0]))
    step.scaling = np.array([1.0])
    step.reset_tuning()
    assert step.scaling == [7]


def test_arvizs_array_functions_take_chain_and_draw_last_and_have_its_defaults():
    draws = np.random.default_rng(0).standard_exponential((3, 4, 200)).cumsum(axis=2) % 5
    data = xr.Dataset({"x": (("k", "chain", "draw"), draws)})
    assert_allclose(array_stats.rhat(draws), az.rhat(data, method="rank")["x"])
    assert_allclose(array_stats.ess(draws), az.ess(data, method="bulk")["x"])
    ends = [az.ess(data, method="quantile", prob=prob)["x"] for prob in (0.05, 0.95)]
    assert_allclose(array_stats.ess(draws, method="tail", prob=0.05), np.minimum(*ends))


def test_trimeshs_adjacency_gives_the_triangle_across_from_each_corner():
    triangles = np.asarray(trimesh.creation.icosphere(1).faces)[1:]
    across = neighbours_of(triangles)
    assert (across < 0).sum() == 3
    for own, corner in np.argwhere(across >= 0):
        edge = set(triangles[own]) & set(triangles[across[own, corner]])
        assert edge == set(triangles[own]) - {triangles[own, corner]}
