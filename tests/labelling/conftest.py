from typing import get_args, get_type_hints

from aia.labelling.results import Summary
from aia.report.labelling import render_summary
from tests.paid.conftest import made_up_key_and_short_waits, program, server  # noqa: F401


def rendered(summary):
    """The text that the command prints for a summary's JSON."""
    kinds, records = get_type_hints(Summary), {}
    for name, own in summary.items():
        if isinstance(own, list) and own and isinstance(own[0], dict):
            records[name] = [get_args(kinds[name])[0](**fields) for fields in own]
    return "\n".join(render_summary(Summary(**summary | records)))
