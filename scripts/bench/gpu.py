"""Everything that needs a GPU, in one go: its results against the CPU's, then its speed."""

import contextlib
import io
import tempfile
import traceback

from commands import AUTOVAE, measure_process
from measuring import DEVICE, create_autovae_epoch, load_mnist, print_table, time_interleaved
from peers import create_pythae_epoch
from scoring import create_image_sets, save_fidelity_weights, time_distances

import autovae
from autovae.evaluation.inception import FeatureNetwork
from autovae.runtime.seeding import CPU

DESIGNS = [
    "seed=0",
    "pairs=logistic/normal:8+uniform/cauchy:6+student_t/student_t:6",
    "pairs=multivariate_t/multivariate_t:20 mask=ising",
    "divergence=iwae",
]
MODES = ["device=cpu", "device=cuda", "cuda_graph=true", "cuda_graph=true compile=true"]
# The devices draw different noise, so runs agree only as two seeds do.
TOLERANCE_NATS = 2.0


def check_and_time() -> None:
    if DEVICE.type != "cuda":
        raise SystemExit("torch finds no GPU here.")
    with tempfile.TemporaryDirectory() as directory:
        failed_names = []
        for section in (check_results, time_epochs, time_scoring, time_table6):
            try:
                section(directory)
            except (Exception, SystemExit):  # a GPU is seldom at hand, so measure all that works
                traceback.print_exc()
                failed_names.append(section.__name__)
    if failed_names:
        raise SystemExit(f"These sections failed: {', '.join(failed_names)}.")


def check_results(directory: str) -> None:
    rows, agree = [], True
    for design in DESIGNS:
        shared = ["metrics=bounds", f"output_dir={directory}", "force=true", *design.split()]
        with contextlib.redirect_stdout(io.StringIO()):
            results = [autovae.run(*shared, *mode.split())["vr_bound"] for mode in MODES]
        agree &= max(results) - min(results) < TOLERANCE_NATS
        rows.append([design, *(f"{value:.2f}" for value in results)])
    print_table("The test bound on `sample`", ["Design", *MODES], rows)

    images, weights = create_image_sets(64)[1], save_fidelity_weights(directory)
    cpu_features, gpu_features = (
        FeatureNetwork("inception_fid", weights, "float32", device).compute_features(
            [images], len(images), "Features"
        )
        for device in (CPU, DEVICE)
    )
    error = ((gpu_features - cpu_features).norm() / cpu_features.norm()).item()
    print(f"\nInception's features differ from the CPU's by {error:.1e}.")
    if not (agree and error < 1e-3):
        raise RuntimeError("The GPU's results differ from the CPU's.")


def time_epochs(directory: str) -> None:
    rows = []
    for samples, design in ((1, ""), (50, "divergence=iwae")):
        works = {mode: create_autovae_epoch(f"{design} {mode}", load_mnist()) for mode in MODES[1:]}
        times = time_interleaved(works | {"Pythae": create_pythae_epoch(load_mnist(), samples)}, 5)
        rows.append([f"K = {samples}", *(f"{100 * median:.1f}" for _, median in times.values())])
    print_table("Seconds for 100 epochs of MNIST, once compiled", ["", *MODES[1:], "Pythae"], rows)


def time_scoring(directory: str) -> None:
    sets, weights = create_image_sets(50_000), save_fidelity_weights(directory)
    results = {
        p: time_distances("inception_fid", weights, p, sets) for p in ("float32", "bfloat16")
    }
    exact = results["float32"][1].fid
    rows = [[p, f"{t:.1f}", f"{abs(s.fid / exact - 1):.3%}"] for p, (t, s) in results.items()]
    print_table(
        "FID and KID of 50,000 images a side, no cache", ["", "Seconds", "FID differs"], rows
    )


def time_table6(directory: str) -> None:
    scores = ["metrics=paper", f"metrics.weights={save_fidelity_weights(directory)}"]
    command = [*AUTOVAE, "sweep=table6", "pair=normal_normal", "cuda_graph=true", *scores]
    time, memory = measure_process(command, directory)
    rows = [[f"{time:.0f}", f"{13 * time / 60:.1f}", f"{memory:.1f}"]]
    print_table(
        "One of Table VI's 13 columns", ["Seconds", "Minutes for all 13", "Peak host GB"], rows
    )
