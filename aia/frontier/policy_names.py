"""What people call each policy. JSON and model files keep the keys."""

from aia.frontier.points import EVERYTHING, LEARNED, ONE_MORE, STATIC, THRESHOLD

POLICY_NAMES = {
    LEARNED: "learned policy",
    STATIC: "fixed order",
    THRESHOLD: "confidence threshold",
    # It asks for the confidence only once, after a fixed number of parts.
    ONE_MORE: "one more if unsure",
    "cascade": "cascade",
    "random": "random",
    "reference": "reference",
    EVERYTHING: "everything",
}


def policy_in_prose(policy: str) -> str:
    """
    >>> policy_in_prose(STATIC), policy_in_prose(ONE_MORE)
    ('the fixed order', 'the rule "one more if unsure"')
    """
    others = {ONE_MORE: f'the rule "{POLICY_NAMES[ONE_MORE]}"', "random": "buying at random"}
    return others.get(policy, f"the {POLICY_NAMES[policy]}")
