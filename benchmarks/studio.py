"""Simulated photographs of landmarks, from 600 mm with a focal length of 2,000 pixels."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

TEN = ["pn", "enR", "enL", "ls", "cphL", "cphR", "chR", "chL", "exR", "exL"]  # the paper's


def template(data: Path) -> np.ndarray:
    """Bowman and Katina's average man, at those landmarks."""
    table = pd.read_csv(data / "data" / "projective" / "face_templates.csv")
    return table.query("group == 'male'").set_index("landmark").loc[TEN, [*"xyz"]].to_numpy()


def photographed(
    face: np.ndarray, n: int, rng: np.random.Generator, noise: float = 1.0, views: int = 2
) -> np.ndarray:
    """(observation, view, landmark, 2), of one face or of a face for each, from 10 to 25° aside."""
    angles = np.dstack(
        [
            np.linspace(-1, 1, views) * rng.uniform(10, 25, (n, views)),
            rng.uniform(-10, 10, (n, views)),
        ]
    )
    turns = Rotation.from_euler("yx", angles.reshape(-1, 2), degrees=True).as_matrix()
    turned = face[..., None, :, :] @ turns.reshape(n, views, 3, 3).mT
    pixels = 2000 * turned[..., :2] / (600 - turned[..., 2:])
    return pixels + noise * rng.standard_normal(pixels.shape)


def as_table(points: np.ndarray, landmarks: list[str]) -> pd.DataFrame:
    """Of points in space or in views, as the commands read them."""
    keys = ["observation", "view"][: points.ndim - 2]
    index = pd.MultiIndex.from_product(
        [*map(range, points.shape[:-2]), landmarks], names=[*keys, "landmark"]
    )
    return pd.DataFrame(
        points.reshape(len(index), -1), index, [*"xyz"][: points.shape[-1]]
    ).reset_index()
