"""The data, reduced to a triangle with the same least-squares solutions.

The factor R of the weighted design and target has `|R @ [b, -1]| = |weighted residuals|` for every
`b`. The Cholesky factor of the Gram matrix gives it several times faster than Householder's QR,
but squares the condition number, so it is used only where that costs few digits.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from fitcast.errors import InvalidInput, quote
from fitcast.table import Floats
from fitcast_server.regression.design import Block, Design, Tally
from fitcast_server.regression.options import LARGEST
from fitcast_server.regression.passes import Source
from fitcast_server.training.epoch import Training

# The most that the Gram route may magnify rounding: for the factor and so the standard errors, for
# coefficients that are not refined, and for the residual sum of squares, likewise.
_FACTOR_GROWTH, _SOLUTION_GROWTH, _RESIDUAL_GROWTH = 1e5, 1e3, 1e6
# Below this many cells the exact route takes a few milliseconds, so it is always taken.
_SMALL = 2**18
# Squares any smaller have lost digits to underflow.
_LEAST_SQUARES = 1e-280
_SAMPLE_ROWS = 255


class Factor(NamedTuple):
    """triangle: (width + 1, width + 1), upper.

    independent: whether the columns are known to be far from aliased.
    rough: whether a solution from the triangle alone is worth refining.
    """

    triangle: Floats
    tally: Tally
    independent: bool
    rough: bool


def factorise(source: Source, design: Design) -> Training[Factor]:
    shift, guess = _preview(source, design)
    gram, tally = yield from design.reduce(source, partial(_gram, shift, guess), add_into)
    _check_sizes(np.maximum(np.sqrt(gram.diagonal()), np.abs(shift)), tally, design)
    large = tally.used > design.width and tally.used * len(gram) > _SMALL
    triangle = _cholesky(gram) if large else None
    if triangle is not None and (growth := _growth(gram)) <= _FACTOR_GROWTH:
        rough = growth > _SOLUTION_GROWTH or _fits_closely(gram, triangle)
        if guess is not None:
            triangle[:, -1] += triangle[:, :-1] @ guess
        return Factor(_unshifted(triangle, shift), tally, independent=True, rough=rough)
    rows, _ = yield from design.reduce(source, partial(_householder, shift), stacked)
    triangle = _unshifted(np.pad(rows, ((0, len(gram) - len(rows)), (0, 0))), shift)
    _check_sizes(norms(triangle), tally, design)
    return Factor(triangle, tally, independent=False, rough=True)


def triangular(rows: Floats) -> Floats:
    """The R of a QR factorisation. NumPy's releases the interpreter lock, and SciPy's does not."""
    return np.asarray(np.linalg.qr(rows, mode="r"))


def stacked(upper: Floats, lower: Floats) -> Floats:
    """The factor of the rows of both."""
    return triangular(np.concatenate([upper, lower]))


def norms(matrix: Floats) -> Floats:
    """The length of each column, even where its square is out of range."""
    lengths: Floats = np.hypot.reduce(matrix, axis=0, initial=0.0)
    return lengths


@np.errstate(all="ignore")
def _preview(source: Source, design: Design) -> tuple[Floats, Floats | None]:
    """What the first block suggests subtracting from every row, so that no digits cancel later.

    One is a typical row, for offsets such as epoch seconds. It holds medians, which are cells of
    the data, so a constant column becomes exactly zero. The other, if the block is fitted almost
    perfectly, is the prediction of its weights.
    """
    shift = np.zeros(design.width + 1)
    block = next(design.blocks(source.batches, Tally()), None)
    if block is None:
        return shift, None
    if design.options.intercept:
        sample = block.cells[:: len(block.cells) // _SAMPLE_ROWS + 1, 1:]
        shift[1:] = np.sort(sample, axis=0)[len(sample) // 2]
    if len(block.cells) < 2 * design.width:
        return shift, None
    gram = _gram(shift, None, block)
    triangle = _cholesky(gram)
    if triangle is None or not _fits_closely(gram, triangle) or _growth(gram) > _SOLUTION_GROWTH:
        return shift, None
    return shift, solve_triangular(triangle[:-1, :-1], triangle[:-1, -1])


def _shifted(shift: Floats, block: Block) -> Floats:
    np.subtract(block.cells, shift, out=block.cells)
    return block.weighted()


def _unshifted(triangle: Floats, shift: Floats) -> Floats:
    # The shift is a multiple of the first column, which is zero below its first row.
    triangle[0] += triangle[0, 0] * shift
    return triangle


def _gram(shift: Floats, guess: Floats | None, block: Block) -> Floats:
    cells = _shifted(shift, block)
    if guess is not None:
        cells[:, -1] -= cells[:, :-1] @ guess
    return cells.T @ cells


def _householder(shift: Floats, block: Block) -> Floats:
    return triangular(_shifted(shift, block))


@np.errstate(all="ignore")
def add_into(total: Floats, more: Floats) -> Floats:
    return np.add(total, more, out=total)


def _cholesky(gram: Floats) -> Floats | None:
    """The factor, if the matrix is in range and the design's part of it is positive definite."""
    if not (len(gram) > 1 and np.isfinite(gram).all() and gram.diagonal().min() > _LEAST_SQUARES):
        return None
    try:
        lower = np.linalg.cholesky(gram[:-1, :-1])
    except np.linalg.LinAlgError:
        return None
    # The target's column is done apart, since a perfect fit leaves it no pivot.
    explained = solve_triangular(lower, gram[:-1, -1], lower=True)
    triangle = np.zeros_like(gram)
    triangle[:-1, :-1], triangle[:-1, -1] = lower.T, explained
    triangle[-1, -1] = np.sqrt(max(gram[-1, -1] - explained @ explained, 0))
    return triangle


def _growth(gram: Floats) -> float:
    """How many times a solve with the design's part of this matrix magnifies its rounding."""
    lengths = np.sqrt(gram.diagonal()[:-1])
    least = float(np.linalg.eigvalsh(gram[:-1, :-1] / lengths / lengths[:, None])[0])
    return 1 / least if least > 0 else np.inf


def _fits_closely(gram: Floats, triangle: Floats) -> bool:
    """Whether the residuals' squares are the small difference of two large sums."""
    return bool(gram[-1, -1] / _RESIDUAL_GROWTH > triangle[-1, -1] ** 2)


def _check_sizes(sizes: Floats, tally: Tally, design: Design) -> None:
    """Refuse a column, other than one of zeros, whose squares a float cannot hold."""
    if not 1 / LARGEST <= tally.weight <= LARGEST:
        raise out_of_range(design.options.weight, large=tally.weight > 1)
    large, small = ~(sizes <= LARGEST), (sizes > 0) & (sizes < 1 / LARGEST)
    for column in np.flatnonzero(large | small).tolist():
        raise out_of_range(design.owner(column), large=large[column])


def out_of_range(name: str, *, large: bool) -> InvalidInput:
    size = "large" if large else "small"
    return InvalidInput(f"column {quote(name)} holds numbers too {size} to square; rescale it")
