"""Whether a name moves to its new version.

The new version is compared with the served one beforehand, with no lock held. The decision is
written in the transaction that makes the version ready, and only if the name still serves the
model that it was compared with. So a crash leaves both or neither, and no replica can overtake it.
"""

from dataclasses import dataclass
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, Literal

import sqlalchemy as sql

from service.registry import records
from service.registry.records import Record

if TYPE_CHECKING:
    from wmelm_core.scoring.comparison import Verdict

Promote = Literal["always", "if_better", "never"]


@dataclass(frozen=True)
class Comparison:
    """`verdict` is on the new version, against the model whose id is `served`."""

    served: str
    verdict: "Verdict"


class StaleComparisonError(Exception):
    """The name has moved since the comparison. Compare again."""


def decide(
    connection: sql.Connection,
    name: str | None,
    number: int,
    promote: Promote,
    comparison: Comparison | None,
    facts: dict[str, Any],
) -> dict[str, Any]:
    """The columns of version `number` of `name` as it becomes ready. Hold the writers' lock."""
    facts = facts | {"wmelm_version": version("wmelm")}
    if name is None:
        return {"facts": facts}
    served = records.served(connection, name)
    if (served and served.id) != (comparison and comparison.served):
        raise StaleComparisonError
    verdict = comparison.verdict if comparison else None
    promoted = promote == "always" or (
        promote == "if_better" and (verdict is None or verdict.acceptable)
    )
    precedence = number if promoted else 0
    if promoted and promote == "if_better" and served and not served.pinned:
        precedence = max(number, served.precedence)  # it may have beaten a later version
    reasons = [
        f"`promote` is {promote}." if promote != "if_better" else "",
        verdict.reason if verdict else "The name served no version before it.",
        _obstacle(served, precedence) if served and promoted else "",
    ]
    promotion = {
        "promote": promote,
        "promoted": promoted,
        "reason": " ".join(filter(None, reasons)),
        "compared_with": served and served.id,
        "scores": verdict.scores if verdict else {},
    }
    facts["warnings"] = [*(facts.get("warnings") or []), *(verdict.warnings if verdict else [])]
    return {"facts": facts, "precedence": precedence, "promotion": promotion}


def _obstacle(served: Record, precedence: int) -> str:
    if served.pinned:
        return f"The name stays on version {served.version} for as long as that is pinned."
    if served.precedence > precedence:
        return f"The name stays on version {served.version}, which was sent later."
    return ""
