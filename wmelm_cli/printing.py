"""Models and tables as text for a terminal."""

import io
import json
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from statistics import fmean
from typing import IO, TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from wmelm_client import Model

BAR_STEPS = 100
MOST_TARGETS = 16  # that are listed one by one
SLOW_UPLOAD = 10_000_000  # bytes; about a second on an office network


def one_line(value: object) -> str:
    """Users' text must not move the cursor or change the terminal."""
    return "".join(c if c.isprintable() else " " if c.isspace() else "?" for c in str(value))


def cell(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, list):
        return ", ".join(map(cell, value))
    if isinstance(value, dict):
        return ", ".join(f"{one_line(key)} {cell(item)}" for key, item in value.items())
    return f"{value:.5g}" if isinstance(value, float) else one_line(value)


def print_json(document: Any) -> None:
    click.echo(json.dumps(document, indent=2))


def warn(warnings: Sequence[str]) -> None:
    for warning in warnings:
        click.echo(f"Warning: {one_line(warning)}", err=True)


def print_table(rows: Sequence[Sequence[Any]]) -> None:
    texts = [[cell(value) for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    for row in texts:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())


def status(model: "Model") -> str:
    if model.status == "training":
        return f"training {model.progress:.0%}"
    if model.pinned:
        return f"{model.status}, pinned"
    held_back = model.promotion and not model.promotion["promoted"]
    return f"{model.status}, not promoted" if held_back else model.status


def label(model: "Model") -> str | None:
    return model.name and f"{model.name}@{model.version}"


def print_model(model: "Model", as_json: bool) -> None:
    warn(model.warnings)
    if as_json:
        print_json(model.document)
        return
    report = {key: value for key, value in (model.report or {}).items() if value is not None}
    decided = model.promotion or {}
    left_out = report.get("left_out", [])
    lines = [
        ("id", model.id),
        ("name", label(model)),
        ("status", status(model)),
        ("promotion", decided["reason"] if decided.get("compared_with") else None),
        ("error", model.error and model.error["detail"]),
        ("algorithm", model.algorithm),
        ("inputs", model.features),
        ("targets", _abridged(model.targets)),
        ("classes", model.classes),
        ("rows", model.n_rows),
        ("nodes", model.n_nodes),
        *(("held-out", line) for line in scores(model.metrics or {})),
        *(("baseline", line) for line in scores(_baselines(report))),
        ("tested on", _held_out(report.get("validation", {}))),
        *(("words", _words(**each)) for each in report.get("words_among_numbers", [])),
        *(("left out", "{column} ({reason})".format(**each)) for each in left_out),
        ("no target", counted(report.get("rows_without_target"))),
        ("wild", counted(report.get("n_wild_rows"))),
        *(("remark", remark) for remark in report.get("reading", {}).get("remarks", [])),
        ("retrain", report.get("update", {}).get("reason")),
    ]
    print_table([line for line in lines if line[1] is not None])


def _abridged(targets: list[str] | None) -> list[str] | str | None:
    if targets and len(targets) > MOST_TARGETS:
        return f"{targets[0]} to {targets[-1]} ({len(targets):,} targets)"
    return targets


def counted(rows: int | None) -> str | None:
    return f"{rows:,} row{'s' * (rows > 1)}" if rows else None


def scores(metrics: dict[str, Any]) -> list[str]:
    """A line for each target, since their units may differ; or for very many, their means."""
    targets = metrics.get("targets", {})
    if len(targets) > MOST_TARGETS:
        means = {key: value for key, value in metrics.items() if key != "targets"}
        return [f"{cell(means)} (means over {len(targets):,} targets)"]
    if targets:
        return [f"{name}: {cell(found)}" for name, found in targets.items()]
    return [cell(metrics)] if metrics else []


def _baselines(report: dict[str, Any]) -> dict[str, Any]:
    """In the form of a model's metrics. Models of version 0.1.0 have none."""
    baseline = report.get("validation", {}).get("baseline", {})
    targets = {name: _baselines(own) for name, own in report.get("targets", {}).items()}
    if not (baseline and targets):
        return baseline
    known = {
        key: [own[key] for own in targets.values() if own.get(key) is not None] for key in baseline
    }
    return {key: fmean(each) for key, each in known.items() if each} | {"targets": targets}


def _held_out(validation: dict[str, Any]) -> str | None:
    if "new_rows" in validation:
        return f"{validation['new_rows']:,} new rows, before they were learnt"
    what = validation.get("held_out")
    return (
        f"{validation[what]:,} held-out {what}"
        if what in validation
        else what and f"held-out {what}"
    )


def _words(column: str, words: list[str], read_as: str) -> str:
    how = "each has a mark" if read_as == "marks" else "the column is a category"
    return f"{cell(words)} in {column} ({how})"


def print_models(models: Sequence["Model"]) -> None:
    rows: list[Sequence[Any]] = [
        ["ID", "NAME", "STATUS", "ALGORITHM", "TARGET", "ROWS", "SCORE", "CREATED"]
    ]
    for model in models:
        metrics = model.metrics or {}
        score = {name: metrics[name] for name in ("rmse", "accuracy") if name in metrics} or None
        created = f"{model.created_at.astimezone():%Y-%m-%d %H:%M}"
        what = (model.algorithm, _abridged(model.targets), model.n_rows)
        rows.append((model.id, label(model), status(model), *what, score, created))
    print_table(rows)


@contextmanager
def sending(file: IO[bytes]) -> Iterator[IO[bytes]]:
    """`file`, with a bar on the terminal that follows its upload, if it is large."""
    size = os.fstat(file.fileno()).st_size if sys.stderr.isatty() else 0
    if size < SLOW_UPLOAD:
        yield file
        return
    with ExitStack() as stack:
        bar = stack.enter_context(click.progressbar(length=size, label="sending ", file=sys.stderr))

        class Watched(io.BufferedReader):
            def read(self, count: int | None = -1, /) -> bytes:
                if chunk := super().read(count):
                    bar.update(self.tell() - bar.pos)
                else:
                    stack.close()  # end the line before any answer is printed
                return chunk

        with Watched(io.FileIO(file.fileno(), closefd=False)) as watched:
            yield watched


@contextmanager
def progress_bar() -> Iterator[Callable[["Model"], None] | None]:
    """A callback that draws training progress, or None when standard error is no terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    with click.progressbar(
        length=BAR_STEPS, label="queued  ", show_eta=False, file=sys.stderr
    ) as bar:

        def draw(model: "Model") -> None:
            bar.label = f"{model.status:8}"
            bar.update(round(model.progress * BAR_STEPS) - bar.pos)
            bar.render_progress()

        yield draw
