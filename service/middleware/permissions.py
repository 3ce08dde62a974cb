"""What the predict key may do. A route that is not listed here is refused to it."""

import re

from starlette.types import Scope

from service.problems import Problem

_MODEL = "/models/[^/]+"
_V2_MODEL = f"/v2{_MODEL}(/versions/[^/]+)?"
_ALLOWED = {
    "POST": re.compile(f"/predict|{_V2_MODEL}/infer|{_MODEL}/(evaluate|solve|optimize|suggest)"),
    "GET": re.compile(f"/metrics|/models|{_MODEL}(/sensitivity)?|/v2|{_V2_MODEL}(/ready)?"),
}
# The cause of a failed job may quote a cell of its table.
WITHHELD = "The cause is shown only to the service's WMELM_API_KEY."


def restrict(scope: Scope) -> None:
    """Refuse a request that the predict key may not make, and mark any other as restricted."""
    allowed = _ALLOWED.get(scope["method"])
    if not (allowed and allowed.fullmatch(scope["path"])):
        raise Problem(
            403,
            "forbidden",
            "The predict key may predict, ask and read metrics. To train, change, export or draw "
            "a model, send the service's WMELM_API_KEY.",
        )
    scope["restricted"] = True


def is_restricted(scope: Scope) -> bool:
    """Whether the reply must leave out all that may quote training rows."""
    return "restricted" in scope
