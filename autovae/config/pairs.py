"""The text form of per-node pairs: `logistic/normal:10+laplace/laplace:10`."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from autovae.runtime.errors import UserError

MAX_NODES = 10_000
_TERM = re.compile(r"\s*(\w+)\s*/\s*(\w+)\s*:\s*([0-9]{1,9})\s*")


class PairGroup(NamedTuple):
    """Latent nodes that share a posterior family and a prior family."""

    posterior: str
    prior: str
    nodes: int


def parse_pairs(text: str) -> list[PairGroup]:
    """Return one group per distinct pair, in order of first occurrence, without empty groups."""
    counts: Counter[tuple[str, str]] = Counter()
    for term in text.split("+"):
        if not (match := _TERM.fullmatch(term)):
            raise UserError(
                f"Cannot read {term!r} in pairs={text}. Write posterior/prior:count, joined by +, "
                "as in pairs=logistic/normal:10+laplace/laplace:10."
            )
        counts[match[1], match[2]] += int(match[3])
    if not 1 <= counts.total() <= MAX_NODES:
        raise UserError(f"{text} has {counts.total()} latent nodes. Use 1 to {MAX_NODES:,}.")
    return [PairGroup(*pair, nodes) for pair, nodes in counts.items() if nodes]


def format_pairs(groups: Iterable[PairGroup]) -> str:
    return "+".join(f"{group.posterior}/{group.prior}:{group.nodes}" for group in groups)
