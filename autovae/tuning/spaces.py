"""The search spaces. Overrides such as `a,b` and `interval(a,b)` add axes to any of them."""

from typing import Protocol

from optuna import Trial
from optuna.samplers import BaseSampler, RandomSampler

from autovae.tuning.mixtures import MixtureSampler


class Space(Protocol):
    @property
    def baseline(self) -> list[str]:
        """The overrides of the design that the winner is compared with."""

    def list_extreme_designs(self) -> list[list[str]]:
        """Return designs that together use every key and family that a trial can."""

    def create_sampler(self, seed: int) -> BaseSampler: ...

    def suggest_overrides(self, trial: Trial) -> list[str]:
        """Return the overrides of the design of `trial`."""


class PairSpace:
    """AutoVAE: the number of latent nodes of each posterior/prior pair."""

    def __init__(self, pairs: tuple[str, ...], node_count: int) -> None:
        self.pairs, self.node_count = list(dict.fromkeys(pairs)), node_count
        self.baseline = [f"pairs=normal/normal:{node_count}"]

    def list_extreme_designs(self) -> list[list[str]]:
        return [[f"pairs={pair}:{self.node_count}"] for pair in self.pairs]

    def create_sampler(self, seed: int) -> BaseSampler:
        return MixtureSampler(self.pairs, self.node_count, seed)

    def suggest_overrides(self, trial: Trial) -> list[str]:
        counts = {pair: trial.suggest_int(pair, 0, self.node_count) for pair in self.pairs}
        # The counts of an enqueued or interrupted trial may not sum to node_count.
        while deficit := self.node_count - sum(counts.values()):
            counts[max(counts, key=counts.__getitem__)] += 1 if deficit > 0 else -1
        return ["pairs=" + "+".join(f"{pair}:{count}" for pair, count in counts.items() if count)]


class WideSpace(PairSpace):
    """The pairs, and the settings that change neither the decoder, latent size nor epochs."""

    KEYS = ("flow.steps", "mixture.components", "train.warmup", "divergence.dreg")
    CHOICES = ((0, 2, 4), (1, 16, 64), (0, 0.1))

    def __init__(self, pairs: tuple[str, ...], node_count: int, supports_dreg: bool) -> None:
        super().__init__(pairs, node_count)
        self.supports_dreg = supports_dreg

    def list_extreme_designs(self) -> list[list[str]]:
        largest = [f"{k}={values[-1]}" for k, values in zip(self.KEYS, self.CHOICES, strict=False)]
        dreg = ["divergence.dreg=True"] if self.supports_dreg else []
        return [[*design, *largest, *dreg] for design in super().list_extreme_designs()]

    def suggest_overrides(self, trial: Trial) -> list[str]:
        values = {
            key: trial.suggest_categorical(key, choices)
            for key, choices in zip(self.KEYS, self.CHOICES, strict=False)
        }
        if self.supports_dreg and not values["flow.steps"]:
            values["divergence.dreg"] = trial.suggest_categorical("divergence.dreg", (False, True))
        return [*super().suggest_overrides(trial), *(f"{k}={v}" for k, v in values.items())]


class ArchitectureSpace:
    """The Student-t paper's random search. `conf/sweep` has the axes other than layers."""

    MAX_LAYERS = 3
    WIDTH_RANGE = (100, 1500)

    @property
    def baseline(self) -> list[str]:
        return []

    def list_extreme_designs(self) -> list[list[str]]:
        return [[f"model.{side}=[{self.WIDTH_RANGE[0]}]" for side in ("encoder", "decoder")]]

    def create_sampler(self, seed: int) -> BaseSampler:
        return RandomSampler(seed)

    def suggest_overrides(self, trial: Trial) -> list[str]:
        overrides = []
        for side in ("encoder", "decoder"):
            layers = range(trial.suggest_int(f"{side} layers", 1, self.MAX_LAYERS))
            widths = [
                str(trial.suggest_int(f"{side} width {i}", *self.WIDTH_RANGE)) for i in layers
            ]
            overrides.append(f"model.{side}=[{','.join(widths)}]")
        return overrides
