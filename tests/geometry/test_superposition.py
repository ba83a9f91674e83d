import re
import shutil
import subprocess

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from hhmodel.geometry.superposition import fit, superpose_templates, tm_fit


def walk(rng, n):
    """A compact, stiff random chain with steps of 3.8 Å."""
    points, step = [np.zeros(3)], np.zeros(3)
    for _ in range(n - 1):
        step = 0.4 * step + rng.normal(size=3) - 0.03 * points[-1]
        step *= 3.8 / np.linalg.norm(step)
        points.append(points[-1] + step)
    return np.array(points)


def moved(rng, points):
    return Rotation.random(random_state=rng).apply(points) + rng.normal(size=3) * 30


@pytest.mark.parametrize("seed", range(10))
def test_fit_is_the_weighted_least_squares_rotation(seed):
    rng = np.random.default_rng(seed)
    mobile, weights = walk(rng, 30), rng.random(30)
    fixed = moved(rng, mobile * (-1) ** seed) + rng.normal(size=(30, 3))  # every other one is a mirror image
    rotation, shift = fit(mobile, fixed, weights)
    centres = [np.average(points, 0, weights) for points in (fixed, mobile)]
    expected = Rotation.align_vectors(fixed - centres[0], mobile - centres[1], weights)[0].as_matrix()
    assert rotation == pytest.approx(expected, abs=1e-7)
    assert rotation @ centres[1] + shift == pytest.approx(centres[0])


@pytest.mark.parametrize("n", [1, 2, 5])
def test_points_on_a_line_are_fitted_by_a_proper_rotation(n):
    line = np.outer(np.arange(n), [1.0, 0, 0])
    rotation, shift = fit(line, -line, np.ones(n))
    assert line @ rotation.T + shift == pytest.approx(-line)
    assert np.linalg.det(rotation) == pytest.approx(1)


@pytest.mark.parametrize("thorough", [False, True])
def test_tm_fit_follows_the_larger_rigid_part_and_ignores_absent_rows(thorough):
    rng = np.random.default_rng(0)
    fixed = walk(rng, 150)
    mobile = np.vstack([moved(rng, fixed[:100]), moved(rng, fixed[100:])])
    mobile[:5] = fixed[5:10] = np.nan
    tm, rotation, shift = tm_fit(mobile, fixed, 150, thorough)
    assert 90 / 150 <= tm < 100 / 150
    assert (mobile @ rotation.T + shift)[10:100] == pytest.approx(fixed[10:100], abs=0.3)
    assert tm_fit(mobile * np.nan, fixed, 150, thorough)[0] == 0


@pytest.mark.parametrize(("n", "noise", "pieces"), [(18, 0.3, 1), (40, 1, 2), (120, 1, 1), (120, 2, 4), (400, 3, 3)])
def test_tm_score_agrees_with_the_tmscore_program(needs, tmp_path, n, noise, pieces):
    needs(shutil.which("TMscore"), "the TMscore program (Debian: tm-align)")
    rng = np.random.default_rng(n + pieces)
    native = walk(rng, n).round(3)
    model = np.vstack([moved(rng, piece) for piece in np.array_split(native, pieces)])
    model = (model + noise * rng.normal(size=(n, 3))).round(3)
    model[2:4] = np.nan
    for name, points in ("model", model), ("native", native):
        rows = [(k, *p) for k, p in enumerate(points, 1) if not np.isnan(p[0])]
        text = "".join(f"ATOM  {k:5d}  CA  ALA A{k:4d}    {x:8.3f}{y:8.3f}{z:8.3f}\n" for k, x, y, z in rows)
        (tmp_path / f"{name}.pdb").write_text(text)
    output = subprocess.check_output(["TMscore", "model.pdb", "native.pdb"], cwd=tmp_path, text=True)
    expected = float(re.search(r"TM-score += *([\d.]+)", output)[1])
    # Both searches give a lower bound of one maximum; ours converges further.
    assert expected - 1e-4 <= tm_fit(model, native, n, True)[0] <= expected + 0.01


def test_templates_are_chained_through_shared_residues():
    rng = np.random.default_rng(1)
    whole = walk(rng, 200)
    spans = [(0, 60), (90, 150), (45, 105), (145, 200), (160, 200)]  # the second can be placed only after the third
    ca = np.full((len(spans), 200, 3), np.nan)
    for k, (first, end) in enumerate(spans):
        ca[k, first:end] = moved(rng, whole[first:end])
    rotations, shifts, group = superpose_templates(ca)
    placed = ca @ rotations.transpose(0, 2, 1) + shifts[:, None]
    assert group.tolist() == [0, 0, 0, 1, 1]
    assert placed[0, :60] == pytest.approx(ca[0, :60])
    assert np.linalg.norm(placed[1, 149] - placed[0, 0]) == pytest.approx(np.linalg.norm(whole[149] - whole[0]))
    assert placed[4, 160:] == pytest.approx(placed[3, 160:])
