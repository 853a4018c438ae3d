"""Builds the prompt that asks a person for the next steps of a series."""

from typing import Any

import numpy as np

from aia.core.errors import AiaError
from aia.core.quoting import listing
from aia.data.columns.numbers import spell_from_origin
from aia.data.columns.series import as_sequence, read_steps, steps_of_channels
from aia.options.declaration import listed
from aia.tasks.question import Question, as_json, split_line, usual_limits
from aia.tasks.series.task import SeriesTask


def question(task: SeriesTask, part: int) -> Question:
    layout, channels = task.layout, task.layout.channels
    names, width = task.columns.names if channels > 1 else (), int(layout.widths[part])
    first, steps = part * int(layout.widths[0]) // channels, width // channels
    # Each channel's values are pooled over all steps, since a series may be at any point of its course.
    seen = [np.sort(np.nan_to_num(layout.quantiles[own::channels]), axis=None) for own in range(channels)]
    quantiles = [np.quantile(values, np.linspace(0, 1, layout.quantiles.shape[1])) for values in seen]
    origins = np.resize(task.origins, channels)
    limits = [usual_limits(own + origin) for own, origin in zip(quantiles, origins, strict=True)]

    def span(channel: int) -> str:
        return " to ".join(spell_from_origin(end, origins[channel], 4) for end in seen[channel][[0, -1]])

    def value(line: str) -> Any:
        if (given := as_json(line)) is not None:
            return given
        if width == 1:
            return line
        cells = split_line(line, width)
        if len(cells) > width or len(cells) % channels:
            raise AiaError(f"This part takes {width} numbers, not {len(cells)}.")
        return [cells[at : at + channels] for at in range(0, len(cells), channels)] if names else cells

    def doubt(given: Any) -> str | None:
        by_step = steps_of_channels(given, names) if names else [[cell] for cell in listed(given)]
        if not by_step:
            return None
        [numbers], [bad] = read_steps([as_sequence([cell for step in by_step for cell in step])], False)
        if bad:  # the episode refuses it
            return None
        for place, number in enumerate(numbers):
            channel = place % channels
            if not np.isnan(number) and not limits[channel][0] <= number <= limits[channel][1]:
                return f"{number:g} is outside the range of the training data ({span(channel)})."
        if len(by_step) < steps:
            return f"That is {len(by_step)} of {steps} steps, which is right only if the series ends there."
        return None

    name = f"step {first}" if steps == 1 else f"steps {first} to {first + steps - 1}"
    if not names:
        return Question(name, f"{f'{width} numbers, ' * (width > 1)}{span(0)}", value, doubt)
    each = listing(f"{names[channel]} ({span(channel)})" for channel in range(channels))
    return Question(
        name, f"{width} numbers", value, doubt, f"Each step has these values, in this order: {each}."
    )
