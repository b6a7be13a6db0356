"""A cheap stand-in for the posterior, which steers the proposals.

It only proposes. The Metropolis test always uses the model's own density, so a poor guide costs
time and never changes the distribution that is sampled.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from faceskull.geometry.jit import njit
from faceskull.inference.inertia import Inertia
from faceskull.inference.quadratic import Gaussian
from faceskull.inference.slopes import DIGITS, WILD, Slopes

TIME_STEPS = (0.03, 0.1)  # the range; a quarter turn, pi / 2, reaches an independent draw
KICK_STEPS = (0.2, 0.14, 0.1, 0.07)
MAX_PUSH = 3.0
_ASTRAY = 2.0  # a gain in energy that the model's own slopes seldom give
_DIVERGED = 10.0  # a gain in energy that only an unstable glide has


@dataclass(frozen=True, eq=False)
class Guide:
    """A Gaussian, `mean + scale @ z` with `z` standard normal, cut by soft walls.

    A row (b, a) of `walls` pushes back where b + a @ q is negative, harder the more it is.
    With `slopes`, that is the density between the walls, and the Gaussian only sets the scale.
    """

    mean: np.ndarray
    scale: np.ndarray
    walls: np.ndarray
    push: np.ndarray  # each wall's strength, up to 1
    typical: np.ndarray  # (draw, parameter): points where the posterior is thought to lie
    slopes: Slopes | None = None
    kick_step: float = KICK_STEPS[0]  # the time between two looks at them
    leaps: tuple[np.ndarray, ...] = ()  # moves from one mode to another
    inertia: Inertia | None = None

    @classmethod
    def of(cls, gaussian: Gaussian) -> Guide:
        no_walls = np.empty((0, len(gaussian.mean) + 1))
        return cls(*gaussian, no_walls, np.empty(0), gaussian.mean[None])

    @property
    def gaussian(self) -> Gaussian:
        return Gaussian(self.mean, self.scale)

    def glide(
        self, q: np.ndarray, momentum: np.ndarray, time: float, gently: bool = False
    ) -> tuple[np.ndarray, float, np.ndarray]:
        """Where a particle at `q` ends after `time`, the Metropolis log ratio, and its momentum.

        In the Gaussian alone this is a preconditioned Crank-Nicolson move. The slopes bend it, and
        at a wall it bounces. `gently` makes the walls weak and the kicks small.
        """
        z, p = self._inverse_scale @ (q - self.mean), momentum.copy()
        walls = self._time_step, *self._white_walls, (0.15 if gently else 1) * self.push
        if self.slopes:
            kicks = int(time / self.kick_step * (2.5 if gently else 1)) + 1
            time /= kicks
            _glide(z, p, time / 2, *walls)
            for kick in range(kicks, 0, -1):
                gradient = self.slopes.gradient(_place(z, self.mean, self._single_scale))
                _kick(z, p, time, gradient, self._single_scale)
                _glide(z, p, time if kick > 1 else time / 2, *walls)
        else:
            _glide(z, p, time, *walls)
        return self.mean + self.scale @ z, (momentum @ momentum - p @ p) / 2, p

    def leap(self, q: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A symmetric proposal in another mode."""
        return q + rng.choice([-1, 1]) * self.leaps[rng.integers(len(self.leaps))]

    def draws(self, count: int, rng: np.random.Generator, spread: float = 1.0) -> np.ndarray:
        """Nearly independent draws, `spread` times as wide as the guide."""
        q = self.typical[-1] if self.slopes else self.typical.mean(axis=0)
        chain, burn_in, energy, failures = [], 10, self.energy(q), 0
        for momentum in spread * rng.standard_normal((burn_in + count, len(q))):
            new, log_ratio, _ = self.glide(q, momentum, np.pi / 2, gently=failures > 1)
            new_energy, failures = self.energy(new), failures + bool(self.slopes)
            limit = _ASTRAY * spread**4 if self.slopes else _DIVERGED + 0.1 * energy
            if new_energy - energy - log_ratio < limit:
                q, energy, failures = new, new_energy, 0
            elif failures > 3:  # it is wedged in the bone
                q, failures = rng.choice(self.typical), 0
                energy = self.energy(q)
            for _ in self.leaps[:4]:
                new_energy = self.energy(new := self.leap(q, rng))
                if new_energy - energy < spread**2 * rng.standard_exponential():
                    q, energy = new, new_energy
            chain.append(q)
        return np.array(chain[burn_in:])

    @cached_property
    def jumps(self) -> np.ndarray:
        """Row i moves parameter i by its standard deviation, and the others as they follow it."""
        covariance = self.scale @ self.scale.T
        return covariance / np.sqrt(np.diag(covariance))[:, None]

    def energy(self, q: np.ndarray) -> float:
        """The negative log density, less a constant."""
        z, depth = self._inverse_scale @ (q - self.mean), self._depths(q).clip(0)
        pushed = np.minimum(depth, MAX_PUSH)
        between = -self.slopes(q)[0] if self.slopes else z @ z / 2
        return between + self.push @ (pushed * (depth - pushed / 2))

    def _depths(self, q: np.ndarray) -> np.ndarray:
        return -self.walls[:, 0] - q @ self.walls[:, 1:].T

    @cached_property
    def _time_step(self) -> float:
        """Short enough for the walls that typically push at once."""
        stiffness = (self._depths(self.typical) > 0) @ (self._white_walls[1] ** 2).sum(axis=1)
        return float(np.clip(1.5 / np.sqrt(1 + np.quantile(stiffness, 0.75)), *TIME_STEPS))

    @cached_property
    def _inverse_scale(self) -> np.ndarray:
        return np.linalg.inv(self.scale)

    @cached_property
    def _single_scale(self) -> np.ndarray:
        return self.scale.astype(np.float32, order="C")

    @cached_property
    def _white_walls(self) -> tuple[np.ndarray, np.ndarray]:
        offsets, normals = self.walls[:, 0], self.walls[:, 1:]
        return offsets + normals @ self.mean, (normals @ self.scale).astype(np.float32)


@njit(fastmath=True)
def _place(z: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
    q, single = np.empty(len(z)), z.astype(np.float32)
    for i in range(len(z)):
        along = np.float32(0)
        for k in range(len(z)):
            along += scale[i, k] * single[k]
        q[i] = mean[i] + along
    return q


@njit(fastmath={"contract"})
def _kick(
    z: np.ndarray, p: np.ndarray, time: float, gradient: np.ndarray, scale: np.ndarray
) -> None:
    """The push of whatever in `gradient` is not the Gaussian's."""
    slope = np.zeros(len(z), np.float32)
    for i in range(len(z)):
        part = np.float32(gradient[i])
        for k in range(len(z)):
            slope[k] += part * scale[i, k]
    for k in range(len(z)):
        if abs(slope[k]) < WILD:
            p[k] += time * (z[k] + np.rint(slope[k] * 10.0**DIGITS) / 10.0**DIGITS)


@njit(fastmath=True)
def _glide(
    z: np.ndarray,
    p: np.ndarray,
    time: float,
    time_step: float,
    offsets: np.ndarray,
    normals: np.ndarray,
    push: np.ndarray,
) -> None:
    # Exact turns in the Gaussian alternate with kicks from the walls. The map is reversible and
    # keeps volume whatever the walls are, so only the momentum's density enters the ratio.
    steps = int(time / time_step) + 1
    step = time / steps
    cos, sin = np.cos(step / 2), np.sin(step / 2)
    single = np.empty(len(z), np.float32)
    for _ in range(steps):
        for k in range(len(z)):
            z[k], p[k] = cos * z[k] + sin * p[k], cos * p[k] - sin * z[k]
            single[k] = z[k]
        for wall in range(len(offsets)):
            along = np.float32(0)
            for k in range(len(z)):
                along += normals[wall, k] * single[k]
            depth = -(offsets[wall] + along)
            if depth > 0:
                kick = step * push[wall] * min(depth, MAX_PUSH)
                for k in range(len(z)):
                    p[k] += kick * normals[wall, k]
        for k in range(len(z)):
            z[k], p[k] = cos * z[k] + sin * p[k], cos * p[k] - sin * z[k]
