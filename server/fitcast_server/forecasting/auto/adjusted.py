"""A panel as the members see it: without the effects of its covariates, and with spikes marked."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from fitcast.table import Floats, Ints
from fitcast_server.forecasting.auto.effects import Effects
from fitcast_server.forecasting.auto.features import Lens
from fitcast_server.forecasting.auto.masked import Array, filled
from fitcast_server.forecasting.auto.members import Networks, Opinions, consult
from fitcast_server.forecasting.auto.origins import Origins
from fitcast_server.forecasting.auto.spikes import find_spikes
from fitcast_server.tables.panel import Panel


class Adjusted(Struct, frozen=True, eq=False):
    """With covariates, the original values are `panel.values * gain + shift`, point by point."""

    panel: Panel
    spikes: Array
    gain: Floats | None
    shift: Floats | None

    @classmethod
    def of(
        cls, panel: Panel, past: Ints, effects: Effects | None, seasons: tuple[int, ...]
    ) -> "Adjusted":
        """Each series' effects are those that its first `past` points show."""
        gain = shift = None
        if effects:
            panel, gain, shift = effects.remove(panel, past)
        else:
            panel = replace(panel, covariates=panel.covariates[:, :0])
        return cls(panel, find_spikes(panel, seasons), gain, shift)

    def origins(self, series: Ints, past: Ints, stop: Ints) -> Origins:
        return Origins(self.panel, series, past, stop, self.spikes)

    def consult(self, origins: Origins, lens: Lens, networks: Networks | None) -> Opinions:
        """The members' forecasts, with the effects put back."""
        opinions = consult(origins, lens, networks)
        if self.gain is None:
            return opinions
        ahead = np.arange(lens.horizon)
        gain = filled(origins.read(ahead, self.gain), 1.0)
        points = opinions.points * gain + filled(origins.read(ahead, self.shift))
        return replace(opinions, points=points, margins=opinions.margins * gain[:, None])
