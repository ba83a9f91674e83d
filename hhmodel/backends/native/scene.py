"""What the refiner sees of a built model: each residue's nearest neighbours, in the residue's own frame.

Training and prediction both go through `describe` and `advance`. A scene may hold several separate structures, such as
a batch of examples or the candidates for one loop.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hhmodel.backends.native.side_chains import place_side_chain
from hhmodel.backends.native.tables import tables
from hhmodel.chemistry import ATOM_NAMES, CA, CB, CHI_COUNT, GLY, SLOTS, C, N, O
from hhmodel.geometry.angles import CB_NORMAL, CB_TO_C, CB_TO_N, dihedral, place
from hhmodel.restraints.compiled import inner, kernel
from hhmodel.restraints.evidence import HALF_TURN
from hhmodel.restraints.vectors import Vector, add, cross, distance, dot, point, put, sub, unit

NEIGHBOURS, EDGE_FEATURES, SHAPE_FEATURES, HINTS = 24, 112, 48, 22
LOOSE, DRAFTED, UNPACKED, FIRMNESS = range(44, 48)  # the last columns of View.geometry
CHI_BINS = 24  # of 15°, or of 7.5° where half a turn changes nothing
KINDS = 21  # of a neighbour that the network does not run on: its amino acid, or none
CHI_STEP = np.where(HALF_TURN, np.pi, 2 * np.pi) / CHI_BINS  # (20, 4) radians; the first bin begins at 0

# Nine points stand for a residue. The last three are its γ atom and the two atoms that mark its side chain's end.
_C, _N, _CA, _O, _H, _CB, _GAMMA, _END, _OTHER_END = range(9)
_ENDS = (
    *("CB CB", "SG SG", "OD1 OD2", "OE1 OE2", "CE1 CE2", "CA CA", "ND1 NE2", "CD1 CG2", "NZ CD", "CD1 CD2"),
    *("SD CE", "OD1 ND2", "CD CG", "OE1 NE2", "NH2 NE", "OG OG", "OG1 CG2", "CG1 CG2", "NE1 CZ3", "OH CE1"),
)
_SIDE_SLOTS = np.array(
    [
        [min(CB + 1, len(names) - 1), *map(names.index, ends.split())]
        for names, ends in zip(ATOM_NAMES, _ENDS, strict=True)
    ]
)
_POLAR = np.array([[slot < len(names) and names[slot][0] in "NO" for slot in range(SLOTS)] for names in ATOM_NAMES])
_WELLS = np.radians([60.0, 180.0, 300.0])
_BURIAL, _BONDED = 11.0, 3.0  # Å: CA atoms this near bury a residue; the length of a hydrogen bond


class Scene(NamedTuple):
    """R residues. The network runs on those that are loose, drafted or unpacked; the others only surround them."""

    xyz: np.ndarray  # (R, 14, 3) float32 Å, changed by each round; NaN where a side chain is not known
    types: np.ndarray  # (R,) int64
    piece: np.ndarray  # (R,) int64, equal along each unbroken run of residues
    span: np.ndarray  # (R, 2) int64 first and one past the last residue of the structure that each belongs to
    loose: np.ndarray  # (R,) bool: the backbone is a guess, which no template supports
    drafted: np.ndarray  # (R,) bool: the backbone was built from the joint network's restraints
    unpacked: np.ndarray  # (R,) bool: the side chain is to be predicted
    firmness: np.ndarray  # (R,) float32 expected lDDT of a drafted residue; 1 if it is known, and 0 if only loose

    @property
    def active(self) -> np.ndarray:
        """(n,) the residues that the network runs on."""
        return np.flatnonzero(self.loose | self.drafted | self.unpacked)


def make_scene(
    xyz: np.ndarray,
    types: np.ndarray,
    piece: np.ndarray,
    loose: np.ndarray,
    unpacked: np.ndarray,
    drafted: np.ndarray | None = None,
    firmness: np.ndarray | None = None,
) -> Scene:
    """The scene of one structure, with a copy of its coordinates."""
    count = len(types)
    drafted = np.zeros(count, bool) if drafted is None else drafted
    firm = np.where(drafted, 0 if firmness is None else firmness, ~loose).astype(np.float32)
    span = np.full((count, 2), (0, count))
    return Scene(np.array(xyz, np.float32, order="C"), types, piece, span, loose, drafted, unpacked, firm)


def join_scenes(scenes: Sequence[Scene]) -> Scene:
    """One scene of structures that do not see each other."""
    joined = Scene(*map(np.concatenate, zip(*scenes, strict=True)))
    sizes = [len(scene.types) for scene in scenes]
    first = (np.cumsum(sizes) - sizes).repeat(sizes)
    return joined._replace(span=joined.span + first[:, None], piece=joined.piece + (joined.piece.max() + 1) * first)


class View(NamedTuple):
    """The n active residues as the network gets them in one round."""

    edges: np.ndarray  # (n, 24, 112) float32
    senders: np.ndarray  # (n, 24) int64 each neighbour's amino acid; for an active one, KINDS + its row
    geometry: np.ndarray  # (n, 48) float32 the residue's own geometry
    neighbours: np.ndarray  # (n, 24) int64 residues; the residue itself where there are too few
    axes: np.ndarray  # (n, 3, 3) float32 the rows are its frame's axes


class Setting(NamedTuple):
    """What stays the same through the rounds."""

    active: np.ndarray  # (n,) int64
    sender: np.ndarray  # (R,) int64, see View.senders
    steady: np.ndarray  # (R, 14, 3) float32 the atoms that were there at first, less the guessed ones
    marks: np.ndarray  # (R, 4) float32 burial, and the hydrogen bonds of N, O and the side chain; NaN until needed
    anchors: np.ndarray  # (R, 2) int64 the nearest residue on each side in the piece that is not loose, or -1


def set_up(scene: Scene) -> Setting:
    """Call once, before the first round."""
    active, sender, steady = scene.active, scene.types.copy(), scene.xyz.copy()
    sender[active] = KINDS + np.arange(len(active))
    steady[scene.loose] = steady[scene.unpacked, CB:] = np.nan
    index = np.arange(len(sender))
    left = np.maximum.accumulate(np.where(scene.loose, 0, index))
    right = np.minimum.accumulate(np.where(scene.loose, index[-1], index)[::-1])[::-1]
    anchors = np.stack([left, right], 1)
    anchors[scene.loose[anchors] | (scene.piece[anchors] != scene.piece[:, None]) | ~scene.loose[:, None]] = -1
    return Setting(active, sender, steady, np.full((len(sender), 4), np.nan, np.float32), anchors)


def describe(scene: Scene, setting: Setting) -> View:
    """The network's inputs for the coordinates as they now are."""
    count = len(setting.active)
    view = View(
        np.empty((count, NEIGHBOURS, EDGE_FEATURES), np.float32),
        np.empty((count, NEIGHBOURS), np.int64),
        np.zeros((count, SHAPE_FEATURES), np.float32),
        np.empty((count, NEIGHBOURS), np.int64),
        np.empty((count, 3, 3), np.float32),
    )
    points = _points(scene)
    _find_neighbours(scene, setting.active, np.ascontiguousarray(points[:, _CB].T), view.neighbours)
    _mark(scene, setting, view.neighbours)
    _describe_residues(scene, setting, points, view)
    _describe_edges(scene, setting, points, view)
    return view


@inner
def _ideal_cb(n: Vector, ca: Vector, c: Vector) -> Vector:
    to_n, to_c = sub(n, ca), sub(c, ca)
    return add(add(add(ca, cross(to_n, to_c), CB_NORMAL), to_n, CB_TO_N), to_c, CB_TO_C)


@inner
def _joined(piece: np.ndarray, i: int, j: int) -> bool:
    return 0 <= j < len(piece) and piece[i] == piece[j]


@kernel
def _points(scene: Scene) -> np.ndarray:
    """(R, 9, 3). CB is always the ideal one, since the real one would give χ1 away. It stands in for absent atoms."""
    xyz, types, piece = scene.xyz.reshape(-1, 3), scene.types, scene.piece
    points = np.empty((9 * len(types), 3), np.float32)
    for i in range(len(types)):
        n, ca, c = point(xyz, SLOTS * i + N), point(xyz, SLOTS * i + CA), point(xyz, SLOTS * i + C)
        cb, outwards = _ideal_cb(n, ca, c), unit(sub(n, ca))
        if _joined(piece, i, i - 1) and not math.isnan(xyz[SLOTS * (i - 1) + C, 0]):
            outwards = unit(add(outwards, unit(sub(n, point(xyz, SLOTS * (i - 1) + C))), 1.0))
        oxygen = c if math.isnan(xyz[SLOTS * i + O, 0]) else point(xyz, SLOTS * i + O)
        for k, here in enumerate((c, n, ca, oxygen, add(n, outwards, 1.0), cb)):
            put(points, 9 * i + k, here)
        for k in range(3):
            atom = SLOTS * i + _SIDE_SLOTS[types[i], k]
            absent = _SIDE_SLOTS[types[i], k] <= CB or math.isnan(xyz[atom, 0])
            put(points, 9 * i + _GAMMA + k, ca if types[i] == GLY else cb if absent else point(xyz, atom))
    return points.reshape(-1, 9, 3)


@kernel
def _find_neighbours(scene: Scene, active: np.ndarray, cb: np.ndarray, neighbours: np.ndarray) -> None:
    """The two residues on each side along the chain, then those with the nearest CB (3, R)."""
    squared, close = np.empty(cb.shape[1], np.float32), np.empty(cb.shape[1] + 1, np.int64)
    nearest, reach = np.empty(NEIGHBOURS, np.float32), 150.0
    for row, i in enumerate(active):
        first, end = scene.span[i]
        x, y, z, own = cb[0, first:end], cb[1, first:end], cb[2, first:end], squared[first:end]
        x0, y0, z0 = cb[0, i], cb[1, i], cb[2, i]
        for j in range(len(own)):
            own[j] = (x[j] - x0) * (x[j] - x0) + (y[j] - y0) * (y[j] - y0) + (z[j] - z0) * (z[j] - z0)
        for j in range(i - 2, i + 3):
            if _joined(scene.piece, i, j):
                squared[j] *= 0
        squared[i] = np.nan
        while True:  # the last residue's reach is a good guess at this one's, and leaves few to sort
            count = 0
            for j in range(len(own)):
                close[count] = first + j
                count += own[j] < reach
            if count >= NEIGHBOURS or reach > 1e6:
                break
            reach *= 1.6
        for k in range(NEIGHBOURS):
            nearest[k], neighbours[row, k] = np.inf, i
        for j in close[:count]:
            k = NEIGHBOURS - 1
            if squared[j] < nearest[k]:
                while k > 0 and nearest[k - 1] > squared[j]:
                    nearest[k], neighbours[row, k] = nearest[k - 1], neighbours[row, k - 1]
                    k -= 1
                nearest[k], neighbours[row, k] = squared[j], j
        reach = min(1.3 * nearest[-1] + 1, 1e4)


@kernel
def _mark(scene: Scene, setting: Setting, neighbours: np.ndarray) -> None:
    """Fill in the marks of residues that are seen for the first time. A buried N or O with no partner wants one."""
    steady, marks, types = setting.steady.reshape(-1, 3), setting.marks, scene.types
    ca = np.ascontiguousarray(setting.steady[:, CA])
    for i in np.concatenate((setting.active, neighbours.ravel())):
        if not math.isnan(marks[i, 0]):
            continue
        marks[i] = 0
        if scene.loose[i]:
            continue
        here, end = point(ca, i), _SIDE_SLOTS[types[i], 1]
        for j in range(scene.span[i, 0], scene.span[i, 1]):
            offset = sub(point(ca, j), here)
            if not dot(offset, offset) < _BURIAL**2:
                continue
            marks[i, 0] += 0.05
            for slot in range(SLOTS if abs(i - j) > 1 else 0):
                if _POLAR[types[j], slot]:
                    for k, own in enumerate((N, O, end)):
                        offset = sub(point(steady, SLOTS * i + own), point(steady, SLOTS * j + slot))
                        if dot(offset, offset) < (_BONDED + 1) ** 2 and (own != slot or own > CB):
                            bond = min(_BONDED + 1 - math.sqrt(dot(offset, offset)), 1.0)
                            marks[i, 1 + k] = max(marks[i, 1 + k], bond)


@inner
def _write(out: np.ndarray, at: int, axes: tuple[Vector, Vector, Vector], v: Vector, scale: float) -> None:
    """Three features: the vector in this frame, or nothing if it is not known."""
    if not math.isnan(v[0]):
        out[at], out[at + 1], out[at + 2] = scale * dot(axes[0], v), scale * dot(axes[1], v), scale * dot(axes[2], v)


@kernel
def _describe_residues(scene: Scene, setting: Setting, points: np.ndarray, view: View) -> None:
    flat = points.reshape(-1, 3)
    for row, i in enumerate(setting.active):
        out, at = view.geometry[row], 9 * i
        n, ca, c = point(flat, at + _N), point(flat, at + _CA), point(flat, at + _C)
        x = unit(sub(c, ca))
        z = unit(cross(x, sub(n, ca)))
        axes = (x, cross(z, x), z)
        for k in range(3):
            put(view.axes[row], k, axes[k])
        for k, own in enumerate((_O, _GAMMA, _END)):
            _write(out, 3 * k, axes, sub(point(flat, at + own), ca), 0.5)
        out[9] = 8 * (dot(x, unit(sub(n, ca))) + 0.36)  # the angle at CA, about its usual cosine
        for side, step in enumerate((-1, 1)):
            first, other = 10 + 15 * side, at + 9 * step
            if _joined(scene.piece, i, i + step) and not math.isnan(flat[other + _CA, 0]):
                near, far = (n, c) if step < 0 else (c, n)
                bonded, beyond = point(flat, other + (_C if step < 0 else _N)), point(flat, other + _CA)
                _write(out, first, axes, sub(bonded, near), 0.7)
                _write(out, first + 3, axes, sub(beyond, ca), 0.4)
                torsion, omega = dihedral(bonded, near, ca, far), dihedral(ca, near, bonded, beyond)
                out[first + 6], out[first + 7] = math.cos(torsion), math.sin(torsion)
                out[first + 8], out[first + 9] = math.cos(omega), 2 * math.sin(omega)
                out[first + 10] = math.tanh(distance(ca, beyond) - 3.8)
            anchor = setting.anchors[i, side]
            if anchor >= 0:
                _write(out, first + 11, axes, sub(point(flat, 9 * anchor + _CA), ca), 0.12)
                out[first + 14] = 2 / math.sqrt(abs(anchor - i))
        for k in range(4):
            out[40 + k] = setting.marks[i, k]
        out[LOOSE], out[DRAFTED] = scene.loose[i], scene.drafted[i]
        out[UNPACKED], out[FIRMNESS] = scene.unpacked[i], scene.firmness[i]


@kernel
def _describe_edges(scene: Scene, setting: Setting, points: np.ndarray, view: View) -> None:
    """Each feature is computed for all of a residue's neighbours at once, which lets the loops be vectorised."""
    flat, single = points.reshape(-1, 3), np.float32
    local, probes = np.empty((9, 3, NEIGHBOURS), single), np.empty((8, 3), single)
    out = np.empty((EDGE_FEATURES, NEIGHBOURS), single)
    width = view.neighbours.shape[1]
    for row, i in enumerate(setting.active):
        axes, ca = view.axes[row], point(flat, 9 * i + _CA)
        frame = (point(axes, 0), point(axes, 1), point(axes, 2))
        # The probes: five of its own points, and the places of its γ atom in the three wells of χ1
        for k, own in enumerate((_H, _O, _CB, _END, _OTHER_END)):
            _write(probes[k], 0, frame, sub(point(flat, 9 * i + own), ca), 1.0)
        for k in range(3):
            gamma = place(point(flat, 9 * i + _N), ca, point(flat, 9 * i + _CB), 1.52, 1.99, _WELLS[k])
            _write(probes[5 + k], 0, frame, sub(gamma, ca), 1.0)
        for k in range(width):
            j = view.neighbours[row, k]
            for p in range(9):
                x, y, z = flat[9 * j + p, 0] - ca[0], flat[9 * j + p, 1] - ca[1], flat[9 * j + p, 2] - ca[2]
                for axis in range(3):
                    local[p, axis, k] = axes[axis, 0] * x + axes[axis, 1] * y + axes[axis, 2] * z
            apart = j - i if scene.piece[i] == scene.piece[j] else 99
            for m, offset in enumerate((-4, -3, -2, -1, 1, 2, 3, 4)):
                out[96 + m, k] = apart == offset
            for m in range(4):
                out[104 + m, k] = setting.marks[j, m]
            out[108, k], out[109, k], out[110, k] = scene.loose[j], scene.unpacked[j], scene.firmness[j]
            out[111, k] = 4 / apart if abs(apart) > 4 else 0.0
            view.senders[row, k] = setting.sender[j] if j != i else KINDS - 1
        for k in range(width):
            x, y, z = local[_CA, 0, k], local[_CA, 1, k], local[_CA, 2, k]
            inverse = single(1) / np.sqrt(x * x + y * y + z * z + single(0.1))
            out[0, k], out[1, k], out[2, k] = x * inverse, y * inverse, z * inverse
        for axis in range(3):
            for k in range(width):
                out[3 + axis, k] = local[_CA, axis, k] * single(0.15)
            for m, p in enumerate((_C, _N, _O, _H, _CB, _GAMMA, _END, _OTHER_END)):
                scale = single(0.3 if p >= _END else 0.5)
                for k in range(width):
                    out[6 + 3 * m + axis, k] = (local[p, axis, k] - local[_CA, axis, k]) * scale
        for m in range(8):
            x0, y0, z0 = probes[m, 0], probes[m, 1], probes[m, 2]
            for p in range(8):
                xs, ys, zs, closeness = local[1 + p, 0], local[1 + p, 1], local[1 + p, 2], out[32 + 8 * m + p]
                for k in range(width):
                    squared = (xs[k] - x0) * (xs[k] - x0) + (ys[k] - y0) * (ys[k] - y0) + (zs[k] - z0) * (zs[k] - z0)
                    closeness[k] = single(768) / (single(256) + squared * squared)  # half its height at 4 Å
        for k in range(width):  # hydrogen bonds of the main chain, in both directions
            given, taken = out[32 + _O - 1, k] * single(1 / 3), out[32 + 8 + _H - 1, k] * single(1 / 3)
            out[30, k], out[31, k] = single(3) * given**8, single(3) * taken**8
        for k in range(width):
            edge = view.edges[row, k]
            for m in range(EDGE_FEATURES):
                edge[m] = out[m, k]
            if view.neighbours[row, k] == i:
                edge[:] = 0


def advance(scene: Scene, setting: Setting, places: np.ndarray, chi_logits: np.ndarray) -> None:
    """Put the active residues where a round wants their N, CA, C and O (n, 4, 3), with the likeliest side chains."""
    _advance(scene, setting.active, places, chi_logits, tables().anchors, tables().internal)


@kernel
def _advance(
    scene: Scene, active: np.ndarray, places: np.ndarray, logits: np.ndarray, anchors: np.ndarray, internal: np.ndarray
) -> None:
    xyz, chi = scene.xyz.reshape(-1, 3), np.zeros(4)
    for row, i in enumerate(active):
        kind, base = scene.types[i], SLOTS * i
        if scene.loose[i] or scene.drafted[i]:
            # A mean of several likely places has shrunken bonds: only its directions are kept.
            ca = point(places[row], CA)
            to_n, to_c = unit(sub(point(places[row], N), ca)), unit(sub(point(places[row], C), ca))
            between, across = unit(add(to_n, to_c, 1.0)), unit(sub(to_c, to_n))
            c = add(add(ca, between, 0.864), across, 1.257)  # 1.525 and 1.459 Å from CA, 111° apart
            put(xyz, base + N, add(add(ca, between, 0.826), across, -1.202))
            put(xyz, base + CA, ca)
            put(xyz, base + C, c)
            put(xyz, base + O, add(c, unit(sub(point(places[row], O), point(places[row], C))), 1.231))
        if not scene.unpacked[i] or kind == GLY:
            continue
        put(xyz, base + CB, _ideal_cb(point(xyz, base + N), point(xyz, base + CA), point(xyz, base + C)))
        well = 0
        for turn in range(CHI_COUNT[kind]):
            best = 0  # by hand: a kernel with NumPy's argmax makes Numba import SciPy whenever it is loaded
            for k in range(CHI_BINS):
                best = k if logits[row, turn, well, k] > logits[row, turn, well, best] else best
            chi[turn], well = (best + 0.5) * CHI_STEP[kind, turn], 3 * best // CHI_BINS
        xyz[base + CB + 1 : base + SLOTS] = np.nan
        place_side_chain(xyz, base, kind, chi, anchors, internal)
