"""Probes for a supervisor or a load balancer."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel

from service.parts import PartsDep
from service.problems import Problem, responses

router = APIRouter(prefix="/health", tags=["Health"])


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class Readiness(Health):
    training: Literal["down"] | None = None


@router.get("/live", summary="Is the process alive?")
async def live() -> Health:
    return Health()


@router.get(
    "/ready",
    summary="Can it take requests?",
    responses=responses(503),
    response_model_exclude_none=True,
)
async def ready(parts: PartsDep) -> Readiness:
    """The kernels are loaded and the database answers. A server that cannot train is still ready
    to predict, and adds `"training": "down"`."""
    parts.check_ready()
    return Readiness(training="down" if parts.trainer.down else None)


@router.get("/training", summary="Can it train?", responses=responses(503))
async def training(parts: PartsDep) -> Health:
    """503 from a failure that leaves no worker, until one connects."""
    parts.check_ready()
    if parts.trainer.down:
        # Probes need no key, and the fault may name paths or addresses.
        detail = "No worker is running, so nothing trains. The server's log says why."
        raise Problem(503, "training_unavailable", detail)
    return Health()
