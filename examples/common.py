"""What the examples on real data share: their tables, options and style of figure."""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73")
SAMPLING = {"seed": 1, "threads": 1}

_HERE = Path(__file__).parent


def read(name):
    return pl.read_csv(_HERE / "data" / f"{name}.csv", null_values="NA", infer_schema_length=None)


def figure_path(name, description):
    """Where the command line says that the figure goes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--out", type=Path, default=_HERE.parent / "docs" / "figures", help="the figure's folder")
    folder = parser.parse_args().out
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{name}.png"


def panels(layout, size, **options):
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplot_mosaic(layout, **options)
    for panel in axes.values():
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def band(panel, curve, column, colour, label):
    """A curve over time, inside its interval."""
    panel.fill_between(curve["time"], curve["lower"], curve["upper"], color=colour, alpha=0.15, linewidth=0)
    panel.plot(curve["time"], curve[column], color=colour, label=label)


def cluster_profiles(axes, clusters, titles, smallest=15):
    """A panel for each quantity in `titles`, with a row for each cluster that is not tiny."""
    clusters = clusters.filter(pl.col("size") >= smallest).sort(f"{next(iter(titles))}_mean")
    rows = np.arange(clusters.height)
    for name, title in titles.items():
        axes[name].hlines(rows, clusters[f"{name}_lower"], clusters[f"{name}_upper"], color="0.2")
        axes[name].plot(clusters[f"{name}_mean"], rows, "o", color="0.2", markersize=4)
        axes[name].set(xlabel=title, yticks=[], ylim=(-0.5, len(rows) - 0.5))
    first = axes[next(iter(titles))]
    first.set_yticks(rows, [f"n = {size}" for size in clusters["size"]])
    first.set_ylabel(f"Clusters of {smallest} or more")


def save(figure, path):
    figure.savefig(path, dpi=90, metadata={"Software": None})
    print(f"Wrote {path}")
