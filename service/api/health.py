"""Probes for a supervisor or a load balancer."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel

from service.parts import PartsDep
from service.problems import responses

router = APIRouter(prefix="/health", tags=["Health"])


class Health(BaseModel):
    status: Literal["ok"] = "ok"


@router.get("/live", summary="Is the process alive?")
async def live() -> Health:
    return Health()


@router.get("/ready", summary="Can it take requests?", responses=responses(503))
async def ready(parts: PartsDep) -> Health:
    """The kernels are loaded and the database answers. Training workers are not required."""
    parts.check_ready()
    return Health()
