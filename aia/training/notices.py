"""What training tells the user about its result."""

from itertools import groupby

import numpy as np

from aia.core.messages import listing
from aia.frontier.points import LEARNED, Frontier
from aia.runtime.progress import log


def announce_substitutes(frontier: Frontier) -> None:
    shares = np.append(frontier.steps, frontier.full_cost) / frontier.full_cost
    spans: dict[str, list[str]] = {}
    place = 0
    cheapest = frontier.curves[LEARNED].costs[0]
    # Below its own cheapest point the learned policy was not beaten, only absent.
    beaten_by = (
        name if cost >= cheapest else LEARNED
        for cost, name in zip(frontier.steps, frontier.winners, strict=True)
    )
    for name, run in groupby(beaten_by):
        start, place = place, place + len(list(run))
        low, high = f"{100 * shares[start]:.0f}", f"{shares[place]:.0%}"
        spans.setdefault(name, []).append(high if f"{low}%" == high else f"{low}-{high}")
    for name in sorted(spans.keys() - {LEARNED}):
        where = listing(dict.fromkeys(spans[name]), 6)
        log.info(
            f"A {name} rule beat the learned policy in validation, so the model uses it at {where} of the full cost."
        )
