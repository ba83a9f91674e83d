"""Find where a loop lies between known residues, by letting the refiner fold many rough ones."""

from dataclasses import replace

import numpy as np

from hhmodel.backends.native.refiner import Opinion, consult
from hhmodel.backends.native.scene import Scene, join_scenes, make_scene
from hhmodel.backends.native.sketches import common_torsions, sketch_stretch
from hhmodel.chemistry import CA, CB

LONGEST = 24  # residues; the refiner was trained on up to 18
# These three were tuned on loops of held-out chains.
SURVIVORS = (0.5, 0.25, 0.0)  # share of the starts that go on after each pass through the refiner
TRUST = 6.0  # a loop's weight falls with this power of its expected error
WIDTH = 3.0  # expected errors from the central loop at which another's weight has fallen to 1 / e
_MIXED = 4  # loops whose φ and ψ are pooled
_CA_CONTACT, _BLOCKED = 3.8, 0.5  # Å from a CA to an obstacle; Å of doubt for each Å that it comes nearer
_SKETCH_TRIES = 16  # as in training
_SURROUNDINGS = 14.0  # Å beyond the loop's reach from which a residue can still be among its neighbours


def _scene(xyz: np.ndarray, types: np.ndarray, chain: np.ndarray, loose: np.ndarray) -> Scene:
    """The loop, and the residues that are near enough to its anchors to matter."""
    first, last = np.flatnonzero(loose)[[0, -1]]
    ends = [i for i in (first - 1, last + 1) if 0 <= i < len(chain) and chain[i] == chain[first]]
    apart = np.linalg.norm(xyz[:, CA, None] - xyz[ends, CA], axis=2).mean(1)
    kept = np.flatnonzero(loose | (apart < 3.2 * (loose.sum() + 1) / len(ends) + _SURROUNDINGS))
    piece = np.cumsum((np.diff(kept, prepend=-2) > 1) | (np.diff(chain[kept], prepend=-1) > 0))
    return make_scene(xyz[kept], types[kept], piece, loose[kept], loose[kept])


def _sketched(scene: Scene, rng: np.random.Generator) -> np.ndarray:
    xyz, piece = scene.xyz.copy(), scene.piece
    first, last = np.flatnonzero(scene.loose)[[0, -1]].tolist()
    left, right = (
        first > 0 and piece[first - 1] == piece[first],
        last + 1 < len(piece) and piece[last + 1] == piece[last],
    )
    xyz[scene.loose] = np.nan
    torsions = common_torsions(scene.types[first - left : last + 1 + right], _SKETCH_TRIES, rng)
    sketch_stretch(xyz, first, last + 1, bool(left), bool(right), torsions)
    return xyz


def _fold(scene: Scene, starts: list[np.ndarray]) -> tuple[list[Opinion], list[np.ndarray]]:
    """The refiner's opinion of the scene's loop from each of these starts, and the coordinates that it ends with."""
    joined = join_scenes([scene._replace(xyz=xyz) for xyz in starts])
    joined.xyz[joined.loose, CB:] = np.nan
    opinion, length = consult(joined), scene.loose.sum()
    return [opinion[length * n : length * (n + 1)] for n in range(len(starts))], np.split(joined.xyz, len(starts))


def _doubt(opinion: Opinion, obstacles: np.ndarray) -> float:
    """Å: the error that the refiner expects of its loop, and more for lying in atoms that it does not see."""
    apart = np.linalg.norm(opinion.places[:, CA, None] - obstacles, axis=2).min(1, initial=np.inf)
    return float(opinion.mean_error.mean() + _BLOCKED * (_CA_CONTACT - apart).clip(0).sum())


def _consensus(opinions: list[Opinion], doubts: np.ndarray) -> Opinion:
    """The weighted mean of the loops that lie near the one that is most like the trusted others."""
    places, weights = np.array([opinion.places for opinion in opinions]), (doubts / doubts.min()) ** -TRUST
    apart = np.sqrt(np.square(places[:, None] - places).sum(-1).mean((2, 3)))
    centre = int((apart @ weights).argmin())
    weights = weights * np.exp(-((apart[centre] / (WIDTH * doubts[centre])) ** 2))
    weights = (weights / weights.sum()).astype(np.float32)

    def mean(name: str) -> np.ndarray:
        return np.tensordot(weights, [getattr(opinion, name) for opinion in opinions], 1)

    best = np.argsort(-weights)[:_MIXED]
    shares = weights[best] / weights[best].sum()
    return replace(
        opinions[centre],
        **{name: mean(name) for name in ("places", "mean_error", "typical_error", "cis", "chi")},
        basin_weights=np.hstack([share * opinions[k].basin_weights for k, share in zip(best, shares, strict=True)]),
        basin_centres=np.hstack([opinions[k].basin_centres for k in best]),
        basin_sharpness=np.hstack([opinions[k].basin_sharpness for k in best]),
    )


def candidates(
    scene: Scene, obstacles: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[list[Opinion], np.ndarray]:
    """The loops that survive from `count` starts, and the doubt about each. Each pass goes on where the last ended."""
    starts = [_sketched(scene, rng) for _ in range(count)]
    for share in SURVIVORS:
        opinions, ends = _fold(scene, starts)
        doubts = np.array([_doubt(opinion, obstacles) for opinion in opinions])
        starts = [ends[k] for k in np.argsort(doubts)[: max(int(share * count), 1)]]
    return opinions, doubts


def search(
    xyz: np.ndarray,
    types: np.ndarray,
    chain: np.ndarray,
    loose: np.ndarray,
    obstacles: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> Opinion:
    """Where the `loose` stretch (L,) of a structure (L, 14, 3) lies, judged from `count` rough starts."""
    scene = _scene(xyz, types, chain, loose)
    near = np.linalg.norm(obstacles - np.nanmean(scene.xyz[:, CA], 0), axis=1) < 3.2 * loose.sum() + _SURROUNDINGS
    return replace(_consensus(*candidates(scene, obstacles[near], count, rng)), residues=np.flatnonzero(loose))
