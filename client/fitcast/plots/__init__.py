"""Pictures of results, with Matplotlib. Results import this only when asked to plot."""

from importlib.util import find_spec

from fitcast.errors import MissingExtra

if find_spec("matplotlib") is None:
    raise MissingExtra.of("plot", "plotting")
