"""The VAE that every design is an instance of."""

import math
from dataclasses import replace
from itertools import pairwise

import torch
from torch import Tensor, nn

from autovae.config.design import Design
from autovae.data.examples import Examples, Shape
from autovae.data.schema import Schema
from autovae.distributions.likelihoods import Bernoulli, Likelihood, create_likelihood
from autovae.model.components import create_latent, create_network, create_objective, create_prior
from autovae.model.objectives.objective import ObjectiveTerms
from autovae.model.posterior import Draws, Posterior
from autovae.model.priors.prior import StandardPrior
from autovae.model.residuals import MAX_VALUE_COUNT, estimate_residual_covariance
from autovae.runtime.compilation import compilable
from autovae.runtime.devices import choose_even_slice_size, choose_rows_per_slice

BATCH_NORMS = (
    *(nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d),
    *(nn.LazyBatchNorm1d, nn.LazyBatchNorm2d, nn.LazyBatchNorm3d),
)


class VAE(nn.Module):
    """x → encoder → posterior → z → decoder → likelihood, with a prior and an objective.

    Only the two networks follow an enclosing autocast: densities and sums are always float32.
    """

    def __init__(self, design: Design, schema: Schema) -> None:
        super().__init__()
        self.design, self.schema, self.shape = design, schema, schema.shape
        shape, value_count, mask = schema.shape, math.prod(schema.shape), design.mask
        self.likelihood = create_likelihood(
            design.likelihood.name, design.likelihood.options, unbounded=not schema.is_bounded
        )
        self.latent = create_latent(design)
        self.prior = create_prior(design)
        self.prior.build(self)
        self.objective = create_objective(design.divergence)
        self.objective.prepare(self)

        # The mask, and the likelihood's further parameters, are further channels.
        self.encodes_mask = bool(mask and mask.encoder_sees_mask)
        self.encoder_shape = (shape[0] * (1 + self.encodes_mask), *shape[1:])
        decoder_shape = (shape[0] * self.likelihood.outputs, *shape[1:])
        network = create_network(design.model)
        network.validate_schema(schema)
        self.encoder = network.make_encoder(self.encoder_shape, self.latent.in_features)
        self.decoder = network.make_decoder(self.latent.out_features, decoder_shape)
        self.row_size = max(math.prod(decoder_shape), network.count_activations(schema))
        # Batch normalisation has no variance to divide by in a training batch of one example.
        self.min_batch_size = 1 + any(isinstance(layer, BATCH_NORMS) for layer in self.modules())

        # Statistics of the training data.
        self.training_example_count = 1
        self.fill = nn.Buffer(torch.zeros(value_count))  # the encoder's input for missing values
        # Whether the Bernoulli likelihood is a distribution of the data, or only a loss on them.
        self.is_binary = nn.Buffer(torch.tensor(bool(design.dataset.binarise)))
        corrects_residuals = mask.correct_residuals if mask else schema.corrects_residuals
        has_covariance = corrects_residuals and value_count <= MAX_VALUE_COUNT
        self.residual_covariance = nn.Buffer(torch.eye(value_count)) if has_covariance else None

    @property
    def device(self) -> torch.device:
        return self.fill.device

    @property
    def rows_per_slice(self) -> int:
        """How many latent vectors to decode at once."""
        return choose_rows_per_slice(self.row_size, self.device)

    @property
    def has_factorized_kl(self) -> bool:
        """Whether the KL is a sum over groups of nodes, each of which is computed exactly."""
        return self.latent.is_factorized and isinstance(self.prior, StandardPrior)

    @property
    def draws_binary_values(self) -> bool:
        return isinstance(self.likelihood, Bernoulli) and bool(self.is_binary)

    def partition_batch(self, example_count: int, size: int) -> list[slice]:
        """Consecutive slices of `size` examples; a remainder below `min_batch_size` is merged."""
        last_start = max(0, example_count - self.min_batch_size)
        starts = range(0, last_start + 1, max(size, self.min_batch_size))
        return [slice(*bounds) for bounds in pairwise([*starts, example_count])]

    def encode(self, batch: Examples, fill: Tensor | None = None) -> Posterior:
        fill = self.fill if fill is None else fill
        raw = _run_encoder(self.encoder, batch, fill, self.encodes_mask, self.encoder_shape)
        return self.latent.create_posterior(raw)

    def compute_objective(
        self, batch: Examples, encoder_input: Examples, warmup_weight: Tensor
    ) -> ObjectiveTerms:
        """`encoder_input` is `batch`, perhaps with more of its values masked."""
        posterior = self.encode(encoder_input)
        terms = self.objective.compute_terms(self, posterior, batch, warmup_weight)
        increments = self.latent.compute_buffer_increments(posterior)
        return replace(terms, buffer_increments={**terms.buffer_increments, **increments})

    def compute_log_likelihood(
        self, z: Tensor, batch: Examples, max_rows: int | None = None
    ) -> Tensor:
        """log p(x | z) of the observed values: (samples, batch, nodes) → (samples, batch).

        Without gradients, at most `max_rows` latent vectors are decoded at once.
        """
        z, networks = self.latent.compress(z), (self.decoder, self.likelihood)
        max_rows = max_rows or self.rows_per_slice
        if torch.is_grad_enabled() or len(z) * len(batch) <= max_rows:
            return _compute_log_likelihood(*networks, z, batch)
        width = choose_even_slice_size(len(batch), max(1, max_rows // len(z)))
        columns = [
            torch.cat(
                [_compute_log_likelihood(*networks, rows, chunk) for rows in column.split(max_rows)]
            )
            for column, chunk in zip(z.split(width, 1), batch.iterate_chunks(width), strict=True)
        ]
        return torch.cat(columns, 1)

    def compute_log_ratio(self, draws: Draws, through_z: bool = False) -> Tensor:
        """log q(z | x) - log p(z), of shape (samples, batch)."""
        return draws.compute_log_q(through_z) - self.prior.log_prob_of_draws(draws, self)

    def compute_kl(self, draws: Draws, log_ratio: Tensor | None = None) -> Tensor:
        """Each example's KL: exact if `has_factorized_kl`, and otherwise the mean log ratio."""
        if self.has_factorized_kl:
            return draws.posterior.compute_standard_kl()
        return (self.compute_log_ratio(draws) if log_ratio is None else log_ratio).mean(0)

    def run_decoder(self, z: Tensor) -> Tensor:
        """The likelihood's raw parameters."""
        return _run_decoder(self.decoder, self.latent.compress(z)).float()

    def decode(self, z: Tensor) -> Tensor:
        """The likelihood's reconstruction: (..., nodes) → (..., values)."""
        return self.likelihood.reconstruction(self.run_decoder(z))

    def draw_values(self, raw: Tensor) -> Tensor:
        """A draw from p(x | z), given the decoder's output."""
        if self.draws_binary_values:
            return self.likelihood.reconstruction(raw).bernoulli()
        return self.likelihood.draw(raw)

    def fit_data_statistics(self, examples: Examples) -> None:
        """Before training: set the example count, the feature means and `is_binary`."""
        self.training_example_count = len(examples)
        self.fill.copy_(examples.compute_feature_means())
        chunks = (chunk.to_floats() for chunk in examples.iterate_chunks(1000))
        if all(((values == 0) | (values == 1)).all() for values in chunks):
            self.is_binary.fill_(True)

    @torch.no_grad()
    def fit_residuals(self, examples: Examples) -> None:
        """After training: estimate the covariance of the decoder's errors on observed values."""

        def compute_residuals(chunk: Examples) -> tuple[Tensor, Tensor]:
            mean, _ = self.likelihood.moments(self.run_decoder(self.encode(chunk).draw(1).z[0]))
            return chunk.to_floats() - mean, chunk.get_mask().float()

        if self.residual_covariance is not None:
            holdout_count = min(100, math.ceil(len(examples) / 10))
            batches = map(
                compute_residuals, examples[holdout_count:].iterate_chunks(self.rows_per_slice)
            )
            holdout = compute_residuals(examples.get_batch(slice(holdout_count)))
            self.residual_covariance.copy_(estimate_residual_covariance(batches, holdout))


@compilable
def _run_encoder(
    encoder: nn.Module, batch: Examples, fill: Tensor, encodes_mask: bool, shape: Shape
) -> Tensor:
    x = batch.fill_missing(fill)
    if encodes_mask:
        x = torch.cat([x, batch.get_mask().float()], -1)
    raw: Tensor = encoder(x.view(-1, *shape))
    return raw.float()


@compilable
def _compute_log_likelihood(
    decoder: nn.Module, likelihood: Likelihood, z: Tensor, batch: Examples
) -> Tensor:
    return batch.sum_observed(
        likelihood.log_prob(_run_decoder(decoder, z).float(), batch.to_floats())
    )


def _run_decoder(decoder: nn.Module, z: Tensor) -> Tensor:
    # Decoded as a matrix: on three dimensions the compiler stores a slow mask for each ReLU.
    raw: Tensor = decoder(z.reshape(-1, z.shape[-1]))
    return raw.reshape(*z.shape[:-1], -1)
