"""A network that is given the calendar of its dates as inputs."""

from dataclasses import replace

from wmelm_core.pipeline.fitting import Fitted, fit_network
from wmelm_core.preprocessing.calendar import CalendarInput, with_calendar
from wmelm_core.preprocessing.columns import Schema
from wmelm_core.rows import Rows
from wmelm_core.run import Run
from wmelm_core.settings import Recipe


def fit_with_calendar(
    rows: Rows,
    calendar: tuple[CalendarInput, ...],
    schema: Schema,
    recipe: Recipe,
    run: Run,
    unseen: int | None = None,
) -> Fitted:
    """The network's box makes the calendar's columns, so it takes rows as any network does.

    The learners do not get the `unseen` column itself.
    """
    x, roles = with_calendar(rows.x, calendar), schema.roles + ("number",) * (2 * len(calendar))
    if unseen is not None:
        x = x.copy()
        x[:, unseen] = 0
    fit = fit_network(replace(rows, x=x), roles, recipe, run)
    if not calendar:
        return fit
    network, memory = (
        replace(fit.network, box=replace(fit.network.box, calendar=calendar)),
        fit.memory,
    )
    if isinstance(memory.past, Rows):
        memory = replace(
            memory, past=replace(memory.past, x=memory.past.x[:, : schema.width].copy())
        )
    cycles: dict[str, list[str]] = {}
    for part in calendar:
        cycles.setdefault(schema.features[schema.source[part.column]], []).append(part.cycle)
    return replace(fit, network=network, memory=memory, report=fit.report | {"calendar": cycles})
