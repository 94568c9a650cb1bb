"""Time autovae beside its peers, on MNIST, and print Markdown tables.

    python scripts/bench [section ...]

Run it on an idle machine. The sections are those below; by default all but the last two.
"""

import argparse
import logging

import commands
import equal_results
import gpu
import own_data
import scoring
import training
from measuring import describe_machine

SECTIONS = {
    "training": training.time_peers,
    "designs": training.time_designs,
    "methods": training.time_methods,
    "scoring": scoring.compare_with_torch_fidelity,
    "evaluation": scoring.time_evaluation,
    "commands": commands.time_commands,
    "imputers": own_data.compare_imputers,
    "subcommands": own_data.time_subcommands,
    "results": equal_results.compare_with_reference,
    "gpu": gpu.check_and_time,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="|".join(SECTIONS))
    names = parser.parse_args().sections or list(SECTIONS)[:-2]
    if unknown := set(names) - set(SECTIONS):
        parser.error(f"there is no section {min(unknown)}")
    logging.disable(logging.WARNING)  # Pythae's
    print(describe_machine())
    for name in names:
        SECTIONS[name]()
