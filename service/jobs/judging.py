"""Compares a new version with the one that its name serves."""

import logging
from collections.abc import Callable

from service.problems import Outage, Problem
from service.registry.promotion import Comparison
from service.registry.records import Record
from service.store import Store
from wmelm_core.model.model import Model
from wmelm_core.scoring.comparison import Verdict, compare

log = logging.getLogger("wmelm.training")


def judge(
    store: Store, new: Callable[[], Model], served: Record, *, rows_are_new: bool = False
) -> Comparison:
    """A sound new version is never lost because it cannot be compared: it is just not vouched for.

    That covers a served model whose file is damaged, and an imported one with an odd sample.
    """
    try:
        verdict = compare(new(), store.load(served), rows_are_new=rows_are_new)
    except Outage:
        raise
    except Exception as error:
        log.warning("comparison_failed", exc_info=error, extra={"served": served.id})
        cause = error.detail if isinstance(error, Problem) else "The log has the cause."
        reason = f"It could not be compared with the version served before it. {cause}"
        verdict = Verdict(False, reason, [reason])
    return Comparison(served.id, verdict)
