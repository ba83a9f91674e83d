"""Draw the example's model, coloured by confidence, over its crystal structure: python benchmarks/picture.py"""

from pathlib import Path

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, to_rgb
from matplotlib.figure import Figure
from PIL import Image
from scipy.interpolate import CubicSpline
from scipy.ndimage import binary_dilation, binary_opening

import hhmodel
from hhmodel.chemistry import CA, C, O
from hhmodel.data import EXAMPLE
from hhmodel.formats.structure import read_chain
from hhmodel.geometry.angles import backbone_torsions
from hhmodel.geometry.superposition import tm_fit

PICTURE = Path(__file__).parents[1] / "docs" / "model.png"
ALONG, AROUND = 24, 40  # faces per residue, and around the ribbon
CONFIDENCE = LinearSegmentedColormap.from_list(
    "confidence",
    [(0, "#ff7d45"), (0.45, "#ff7d45"), (0.6, "#ffdb13"), (0.75, "#65cbf3"), (0.92, "#1565e0"), (1, "#0053d6")],
)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def cartoon(xyz: np.ndarray, colours: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
    """Corners (F, 4, 3) and shaded colours (F, 3) of the faces of a ribbon that turn towards the viewer, along z."""
    phi, psi, _ = np.degrees(backbone_torsions(xyz)).T
    helix = binary_dilation(binary_opening((abs(phi + 65) < 35) & (abs(psi + 38) < 35), np.ones(4)))
    strand = binary_opening((phi < -70) & (abs(psi - 135) < 45), np.ones(3)) & ~helix
    ca, side = xyz[:, CA].copy(), unit(xyz[:, O] - xyz[:, C])
    ca[strand] = ((np.roll(ca, 1, 0) + 2 * ca + np.roll(ca, -1, 0)) / 4)[strand]  # iron out the pleats
    side *= np.cumprod(np.append(1, np.sign((side[1:] * side[:-1]).sum(1))))[:, None]
    knots, t = np.arange(len(ca)), np.linspace(0, len(ca) - 1, ALONG * len(ca))
    path = CubicSpline(knots, ca)
    up = unit(np.cross(path(t, 1), CubicSpline(knots, side)(t)))
    across = unit(np.cross(up, path(t, 1)))
    width = np.interp(t, knots, np.where(helix | strand, 1.25, 0.3))[:, None, None]
    turn = np.linspace(0, 2 * np.pi, AROUND + 1)[:, None]
    skin = path(t)[:, None] + size * (width * np.cos(turn) * across[:, None] + 0.3 * np.sin(turn) * up[:, None])
    faces = np.stack([skin[:-1, :-1], skin[:-1, 1:], skin[1:, 1:], skin[1:, :-1]], 2)
    normal = unit(np.cross(faces[:, :, 2] - faces[:, :, 0], faces[:, :, 3] - faces[:, :, 1]))
    lit = np.clip(normal @ unit(np.array([-0.3, 0.4, 1])), 0, 1)[..., None]
    base = np.column_stack([np.interp(t[1:], knots, channel) for channel in colours.T])[:, None]
    front = normal[..., 2] > -0.2
    return faces[front], np.clip(base * (0.45 + 0.55 * lit) + 0.22 * lit**25, 0, 1)[front]


def render(model: np.ndarray, confidence: np.ndarray, native: np.ndarray, path: Path) -> None:
    _, rotation, shift = tm_fit(model[:, CA].astype(float), native[:, CA].astype(float), len(native), True)
    centre = native[:, CA].mean(0)
    view = np.linalg.svd(native[:, CA] - centre, full_matrices=False)[2]  # the longest axis lies across the picture
    view[2] *= np.linalg.det(view)  # never a mirror image
    parts = [
        cartoon((model @ rotation.T + shift - centre) @ view.T, CONFIDENCE(confidence / 100)[:, :3], 1.0),
        # Set back a little, so that the two do not interleave where they coincide
        cartoon((native - centre) @ view.T - [0, 0, 2.0], np.tile(to_rgb("#dcdcdc"), (len(native), 1)), 0.9),
    ]
    faces, colours = (np.concatenate(each) for each in zip(*parts, strict=True))
    order = np.argsort(faces[..., 2].mean(1))
    fog = np.linspace(0.5, 0, len(order))[:, None] ** 1.5
    colours = colours[order] * (1 - fog) + fog
    low, high = faces.min((0, 1)) - 1, faces.max((0, 1)) + 1
    figure = Figure(figsize=(10, 10 * (high - low)[1] / (high - low)[0]))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    axes.set_axis_off()
    axes.add_collection(PolyCollection(faces[order, :, :2], facecolors=colours, edgecolors=colours, linewidths=0.4))
    figure.savefig(path, dpi=200)
    Image.open(path).convert("RGB").reduce(2).quantize(256, kmeans=1).save(path, optimize=True)


if __name__ == "__main__":
    best = hhmodel.build(EXAMPLE / "query.hhr", templates=EXAMPLE / "templates").model
    assert best.confidence is not None
    render(best.xyz, best.confidence, read_chain(EXAMPLE / "native.pdb.gz").xyz, PICTURE)
