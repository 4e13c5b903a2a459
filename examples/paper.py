"""Redraw Figures 1 to 8 of Barcella, De Iorio and Baio (2015), and time the three fits of each scenario."""

import argparse
import time
from pathlib import Path

import numpy as np
import paper_scenarios as paper
import polars as pl
from matplotlib.figure import Figure

# The paper's 15,000 iterations, of which 5,000 are warm-up.
SAMPLING = {"chains": 1, "warmup": 5000, "draws": 10_000, "seed": 1, "threads": 1}
PROFILE = (0, 1, 0, 1)
BLUE, VERMILION = "#0072B2", "#D55E00"
LABELS = {"profile_regression": "profile_regression (PR)", "rpms": "rpms (RPMS)", "spiked_dp": "spiked_dp (SSM)"}


def fit_all(title, data, intercept):
    fits, seconds = {}, {}
    for name, model in paper.models(intercept).items():
        start = time.perf_counter()
        fits[name] = model.fit(data, **SAMPLING)
        seconds[name] = time.perf_counter() - start
    each = ", ".join(f"{name} {value:.2f} s" for name, value in seconds.items())
    print(f"{title}: three fits of 15,000 iterations in {sum(seconds.values()):.1f} s ({each})")
    return fits


def panels(title, rows, columns, height):
    figure = Figure(figsize=(8, height), layout="constrained")
    figure.suptitle(title)
    axes = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False)
    for panel in axes.flat:
        panel.spines[["top", "right"]].set_visible(False)
    return figure, axes


def coefficient_figure(title, fit, profiles, height):
    """A row of panels for each coefficient and a column for each profile; one profile's panels go side by side."""
    figure, axes = panels(title, *((2, len(profiles)) if len(profiles) > 1 else (1, 2)), height)
    draws = fit.coefficient_draws(dict(zip(("x1", "x2"), np.transpose(profiles), strict=True)))
    for (term, index), panel in zip(np.ndindex(2, len(profiles)), axes.flat, strict=True):
        part = draws.filter(profile=index, term=f"x{term + 1}")
        slab, spike = part.filter(pl.col("value") != 0), part.filter(value=0)["weight"].sum()
        bins = np.arange(-4.25, 18.5, 0.5)
        panel.hist(slab["value"], bins, weights=slab["weight"], color=BLUE, label="in bins of 0.5")
        panel.plot([0, 0], [0, spike], "-o", color=VERMILION, markevery=[1], markersize=4, label="exactly 0")
        panel.set_title(f"β{term + 1}" + (f" at x = {profiles[index]}" if len(profiles) > 1 else ""), size=10)
    figure.supylabel("posterior probability", size=10)
    return with_legend(figure)


def draw_predictive(panel, fit, profile, grid, means, weights):
    truth = np.average(np.exp(-0.5 * np.subtract.outer(grid, means) ** 2), axis=1, weights=weights)
    panel.plot(grid, paper.density(fit, profile, grid), color=BLUE, label="predictive density of y")
    panel.plot(grid, truth / np.sqrt(2 * np.pi), "k--", linewidth=1, label="true density")


def with_legend(figure):
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    return figure


def predictive_figure(name, fit):
    figure, axes = panels(f"Scenario 1, {LABELS[name]}", 2, 2, 4.5)
    for profile, panel in zip([(0, 0), (1, 1), (1, 0), (0, 1)], axes.flat, strict=True):
        draw_predictive(panel, fit, profile, np.linspace(-4, 21, 151), paper.MODES[profile], None)
        panel.set_title(f"x = {profile}", size=10)
    return with_legend(figure)


def weight_figure(title, fit):
    names = fit.selection()["covariate"]
    figure, axes = panels(title, 1, len(names), 2.6)
    for name, panel in zip(names, axes.flat, strict=True):
        draws = fit.posterior(f"clustering[{name}]").ravel()
        panel.hist(draws, np.linspace(0, 1, 21), weights=np.full(len(draws), 1 / len(draws)), color=BLUE)
        panel.set_title(f"weight of {name}\nmean {draws.mean():.2f}", size=10)
    figure.supylabel("posterior probability", size=10)
    return figure


def comparison_figure(fits, profile=PROFILE):
    figure, axes = panels(f"Scenario 2 (reconstructed covariates) at x = {profile}", 3, 1, 5.5)
    chances = np.where(profile, paper.GROUP_RATES, 1 - paper.GROUP_RATES).prod(axis=1)
    for name, panel in zip(LABELS, axes.flat, strict=True):
        draw_predictive(panel, fits[name], profile, np.linspace(-10, 13, 139), paper.GROUP_MEANS, chances)
        panel.set_title(LABELS[name], size=10)
    return with_legend(figure)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parents[1] / "docs" / "figures")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the simulated tables")
    arguments = parser.parse_args()
    folder = arguments.folder
    folder.mkdir(parents=True, exist_ok=True)

    first = fit_all("Scenario 1", paper.scenario_1(arguments.seed), intercept=False)
    for name, fit in first.items():
        masses = ", ".join(f"{paper.false_mass(fit, profile):.3f} at {profile}" for profile in paper.MODES)
        print(f"  {name}: false mass {masses}; modes at (1, 0) {paper.modes(fit, (1, 0))}")
    data, group = paper.scenario_2(arguments.seed)
    second = fit_all("Scenario 2", data, intercept=True)
    for name, fit in second.items():
        print(
            f"  {name}: clarity {paper.clarity(fit, group):.2f}, cluster sizes {np.bincount(fit.partition())}; "
            f"at {PROFILE} modes {paper.modes(fit, PROFILE)}, "
            f"mass {paper.mass_near(fit, PROFILE, [2], radius=1.5):.3f} within 1.5 of 2"
        )
    print(f"  weights of x1 to x4: {second['profile_regression'].selection()['clustering'].round(2).to_list()}")

    figures = [
        coefficient_figure(f"Scenario 1, {LABELS['spiked_dp']}", first["spiked_dp"], [(0, 0)], 3),
        coefficient_figure(f"Scenario 1, {LABELS['rpms']}", first["rpms"], [(0, 0), (1, 1), (1, 0), (0, 1)], 4.5),
        *(predictive_figure(name, fit) for name, fit in first.items()),
        weight_figure(f"Scenario 1, {LABELS['profile_regression']}", first["profile_regression"]),
        weight_figure(
            f"Scenario 2 (reconstructed covariates), {LABELS['profile_regression']}", second["profile_regression"]
        ),
        comparison_figure(second),
    ]
    for number, figure in enumerate(figures, 1):
        figure.savefig(folder / f"figure_{number}.png", dpi=90, metadata={"Software": None})
    print(f"Wrote {len(figures)} figures to {folder}")


if __name__ == "__main__":
    main()
