"""Numba kernels that pose a face, cast rays at it and find its vertices in the bone.

They take plain arrays (see `Patches`), keep no state and give exact results.
"""

from typing import Any

import numpy as np

from faceskull.geometry.jit import njit

PATCH_SIZE = 32
PATCH_MODES = 16
# The large arrays hold small integers in these units, since memory traffic sets the speed.
MODE_UNIT = 2.0**-14
WEIGHT_UNIT_MM = 2.0**-8
STEPS_PER_VOXEL = 16
MISS_MM = 1000.0  # the depth of a ray that meets no skin

_ROW = 3 * PATCH_SIZE
_ROUNDING_MM = 0.01  # covers single precision in the bounds
_f32: Any = np.float32


@njit
def pose_matrix(
    rotation: np.ndarray, translation: np.ndarray, centre: np.ndarray, reference: np.ndarray
) -> np.ndarray:
    """The 3 x 4 motion: turn by the vector `rotation` about `centre`, shift, apply `reference`."""
    angle = np.sqrt(rotation[0] ** 2 + rotation[1] ** 2 + rotation[2] ** 2)
    sine, versine = np.sinc(angle / np.pi), 0.5 * np.sinc(angle / (2 * np.pi)) ** 2
    pose = np.zeros((3, 4))
    for i in range(3):
        pose[i, 3] = reference[i, 3]
        for j in range(3):
            k, m = (j + 1) % 3, (j + 2) % 3
            along = 0.0
            for n in range(3):
                along += reference[i, n] * rotation[n]
            pose[i, j] = (
                np.cos(angle) * reference[i, j]
                + sine * (reference[i, k] * rotation[m] - reference[i, m] * rotation[k])
                + versine * along * rotation[j]
            )
            pose[i, 3] += reference[i, j] * (centre[j] + translation[j]) - pose[i, j] * centre[j]
    return pose


@njit(fastmath=True, nogil=True)
def sketch(
    alpha: np.ndarray, rest: np.ndarray, to_modes: np.ndarray, modes: np.ndarray
) -> np.ndarray:
    """Every vertex, roughly, in the face model's frame and the layout of `rest`."""
    if len(alpha) != len(to_modes):
        raise ValueError("alpha must have one coefficient for each component")
    weights = np.zeros(to_modes.shape[1], _f32)
    whole = len(alpha) - len(alpha) % 4
    # Four rows a pass, so that memory bandwidth is the only limit.
    for k in range(0, whole, 4):
        a, b, c, d = _f32(alpha[k]), _f32(alpha[k + 1]), _f32(alpha[k + 2]), _f32(alpha[k + 3])
        p, q, r, s = to_modes[k], to_modes[k + 1], to_modes[k + 2], to_modes[k + 3]
        for i in range(len(weights)):
            weights[i] += a * _f32(p[i]) + b * _f32(q[i]) + c * _f32(r[i]) + d * _f32(s[i])
    for k in range(whole, len(alpha)):
        for i in range(len(weights)):
            weights[i] += _f32(alpha[k]) * _f32(to_modes[k, i])
    weights *= _f32(MODE_UNIT * WEIGHT_UNIT_MM)

    rough = np.empty_like(rest)
    flat = modes.reshape(-1)
    for patch in range(len(rest)):
        for i in range(_ROW):
            total = rest[patch, i]
            for j in range(PATCH_MODES):
                mode = np.uint64(patch * PATCH_MODES + j)
                total += weights[mode] * _f32(flat[mode * np.uint64(_ROW) + np.uint64(i)])
            rough[patch, i] = total
    return rough


@njit(fastmath={"reassoc", "contract"})
def exact_vertex(
    v: int, alpha: np.ndarray, mean: np.ndarray, basis: np.ndarray
) -> tuple[float, float, float]:
    """A vertex in the face model's frame, summed in the precision of `alpha`."""
    x = y = z = alpha.dtype.type(0)
    for k in range(len(alpha)):
        x += basis[v, 0, k] * alpha[k]
        y += basis[v, 1, k] * alpha[k]
        z += basis[v, 2, k] * alpha[k]
    return mean[v, 0] + x, mean[v, 1] + y, mean[v, 2] + z


@njit
def moved(motion: np.ndarray, x: float, y: float, z: float) -> tuple[float, float, float]:
    return (
        motion[0, 0] * x + motion[0, 1] * y + motion[0, 2] * z + motion[0, 3],
        motion[1, 0] * x + motion[1, 1] * y + motion[1, 2] * z + motion[1, 3],
        motion[2, 0] * x + motion[2, 1] * y + motion[2, 2] * z + motion[2, 3],
    )


@njit
def skin_points(
    alpha: np.ndarray, pose: np.ndarray, mean: np.ndarray, basis: np.ndarray, vertices: np.ndarray
) -> np.ndarray:
    """The chosen vertices of a posed face."""
    points = np.empty((len(vertices), 3))
    for i, v in enumerate(vertices):
        x, y, z = exact_vertex(v, alpha, mean, basis)
        points[i, 0], points[i, 1], points[i, 2] = moved(pose, x, y, z)
    return points


@njit
def compose(second: np.ndarray, first: np.ndarray, out: np.ndarray) -> None:
    for i in range(3):
        for j in range(4):
            out[i, j] = second[i, 3] if j == 3 else 0.0
            for k in range(3):
                out[i, j] += second[i, k] * first[k, j]


@njit
def _size(alpha: np.ndarray, pose: np.ndarray) -> float:
    """|alpha|, or NaN where the parameters are too wild for single precision."""
    size = np.sqrt((alpha * alpha).sum())
    return size if size + np.abs(pose).sum() < 1e12 else np.nan


@njit(inline="always")
def _rough_vertex(rough: np.ndarray, slot: int) -> tuple[float, float, float]:
    size = np.uint64(PATCH_SIZE)
    patch, i = np.uint64(slot) // size, np.uint64(slot) % size
    return rough[patch, i], rough[patch, i + size], rough[patch, i + size + size]


@njit(fastmath=True)
def _bounding_spheres(
    rough: np.ndarray, slack: np.ndarray, size: float, first: np.ndarray, corners: np.ndarray
) -> np.ndarray:
    """Centres and radii, (4, patch), of spheres that hold each patch's exact triangles."""
    spheres = np.empty((4, len(rough)), _f32)
    slack_bits = slack.view(np.int32)
    for patch in range(len(rough)):
        cx = cy = cz = _f32(0)
        for i in range(PATCH_SIZE):
            cx += rough[patch, i] / _f32(PATCH_SIZE)
            cy += rough[patch, PATCH_SIZE + i] / _f32(PATCH_SIZE)
            cz += rough[patch, 2 * PATCH_SIZE + i] / _f32(PATCH_SIZE)
        # Positive floats sort like their bits, and only an integer maximum is vectorised.
        farthest = doubt = np.int32(0)
        for i in range(PATCH_SIZE):
            x, y = rough[patch, i] - cx, rough[patch, PATCH_SIZE + i] - cy
            z = rough[patch, 2 * PATCH_SIZE + i] - cz
            farthest = max(farthest, _f32(x * x + y * y + z * z).view(np.int32))
            doubt = max(doubt, slack_bits[np.uint64(patch * PATCH_SIZE + i)])
        for c in range(first[patch, 0] + np.uint32(PATCH_SIZE), first[patch + 1, 0]):
            x, y, z = _rough_vertex(rough, corners[c])
            x, y, z = x - cx, y - cy, z - cz
            farthest = max(farthest, _f32(x * x + y * y + z * z).view(np.int32))
            doubt = max(doubt, slack_bits[corners[c]])
        radius = np.sqrt(np.int32(farthest).view(_f32)) + size * np.int32(doubt).view(_f32)
        spheres[0, patch], spheres[1, patch], spheres[2, patch] = cx, cy, cz
        spheres[3, patch] = radius + _ROUNDING_MM
    return spheres


@njit
def ray_frame(origin: np.ndarray, direction: np.ndarray, out: np.ndarray) -> None:
    """The motion that puts the ray on the z axis (the basis of Duff et al. 2017)."""
    length = np.sqrt(direction[0] ** 2 + direction[1] ** 2 + direction[2] ** 2)
    x, y, z = direction[0] / length, direction[1] / length, direction[2] / length
    sign = 1.0 if z >= 0 else -1.0
    a = -1 / (sign + z)
    out[0, 0], out[0, 1], out[0, 2] = 1 + sign * x * x * a, sign * x * y * a, -sign * x
    out[1, 0], out[1, 1], out[1, 2] = x * y * a, sign + y * y * a, -y
    out[2, 0], out[2, 1], out[2, 2] = x, y, z
    for i in range(3):
        out[i, 3] = -(out[i, 0] * origin[0] + out[i, 1] * origin[1] + out[i, 2] * origin[2])


@njit(inline="always")
def _single(motion: np.ndarray, row: int) -> tuple[float, float, float, float]:
    return _f32(motion[row, 0]), _f32(motion[row, 1]), _f32(motion[row, 2]), _f32(motion[row, 3])


@njit(inline="always")
def _along(row: tuple[float, float, float, float], x: float, y: float, z: float) -> float:
    return row[0] * x + row[1] * y + row[2] * z + row[3]


@njit(inline="always")
def _list_set(flags: np.ndarray, out: np.ndarray) -> int:
    """Write the indices of the set flags to `out`, and count them. Skips eight flags at a time."""
    count = np.uint64(0)
    for word, any_set in enumerate(flags.view(np.uint64)):
        if any_set:
            for bit in range(8):
                out[count] = 8 * word + bit
                count += flags[np.uint64(8 * word + bit)]
    return int(np.int64(count))


@njit(fastmath=True, forceinline=True)
def _spheres_on_ray(
    spheres: np.ndarray, ray: np.ndarray, met: np.ndarray, least: np.ndarray, patches: np.ndarray
) -> int:
    """How many spheres the ray meets. Lists them, and the least |depth| in each, nearest first."""
    across, up, forward = _single(ray, 0), _single(ray, 1), _single(ray, 2)
    for patch in range(spheres.shape[1]):
        x, y, z, radius = spheres[0, patch], spheres[1, patch], spheres[2, patch], spheres[3, patch]
        u, v = _along(across, x, y, z), _along(up, x, y, z)
        met[patch] = u * u + v * v <= radius * radius
    count = _list_set(met, patches)
    for at in range(count):
        patch = patches[at]
        x, y, z = spheres[0, patch], spheres[1, patch], spheres[2, patch]
        depth = abs(_along(forward, x, y, z)) - spheres[3, patch]
        while at and least[at - 1] > depth:
            least[at], patches[at] = least[at - 1], patches[at - 1]
            at -= 1
        least[at], patches[at] = depth, patch
    return count


@njit(inline="always")
def _sides(u: float, v: float, doubt: float) -> np.uint8:
    """On which sides of a ray a point certainly lies, a bit for each side."""
    return np.uint8((u > doubt) | (u < -doubt) << 1 | (v > doubt) << 2 | (v < -doubt) << 3)


@njit(fastmath=True, forceinline=True)
def _all_to_one_side(
    rough: np.ndarray,
    slack: np.ndarray,
    size: float,
    patch: int,
    borrowed: np.ndarray,
    ray: np.ndarray,
    sides: np.ndarray,
) -> bool:
    """Whether the ray certainly passes the patch by. Notes the sides of each corner."""
    across, up = _single(ray, 0), _single(ray, 1)
    growth, rounding, shared = _f32(size), _f32(_ROUNDING_MM), np.uint8(15)
    for i in range(PATCH_SIZE):
        x, y, z = rough[patch, i], rough[patch, PATCH_SIZE + i], rough[patch, 2 * PATCH_SIZE + i]
        doubt = slack[np.uint64(patch * PATCH_SIZE + i)] * growth + rounding
        side = _sides(_along(across, x, y, z), _along(up, x, y, z), doubt)
        sides[i], shared = side, np.uint8(shared & side)
    for i, slot in enumerate(borrowed):
        x, y, z = _rough_vertex(rough, slot)
        side = _sides(_along(across, x, y, z), _along(up, x, y, z), slack[slot] * growth + rounding)
        sides[np.uint64(PATCH_SIZE + i)], shared = side, np.uint8(shared & side)
    return shared != 0


@njit(nogil=True)
def ray_depths(
    alpha: np.ndarray,
    pose: np.ndarray,
    rough: np.ndarray,
    origins: np.ndarray,
    directions: np.ndarray,
    mean: np.ndarray,
    basis: np.ndarray,
    vertex: np.ndarray,
    slack: np.ndarray,
    first: np.ndarray,
    corners: np.ndarray,
    triangles: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Signed distance along each direction to where its line leaves the skin, and that triangle.

    Of several exits, the one nearest the origin counts. It is negative when the skin lies behind
    the origin, and MISS_MM when there is none within that distance.
    """
    if origins.shape != directions.shape or origins.shape[1] != 3:
        raise ValueError("origins and directions must both have the shape (ray, 3)")
    depths, hit = np.full(len(origins), MISS_MM), np.zeros((len(origins), 3), np.int64)
    size = _size(alpha, pose)
    if np.isnan(size):
        return depths, hit
    spheres = _bounding_spheres(rough, slack, size, first, corners)
    frame, ray = np.empty((3, 4)), np.empty((3, 4))
    met = np.zeros(-(-len(rough) // 8) * 8, np.uint8)
    least, patches = np.empty(len(met), _f32), np.empty(len(met), np.uint32)
    most = int((first[1:, 0] - first[:-1, 0]).max())
    sides, built, exact = np.empty(most, np.uint8), np.empty(most, np.bool_), np.empty((most, 3))

    for r in range(len(origins)):
        ray_frame(origins[r], directions[r], frame)
        compose(frame, pose, ray)
        for rank in range(_spheres_on_ray(spheres, ray, met, least, patches)):
            if least[rank] >= abs(depths[r]):
                break
            patch = patches[rank]
            start = first[patch, 0]
            borrowed = corners[start + PATCH_SIZE : first[patch + 1, 0]]
            if _all_to_one_side(rough, slack, size, patch, borrowed, ray, sides):
                continue
            built[:] = False
            for t in range(first[patch, 1], first[patch + 1, 1]):
                a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
                if sides[a] & sides[b] & sides[c]:
                    continue
                for corner in (a, b, c):
                    if not built[corner]:
                        built[corner] = True
                        x, y, z = exact_vertex(vertex[corners[start + corner]], alpha, mean, basis)
                        exact[corner, 0], exact[corner, 1], exact[corner, 2] = moved(ray, x, y, z)
                # Neighbours compute a shared edge alike, so no ray slips between them.
                wa = exact[b, 0] * exact[c, 1] - exact[b, 1] * exact[c, 0]
                wb = exact[c, 0] * exact[a, 1] - exact[c, 1] * exact[a, 0]
                wc = exact[a, 0] * exact[b, 1] - exact[a, 1] * exact[b, 0]
                if wa >= 0 and wb >= 0 and wc >= 0 and wa + wb + wc > 0:
                    depth = (wa * exact[a, 2] + wb * exact[b, 2] + wc * exact[c, 2]) / (
                        wa + wb + wc
                    )
                    if abs(depth) < abs(depths[r]):
                        depths[r] = depth
                        for i in range(3):
                            hit[r, i] = vertex[corners[start + triangles[t, i]]]
    return depths, hit


@njit(fastmath={"contract"})
def _interpolate(grid: np.ndarray, x: float, y: float, z: float) -> float:
    """Trilinear interpolation, in voxels. A point beyond the grid takes the value at its edge."""
    x = min(x, grid.shape[0] - 1.001) if x > 0 else 0.0  # also for a NaN
    y = min(y, grid.shape[1] - 1.001) if y > 0 else 0.0
    z = min(z, grid.shape[2] - 1.001) if z > 0 else 0.0
    i, j, k, one = np.uint32(x), np.uint32(y), np.uint32(z), np.uint32(1)
    x, y, z = x - i, y - j, z - k
    a = grid[i, j, k] * (1 - z) + grid[i, j, k + one] * z
    b = grid[i, j + one, k] * (1 - z) + grid[i, j + one, k + one] * z
    c = grid[i + one, j, k] * (1 - z) + grid[i + one, j, k + one] * z
    d = grid[i + one, j + one, k] * (1 - z) + grid[i + one, j + one, k + one] * z
    return ((a * (1 - y) + b * y) * (1 - x) + (c * (1 - y) + d * y) * x) / STEPS_PER_VOXEL


@njit(error_model="numpy")
def clearance(distance: np.ndarray, to_grid: np.ndarray, x: float, y: float, z: float) -> float:
    """How many millimetres a point lies outside an envelope."""
    voxels_per_mm = np.sqrt(to_grid[0, 0] ** 2 + to_grid[0, 1] ** 2 + to_grid[0, 2] ** 2)
    u, v, w = moved(to_grid, x, y, z)
    return _interpolate(distance, u, v, w) * (1 / voxels_per_mm)


@njit
def outward(
    distance: np.ndarray, to_grid: np.ndarray, x: float, y: float, z: float
) -> tuple[float, float, float]:
    """The gradient of `clearance`. Within a voxel, a small difference gives it."""
    here, step = clearance(distance, to_grid, x, y, z), 1e-6
    return (
        (clearance(distance, to_grid, x + step, y, z) - here) / step,
        (clearance(distance, to_grid, x, y + step, z) - here) / step,
        (clearance(distance, to_grid, x, y, z + step) - here) / step,
    )


@njit(nogil=True)
def clearances(points: np.ndarray, distance: np.ndarray, to_grid: np.ndarray) -> np.ndarray:
    out = np.empty(len(points))
    for p in range(len(points)):
        out[p] = clearance(distance, to_grid, points[p, 0], points[p, 1], points[p, 2])
    return out


@njit(fastmath=True)
def _nearest_nodes(
    rough: np.ndarray, motion: np.ndarray, shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Each rough vertex's nearest grid node, and the sum of its offsets from it along the axes."""
    nodes = np.empty(len(rough) * PATCH_SIZE, np.uint32)
    offsets = np.empty(len(nodes), _f32)
    nx, ny, nz = _f32(shape[0] - 1), _f32(shape[1] - 1), _f32(shape[2] - 1)
    to_x, to_y, to_z = _single(motion, 0), _single(motion, 1), _single(motion, 2)
    rows, columns = np.int32(shape[1]), np.int32(shape[2])
    for patch in range(len(rough)):
        for i in range(PATCH_SIZE):
            x, y = rough[patch, i], rough[patch, PATCH_SIZE + i]
            z = rough[patch, 2 * PATCH_SIZE + i]
            u = min(max(_along(to_x, x, y, z), _f32(0)), nx)
            v = min(max(_along(to_y, x, y, z), _f32(0)), ny)
            w = min(max(_along(to_z, x, y, z), _f32(0)), nz)
            a, b, c = np.rint(u), np.rint(v), np.rint(w)
            slot = np.uint64(patch * PATCH_SIZE + i)
            nodes[slot] = (np.int32(a) * rows + np.int32(b)) * columns + np.int32(c)
            offsets[slot] = abs(u - a) + abs(v - b) + abs(w - c)
    return nodes, offsets


@njit
def intrusions(
    alpha: np.ndarray,
    pose: np.ndarray,
    rough: np.ndarray,
    distance: np.ndarray,
    to_grid: np.ndarray,
    mean: np.ndarray,
    basis: np.ndarray,
    vertex: np.ndarray,
    slack: np.ndarray,
    outer: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """How deep, in millimetres, vertices of the outer skin lie inside an envelope, and which."""
    size = _size(alpha, pose)
    if np.isnan(size):
        return np.full(outer.sum(), MISS_MM), vertex[outer].astype(np.int64)
    motion = np.empty((3, 4))
    compose(to_grid, pose, motion)
    # The field changes by at most one voxel a step along each axis, so by sqrt(3) in any direction.
    voxels_per_mm = np.sqrt((to_grid[0, :3] ** 2).sum())
    growth = _f32(np.sqrt(3) * voxels_per_mm * size)
    nodes, offsets = _nearest_nodes(rough, motion, distance.shape)
    flat = distance.reshape(-1)

    # Three plain loops, so that the lookups overlap and the test is vectorised.
    at_node, close = np.empty(len(nodes), np.int8), np.empty(len(nodes), np.uint8)
    for slot in range(len(nodes)):
        at_node[slot] = flat[nodes[slot]]
    for slot in range(len(nodes)):
        limit = _f32(STEPS_PER_VOXEL) * (offsets[slot] + _f32(_ROUNDING_MM) + growth * slack[slot])
        close[slot] = (_f32(at_node[slot]) < limit) & outer[slot]

    count, doubtful = 0, _list_set(close, nodes)
    depths, inside = np.empty(doubtful), np.empty(doubtful, np.int64)
    for slot in nodes[:doubtful]:
        x, y, z = _rough_vertex(rough, slot)
        x, y, z = moved(motion, x, y, z)
        if _interpolate(distance, x, y, z) < growth * slack[slot] + _ROUNDING_MM:
            x, y, z = exact_vertex(vertex[slot], alpha, mean, basis)
            x, y, z = moved(motion, x, y, z)
            depths[count] = -_interpolate(distance, x, y, z) / voxels_per_mm
            inside[count] = vertex[slot]
            count += depths[count] > 0
    return depths[:count], inside[:count]
