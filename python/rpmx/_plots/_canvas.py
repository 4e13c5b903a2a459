"""What all plots share: colours, text, a grid of panels, and two ways to fill one."""

import textwrap
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rpmx._errors import ModelError, suggestion
from rpmx._extras import require
from rpmx._part import column_names
from rpmx._summary import _printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

Array = NDArray[Any]

# Okabe and Ito's colours. Except in traces, dashes or markers repeat what a colour says.
COLOURS = BLUE, RED, *_ = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#000000"
GREY = "#666666"
DASHES = "-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2))
MOST_GROUPS = 40
"""Of clusters or new rows in one figure."""
MOST_PANELS = 16
_MOST_CURVE_PANELS = 120


def plain(text: str, width: int = 34, lines: int = 3) -> str:
    """Wrapped, and never read as mathematics. Text that is too long loses its middle, as ends tell names apart."""
    text = _printable(text)
    for room in range(min(len(text), width * lines), -1, -1):
        kept = text if room == len(text) else f"{text[: room // 2]}…{text[len(text) - room // 2 :]}"
        if len(wrapped := textwrap.wrap(kept, width)) <= lines:
            break
    return "\n".join(wrapped).replace("$", r"\$")


def chosen(argument: str, names: Sequence[str], known: Collection[str]) -> Sequence[str]:
    """The names that the user asked for, all of which must be known."""
    names = column_names(f"`{argument}`", [names] if isinstance(names, str) else names)
    for name in names:
        if name not in known:
            raise ModelError(f"`{argument}`: this fit has no {name!r}. {suggestion(name, known)}")
    return names


def showing(shown: int, total: int, what: str) -> str:
    """A note for a title, if the figure leaves something out."""
    return f" Showing {shown:,} of {total:,} {what}." if shown < total else ""


def grid(count: int, title: str, size: tuple[float, float], columns: int = 3) -> tuple["Figure", list["Axes"]]:
    """A figure of `count` panels, each of `size` inches."""
    if not count:
        raise ModelError("There is nothing to plot. Give at least one name, row or time.")
    require("matplotlib", "plot")
    from rpmx._plots._figure import ShownFigure

    rows = -(-count // columns)
    columns = -(-count // rows)
    width = max(columns * size[0], 6.4)
    title = plain(title, int(10.5 * width), 4)
    figure = ShownFigure(figsize=(width, rows * size[1] + 0.9 + 0.2 * title.count("\n")), layout="constrained")
    figure.suptitle(title, fontsize=11)
    panels = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8)
    return figure, panels


def _characters(axes: "Axes") -> tuple[int, int]:
    """About how many fit across a panel, and up it."""
    figure, place = axes.get_figure(root=True), axes.get_subplotspec()
    assert figure is not None
    assert place is not None
    width, height = figure.get_size_inches() / place.get_geometry()[1::-1]
    return int(12 * (width - 0.5)), int(12 * (height - 0.9))


def label(axes: "Axes", title: str = "", x: str = "", y: str = "") -> None:
    across, up = _characters(axes)
    axes.set_title(plain(title, across), fontsize=9)
    axes.set_xlabel(plain(x, across), fontsize=9)
    axes.set_ylabel(plain(y, up), fontsize=9)


def legend(figure: "Figure", columns: int = 4) -> None:
    """One legend for all panels. Its labels are never the user's text, which matplotlib may hide."""
    entries = {
        name: handle for axes in figure.axes for handle, name in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns, frameon=False, fontsize=9)


def whole_ticks(axis: "Axis") -> None:
    from matplotlib.ticker import MaxNLocator

    axis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))


def _date_ticks(axis: "Axis", values: Array) -> None:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    if values.dtype.kind == "M":
        axis.set_major_formatter(ConciseDateFormatter(AutoDateLocator()))  # type: ignore[no-untyped-call]


@dataclass(frozen=True)
class Estimates:
    """One quantity in each group, with its interval and the value to compare it with."""

    name: str
    mean: Array
    lower: Array
    upper: Array
    reference: Any
    least: Any = 0.0
    """A difference from the reference that is too small to call one, or to magnify."""


def intervals(title: str, panels: Sequence[Estimates], groups: str, reference: str) -> "Figure":
    """A panel for each quantity, with the numbered groups along it."""
    count = len(panels[0].mean) if panels else 0
    shown = np.arange(min(count, MOST_GROUPS))
    title += showing(len(shown), count, f"{groups}s")
    figure, grid_ = grid(len(panels), title, *(((3.0, 2.3), 4) if count <= 12 else ((6.0, 2.0), 2)))
    for axes, panel in zip(grid_, panels, strict=True):
        above = panel.lower[shown] > panel.reference + panel.least
        below = panel.upper[shown] < panel.reference - panel.least
        axes.axhline(panel.reference, color=GREY, linestyle="--", linewidth=0.8, label=reference)
        styles = ("above", above, RED, "^"), ("below", below, BLUE, "v"), ("overlapping", ~(above | below), GREY, "o")
        for name, which, colour, marker in styles:
            at = shown[which]
            axes.vlines(at, panel.lower[at], panel.upper[at], color=colour)
            axes.plot(at, panel.mean[at], marker, color=colour, markersize=5, label=name)
        span = axes.yaxis.convert_units(panel.reference + np.array([-5, 5]) * panel.least)  # type: ignore[no-untyped-call]
        axes.update_datalim([(0, end) for end in span])
        axes.set_xticks(shown[:: 1 if count <= 24 else 2])
        axes.set_xlim(-0.6, len(shown) - 0.4)
        _date_ticks(axes.yaxis, panel.mean)
        label(axes, panel.name, groups)
    legend(figure)
    return figure


@dataclass(frozen=True)
class Curves:
    """One quantity along `x`, by (group, point). Text along `x` stands for levels."""

    x_name: str
    y_name: str
    x: Array
    y: Array
    band: Sequence[Array] = ()
    marked: bool = False
    joined: bool = True
    floor: float | None = None
    """Where the vertical axis starts, if not just below the values."""


def curves(title: str, quantities: Sequence[Curves], names: Sequence[str]) -> "Figure":
    """A few groups share each quantity's panel. More than colours can tell apart have a panel each."""
    together = len(names) <= len(COLOURS)
    kept = quantities[: MOST_PANELS if together else _MOST_CURVE_PANELS // len(names)]
    title += showing(len(kept), len(quantities), "quantities")
    groups = range(len(names))
    cells = [(curve, part) for curve in kept for part in ([[*groups]] if together else ([at] for at in groups))]
    figure, panels = grid(len(cells), title, *(((4.2, 3.6), 3) if together else ((2.4, 2.1), 5)))
    for index, (axes, (curve, part)) in enumerate(zip(panels, cells, strict=True)):
        _draw(axes, curve, part, names)
        if together:
            label(axes, "", curve.x_name, curve.y_name)
            continue
        # Every panel of a quantity spans all groups, so that they can be compared.
        axes.sharey(panels[index - part[0]])
        if len(kept) > 1:
            label(axes, names[part[0]], curve.x_name, curve.y_name)
        else:
            label(axes, names[part[0]])
    for axes, (curve, _) in zip(panels, cells, strict=True):
        axes.set_ylim(bottom=curve.floor, auto=None if curve.floor is None else False)
    if together and len(names) > 1:
        legend(figure, 3)
    elif not together and len(kept) == 1:
        figure.supxlabel(plain(kept[0].x_name, 100), fontsize=10)
        figure.supylabel(plain(kept[0].y_name, 50), fontsize=10)
    return figure


def _draw(axes: "Axes", curve: Curves, groups: Sequence[int], names: Sequence[str]) -> None:
    x = curve.x
    if x.dtype.kind == "U":
        _level_ticks(axes, x)
        x = np.arange(len(x))
    elif x.dtype.kind == "i":
        whole_ticks(axes.xaxis)
    for style, group in enumerate(groups):
        at, colour = np.broadcast_to(x, curve.y.shape)[group], COLOURS[style]
        band = [end[group] for end in curve.band]
        if not curve.joined:
            at = at + 0.6 * ((style + 0.5) / len(groups) - 0.5)
        if band and curve.joined:
            axes.fill_between(at, band[0], band[1], color=colour, alpha=min(0.15, 0.36 / len(groups)), linewidth=0)
        elif band:
            axes.vlines(at, band[0], band[1], color=colour)
        marker, dashes = "os^vDX"[style] if curve.marked else "", DASHES[style] if curve.joined else ""
        axes.plot(at, curve.y[group], color=colour, linestyle=dashes, marker=marker, markersize=4, label=names[group])
    _date_ticks(axes.xaxis, x)


def _level_ticks(axes: "Axes", levels: Array) -> None:
    across = _characters(axes)[0]
    at = np.arange(0, len(levels), -(-2 * len(levels) // across))
    room = across // len(at)
    crowded = room < min(10, max(map(len, levels)))
    names = [plain(str(level), *((20, 1) if crowded else (room, 3))) for level in levels[at]]
    axes.set_xticks(at, names, rotation=90 if crowded else 0)
    axes.set_xlim(-0.5, len(levels) - 0.5)
