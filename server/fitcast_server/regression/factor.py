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
    shift = _typical_row(source, design)
    gram, tally = yield from design.reduce(source, partial(_gram, shift), add_into)
    _check_size(gram, tally, design)
    large = tally.used > design.width and tally.used * len(gram) > _SMALL
    if large and gram.diagonal().min() > _LEAST_SQUARES:
        growth = _growth(gram[:-1, :-1])
        if growth <= _FACTOR_GROWTH:
            triangle = _cholesky(gram)
            close_fit = gram[-1, -1] / _RESIDUAL_GROWTH > triangle[-1, -1] ** 2
            rough = growth > _SOLUTION_GROWTH or close_fit
            return Factor(_unshifted(triangle, shift), tally, independent=True, rough=rough)
    rows, _ = yield from design.reduce(source, partial(_householder, shift), stacked)
    triangle = np.pad(rows, ((0, len(gram) - len(rows)), (0, 0)))
    return Factor(_unshifted(triangle, shift), tally, independent=False, rough=True)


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


def _typical_row(source: Source, design: Design) -> Floats:
    """What to subtract from every row, so that offsets such as epoch seconds cost no digits.

    Medians are cells of the data, so a constant column becomes exactly zero.
    """
    shift = np.zeros(design.width + 1)
    if design.options.intercept:
        block = next(design.blocks(source.batches, Tally()), None)
        if block is not None:
            sample = block.cells[:: len(block.cells) // _SAMPLE_ROWS + 1, 1:]
            shift[1:] = np.sort(sample, axis=0)[len(sample) // 2]
    return shift


def _shifted(shift: Floats, block: Block) -> Floats:
    np.subtract(block.cells, shift, out=block.cells)
    return block.weighted()


def _unshifted(triangle: Floats, shift: Floats) -> Floats:
    # The shift is a multiple of the first column, which is zero below its first row.
    triangle[0] += triangle[0, 0] * shift
    return triangle


def _gram(shift: Floats, block: Block) -> Floats:
    cells = _shifted(shift, block)
    return cells.T @ cells


def _householder(shift: Floats, block: Block) -> Floats:
    return triangular(_shifted(shift, block))


@np.errstate(all="ignore")
def add_into(total: Floats, more: Floats) -> Floats:
    return np.add(total, more, out=total)


def _growth(gram: Floats) -> float:
    """How many times a solve with this matrix magnifies the rounding in it."""
    lengths = np.sqrt(gram.diagonal())
    least = float(np.linalg.eigvalsh(gram / lengths / lengths[:, None])[0])
    return 1 / least if least > 0 else np.inf


def _cholesky(gram: Floats) -> Floats:
    """The last column is done apart, since a perfect fit leaves it no pivot."""
    triangle = np.zeros_like(gram)
    lower = np.linalg.cholesky(gram[:-1, :-1])
    explained = solve_triangular(lower, gram[:-1, -1], lower=True)
    triangle[:-1, :-1], triangle[:-1, -1] = lower.T, explained
    triangle[-1, -1] = np.sqrt(max(gram[-1, -1] - explained @ explained, 0))
    return triangle


def _check_size(gram: Floats, tally: Tally, design: Design) -> None:
    squares = np.nan_to_num(gram.diagonal(), nan=np.inf)
    heavy = tally.weight > 1e150
    if heavy or squares.max() > 1e300:
        raise too_large(design.options.weight if heavy else design.owner(int(squares.argmax())))


def too_large(name: str) -> InvalidInput:
    return InvalidInput(f"column {quote(name)} holds numbers too large to square; rescale it")
