from itertools import combinations

import numpy as np
import pytest

from hhmodel.search.paths import best_path, log_sum, posteriors


def case(rows, columns, mean=0.0):
    rng = np.random.default_rng(rows)
    odds = np.exp(rng.normal(mean, 1.5, (rows, columns))).astype(np.float32)
    return odds, rng.uniform(0.1, 1, (4, rows)), rng.uniform(0.1, 1, (4, columns))


def every_alignment(rows, columns):
    for size in range(1, min(rows, columns) + 1):
        yield from ((i, j) for i in combinations(range(rows), size) for j in combinations(range(columns), size))


@pytest.mark.parametrize("shape", [(1, 1), (1, 4), (5, 1), (6, 5)])
def test_sums_and_posteriors_are_those_of_all_alignments_written_out(shape):
    odds, query, template = case(*shape)
    total, expected = 0.0, np.zeros(shape)
    for i, j in every_alignment(*shape):
        weight = np.prod(odds[i, j], dtype=float)
        for k in range(len(i) - 1):
            steps = [(int(row > i[k] + 1), row, j[k]) for row in range(i[k] + 1, i[k + 1])]
            steps += [(2 + (column > j[k] + 1), i[k + 1] - 1, column) for column in range(j[k] + 1, j[k + 1])]
            weight *= np.prod([query[kind, row] * template[kind, column] for kind, row, column in steps])
        total += weight
        expected[i, j] += weight
    logged, posterior, *_ = posteriors(odds, query, template)
    assert logged == log_sum(odds, query, template) == pytest.approx(np.log(total))
    assert posterior == pytest.approx(expected / total, abs=1e-6)


def test_gap_counts_are_derivatives_where_rows_are_rescaled():
    odds, query, template = case(70, 60, mean=1.0)
    logged, _, query_counts, template_counts = posteriors(odds, query, template, True)
    _, along_query, along_template = case(70, 60)
    ahead, behind = (log_sum(odds, query * along_query**h, template * along_template**h) for h in (1e-5, -1e-5))
    slope = (query_counts * np.log(along_query)).sum() + (template_counts * np.log(along_template)).sum()
    assert logged > 100 and (ahead - behind) / 2e-5 == pytest.approx(slope, rel=1e-5)


def test_a_sum_far_beyond_the_range_of_floats():
    odds, gaps = np.where(np.eye(900), np.exp(12), 1e-3).astype(np.float32), np.full((4, 900), 0.1)
    logged, posterior, *_ = posteriors(odds, gaps, gaps)
    assert logged == pytest.approx(12 * 900, abs=0.1) and posterior == pytest.approx(np.eye(900), abs=1e-3)


def test_the_best_path_is_the_best_of_all():
    def worth(values, i, j):
        return (values[i, j] - 0.4).sum() - 0.05 * (i[-1] - i[0] + j[-1] - j[0] + 2 - 2 * len(i))

    for seed in range(10):
        values = np.random.default_rng(seed).random((5, 6))
        best = max(worth(values, *each) for each in every_alignment(5, 6))
        assert worth(values, *best_path(values, 0.4, 0.05)) == pytest.approx(best)
    assert len(best_path(np.zeros((3, 3)))[0]) == 0
