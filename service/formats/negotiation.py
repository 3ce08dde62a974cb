"""The media types of replies, and the choice among them by the Accept header (RFC 9110)."""

import re
from functools import lru_cache

from service.problems import Problem

JSON, CSV, NPY, NPZ = "application/json", "text/csv", "application/x-npy", "application/x-npz"
ARROW_STREAM = "application/vnd.apache.arrow.stream"
ARROW_FILE = "application/vnd.apache.arrow.file"
PARQUET = "application/vnd.apache.parquet"

_OFFERED = (JSON, CSV, NPZ, NPY, ARROW_STREAM, ARROW_FILE, PARQUET)  # in order of preference
_ALIASES = {
    "application/csv": CSV,
    "application/x-parquet": PARQUET,
    "application/parquet": PARQUET,
}
_QUALITY = re.compile(r";\s*q=([01]?\.\d+|[01])")


@lru_cache(maxsize=64)
def negotiate(header: bytes) -> str:
    """Each type takes the quality of the most specific range that matches it; 0 rules it out.

    The highest quality wins, then the most specific range, then the earliest in the header.
    """
    accept = header.decode("latin-1")
    ranges: dict[str, tuple[float, int]] = {}
    for place, entry in enumerate((accept.strip() or "*/*").lower().split(",")):
        name = entry.partition(";")[0].strip()
        quality = float(found[1]) if (found := _QUALITY.search(entry)) else 1
        ranges.setdefault(_ALIASES.get(name, name), (quality, place))
    ranks: dict[str, tuple[float, int, int]] = {}
    for offer in _OFFERED:
        for name in (offer, f"{offer.partition('/')[0]}/*", "*/*"):
            if name in ranges:
                quality, place = ranges[name]
                ranks |= {offer: (-quality, name.count("*"), place)} if quality else {}
                break
    if not ranks:
        detail = f"Accept: {accept[:200]!r} allows none of the formats: {', '.join(_OFFERED)}."
        raise Problem(406, "not_acceptable", detail)
    return min(ranks, key=ranks.__getitem__)
