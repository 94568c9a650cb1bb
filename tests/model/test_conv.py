import pytest
import torch

import autovae
from autovae.data.examples import Examples
from autovae.data.schema import create_identity_schema
from autovae.distributions.likelihoods import LIKELIHOODS
from autovae.inference.serialization import create_model
from autovae.training.step import train_step
from tests.factories import compose_design, create_step_state, load_small_images


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 28, 28), (3, 17, 5), (5, 70, 130)])
def test_any_size_is_encoded_and_decoded_whole(shape, device):
    design = compose_design("model=conv", "likelihood=normal", "mask=random")
    model = create_model(design, create_identity_schema(shape)).to(device)
    x = torch.rand(2, torch.Size(shape).numel(), device=device, requires_grad=True)
    decoded = model.decode(model.encode(Examples(x)).center)
    assert decoded.shape == x.shape
    decoded.sum().backward()
    assert (x.grad != 0).all()  # no row or column was cropped away


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
def test_every_weight_learns_under_every_likelihood(likelihood):
    pairs = "pairs=cauchy/cauchy:2+uniform/gumbel:2+student_t/laplace:2"
    design = compose_design("model=conv", f"likelihood={likelihood}", pairs, "divergence=iwae")
    model, batch = (
        create_model(design, create_identity_schema((3, 9, 11))),
        Examples(torch.rand(4, 297)),
    )
    state = create_step_state(model, batch, "bfloat16")
    assert train_step(state, torch.arange(4)).isfinite().all()
    assert all(gradient.any() for gradient in state.optimizer.gradients)


def test_a_saved_one_scores_as_its_row_says(tiny):
    row = autovae.run(*tiny, "model=conv", "model.encoder=[4]", "model.decoder=[4]")
    model, images = autovae.load(f"outputs/runs/{row['run_id']}"), load_small_images()[300:]
    # The examples of one call share their noise, so it averages out only over seeds.
    scores = torch.stack([model.score(images, samples=1, seed=seed) for seed in range(50)])
    assert scores.mean() == pytest.approx(row["elbo"], abs=1.5)
