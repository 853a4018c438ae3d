"""What training tells the user about its result."""

from aia.frontier.points import LEARNED, Frontier
from aia.runtime.progress import log


def announce_substitutes(frontier: Frontier) -> None:
    # Below its own cheapest point the learned policy was not beaten, only absent.
    cheapest = frontier.curves[LEARNED].costs[0]
    contested = [point.policy for point in frontier.points()[1:-1] if point.cost >= cheapest]
    if rules := [policy for policy in contested if policy != LEARNED]:
        log.info(
            f"Simple rules ({', '.join(sorted(set(rules)))}) beat the learned policy in validation at "
            f"{len(rules)} of the {len(contested)} points, so the model uses them there."
        )
