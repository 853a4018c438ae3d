"""`aia explain` for people."""

from aia.core.messages import brief
from aia.report.measures import stated
from aia.report.text import amount, table
from aia.serving.explanation import Belief, Explanation

_WIDTH = 70
_MOST_UNBOUGHT = 8


def render_explanation(explanation: Explanation) -> str:
    rows = [["part", "price", "answer", stated(explanation.start).heading, "content"]]
    rows += [
        [_name(part), "free", "", "", brief(content, _WIDTH)] for part, content in explanation.known.items()
    ]
    rows.append(["start", "", *_belief(explanation.start), ""])
    rows += [
        [_name(step.part), amount(step.price), *_belief(step.belief), brief(step.content, _WIDTH)]
        for step in explanation.steps
    ]
    final = stated(explanation.final)
    lines = [
        *table(rows, left=(0, 2, 4)),
        "",
        f"Answer: {final.label} ({final.heading} {final.sureness}), for {amount(explanation.cost)} of "
        f"{amount(explanation.full_cost, explanation.unit)} ({explanation.cost / explanation.full_cost:.0%}).",
    ]
    if explanation.node is not None:
        lines.append(f"To keep the promised accuracy: {brief(explanation.node)}.")
    unbought = list(explanation.unbought.items())
    if unbought:
        lines += ["", "Not acquired"]
        lines += table(
            [[_name(part), brief(content, _WIDTH)] for part, content in unbought[:_MOST_UNBOUGHT]],
            left=(0, 1),
        )
        lines += [f"  and {len(unbought) - _MOST_UNBOUGHT} more"] * (len(unbought) > _MOST_UNBOUGHT)
    return "\n".join(lines)


def _name(part: int | str) -> str:
    return brief(str(part), 30)


def _belief(belief: Belief) -> tuple[str, str]:
    said = stated(belief)
    return said.label, said.sureness
