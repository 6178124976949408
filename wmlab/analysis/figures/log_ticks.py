"""Plain numbers, such as 0.01 and 0.2, at the ticks of logarithmic axes.

Matplotlib would typeset powers of ten as mathematics, which takes longer than drawing all the rest of a small figure.
"""

from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatterSciNotation


class PlainLogFormatter(LogFormatterSciNotation):
    """A formatter that labels the ticks which Matplotlib would label, and writes them as the tables write numbers."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        """Return the label of the tick at `x`."""
        return self.fix_minus(f"{x:g}") if super().__call__(x, pos) else ""


def write_plainly(figure: Figure) -> None:
    """Give plain labels to each logarithmic axis of the figure that has no labels of its own."""
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            if type(axis.get_major_formatter()) is LogFormatterSciNotation:
                axis.set_major_formatter(PlainLogFormatter())
            if type(axis.get_minor_formatter()) is LogFormatterSciNotation:
                axis.set_minor_formatter(PlainLogFormatter())
