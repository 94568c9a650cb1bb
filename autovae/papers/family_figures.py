"""AutoVAE's Figs. 2 to 4, which need no runs."""

import torch
from matplotlib.figure import Figure

from autovae.distributions.kl import kl_divergence
from autovae.distributions.pairs import FAMILIES

PRINTED_FAMILIES = ("normal", "laplace", "cauchy", "logistic", "uniform", "gumbel", "exponential")
COLORS = {name: f"C{index}" for index, name in enumerate(PRINTED_FAMILIES)}
# Table III, by prior. The exponential posterior has no location to vary.
POSTERIORS = {
    "normal": ("normal", "laplace", "logistic", "uniform", "gumbel"),
    "laplace": ("normal", "laplace", "logistic"),
    "cauchy": ("cauchy", "uniform"),
    "gumbel": ("normal", "uniform", "gumbel"),
}


def plot_densities() -> Figure:
    figure = Figure(figsize=(6.5, 3.8), layout="constrained")
    axes = figure.add_subplot(xlabel="x", ylabel="density", title="The standard families")
    x = torch.linspace(-5, 5, 2001)
    for name, color in COLORS.items():
        axes.plot(x, FAMILIES[name]().log_prob(x).exp(), color, label=name)
    axes.legend()
    axes.grid(alpha=0.3)
    return figure


def plot_kl_contours() -> Figure:
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    loc, scale = torch.linspace(-3, 3, 241), torch.linspace(0.05, 3, 119)
    for index, name in enumerate(("normal", "laplace", "cauchy"), start=1):
        axes = figure.add_subplot(1, 3, index, xlabel="μ", ylabel="σ", title=f"{name} / {name}")
        kl = kl_divergence(name, name, loc, scale[:, None]).clamp(min=0)
        contours = axes.contourf(loc, scale, kl, torch.linspace(0, 4, 17), extend="max")
    figure.colorbar(contours, ax=figure.axes, label="KL, nats")
    return figure


def plot_kl_by_location() -> Figure:
    figure = Figure(figsize=(12, 3.3), layout="constrained")
    figure.suptitle("KL at the scale that minimises it")
    loc, scale = torch.linspace(-3, 3, 121), torch.logspace(-1.3, 1, 800)[:, None]
    for index, (prior, posteriors) in enumerate(POSTERIORS.items(), start=1):
        axes = figure.add_subplot(1, 4, index, xlabel="μ", ylim=(0, 3), title=f"{prior} prior")
        for name in posteriors:
            kl = kl_divergence(name, prior, loc, scale).amin(0)
            axes.plot(loc, kl, COLORS[name], label=name)
        axes.legend(title="posterior", loc="upper center", fontsize="small")
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("KL, nats")
    return figure
