"""The bounded pool of windows that networks learn from, however large the panel."""

from collections.abc import Sequence

import numpy as np

from fitcast.table import Floats
from fitcast_server.forecasting.auto.adjusted import Adjusted
from fitcast_server.forecasting.auto.features import Lens
from fitcast_server.forecasting.auto.masked import Array, filled, ratio
from fitcast_server.forecasting.auto.network import Network, widened
from fitcast_server.forecasting.auto.origins import Origins
from fitcast_server.training.plan import padded

Examples = dict[str, Array]

_MOST_CELLS, _MOST_ROWS = 2**26, 2**17
_FEW_ROWS = 4096
_COMMON_SHAPE = Network(inputs=152, paths=6, horizon=24)
_HEAVIEST_ROW = 10


def capacity(lens: Lens) -> int:
    """The most windows to hold at once, a power of two."""
    return min(_MOST_ROWS, 2 ** int(np.log2(_MOST_CELLS / lens.cells)))


def examples(adjusted: Adjusted, origins: Origins, lens: Lens, units: Floats) -> Examples:
    """A row an origin. `weights` turns a network's miss into its series' `units`; 0 if unknown."""
    seen, ahead = lens(origins), np.arange(lens.horizon)
    targets = ratio(origins.read(ahead) - seen.base, seen.scale, np.nan)
    weights = ratio(seen.scale, units[origins.series, None]) * ~np.isnan(targets)
    if adjusted.gain is not None:
        weights *= filled(origins.read(ahead, adjusted.gain))
    tables = {
        "inputs": seen.inputs,
        "paths": seen.paths,
        "sparse": seen.sparse,
        "targets": np.clip(filled(targets), -100, 100),
        "weights": weights,
    }
    return {name: table.astype(np.float32, copy=False) for name, table in tables.items()}


def shape_for(parts: Sequence[Examples]) -> Network:
    """Small jobs share one roomy shape, since compiling would take longer than training them."""
    snug = Network(parts[0]["inputs"].shape[1], *parts[0]["paths"].shape[1:])
    few = sum(len(part["inputs"]) for part in parts) <= _FEW_ROWS
    return _COMMON_SHAPE if few and _COMMON_SHAPE.holds(snug) else snug


def pooled(parts: Sequence[Examples], shape: Network) -> Examples:
    """Join `parts`, emptying them, into tables of the sizes that the compiled kernel expects."""

    def table(name: str, *sizes: int) -> Array:
        joined = np.concatenate([widened(part.pop(name), *sizes) for part in parts])
        return padded(joined, least=_FEW_ROWS)

    # Losses are means over the network's horizon, of which the task may use only a part.
    dilution = shape.horizon / parts[0]["weights"].shape[1]
    weights = table("weights", shape.horizon)
    if weights.any():
        weights = dilution * np.minimum(weights, _HEAVIEST_ROW * np.median(weights[weights > 0]))
    return {
        "inputs": table("inputs", shape.inputs),
        "paths": table("paths", shape.paths, shape.horizon),
        "sparse": table("sparse", 1) / dilution,
        "targets": table("targets", shape.horizon),
        "weights": weights,
    }
