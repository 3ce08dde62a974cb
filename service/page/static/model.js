// One model: its progress while it trains, then its fit.

import { call, download, json, modelPath } from "./api.js";
import { chartCard } from "./charts.js";
import { attempt, badge, card, field, fill, h, note, problem, select } from "./dom.js";
import { refreshList } from "./list.js";
import { learntCard, leftOutCard, validationNote, warnings } from "./report.js";
import { trialCard } from "./trial.js";
import { ALGORITHMS, METRICS, metric, number, running, title } from "./words.js";

const POLL_SECONDS = 0.4;
const RETRY_MS = 2000;

export async function showModel(view, id, signal) {
  let model = await json(modelPath(id), { signal });
  document.title = `${title(model)} · wmelm`;
  if (running(model)) {
    model = await watch(view, model, signal);
    await refreshList();
  }
  if (model.status !== "ready") {
    fill(
      view,
      heading(model),
      model.error ? problem(model.error.detail) : note("Training was cancelled."),
    );
    return;
  }
  const body = h("div", { className: "stack" });
  const target = select(model.targets, {
    onchange: attempt(() => showFit(body, model, target.value, signal)),
  });
  const picker =
    model.targets.length > 1 && h("div", { className: "fields" }, field("Target to show", target));
  fill(view, heading(model, target), warnings(model), picker, body);
  fill(body, figures(model, model.metrics, model.report), note("Drawing…"));
  await showFit(body, model, target.value, signal);
}

async function watch(view, model, signal) {
  const path = modelPath(model.id);
  const bar = h("progress", { ariaLabel: "Training progress" });
  const state = h("strong");
  const cancel = h(
    "button",
    { onclick: attempt(() => call(`${path}/cancel`, { method: "POST" })) },
    "Cancel",
  );
  fill(
    view,
    h("h1", {}, title(model)),
    card(null, h("div", { className: "spread" }, state, cancel), bar),
  );
  while (running(model)) {
    const queued = model.status === "queued";
    state.textContent = queued
      ? "Waiting for a worker"
      : `Training, ${Math.round(100 * model.progress)}%`;
    if (!queued) bar.value = model.progress;
    try {
      model = await json(`${path}?wait=${POLL_SECONDS}`, { signal });
    } catch (error) {
      if (signal.aborted || error.status < 500) throw error;
      state.textContent = "Waiting for the service"; // an accepted job outlives a restart
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
  }
  return model;
}

async function showFit(body, model, target, signal) {
  const query = new URLSearchParams({ target });
  const { charts, inputs } = await json(`${modelPath(model.id)}/charts?${query}`, { signal });
  const wide = (chart) => ["fit", "regions"].includes(chart.name) || chart.panels.length > 1;
  const own = model.report.targets?.[target] ?? model.report;
  fill(
    body,
    figures(model, model.metrics.targets?.[target] ?? model.metrics, own),
    charts.filter(wide).map((chart) => chartCard(chart, signal)),
    h(
      "div",
      { className: "pairs" },
      charts.filter((chart) => !wide(chart)).map((chart) => chartCard(chart, signal)),
    ),
    trialCard(model, inputs),
    h("div", { className: "pairs" }, learntCard(model, own), leftOutCard(model, own)),
  );
}

/** `target` is the list that says which target is on show. */
function heading(model, target) {
  const path = modelPath(model.id);
  const ready = model.status === "ready";
  const stem = model.name ? `${model.name}-v${model.version}` : model.id;
  const query = (format) =>
    new URLSearchParams({ format, ...(format === "png" && { target: target.value }) });
  const save = (text, route, format) =>
    h(
      "button",
      {
        ariaLabel: `Download ${text}`,
        onclick: attempt(() => download(`${path}/${route}?${query(format)}`, `${stem}.${format}`)),
      },
      text,
    );
  const pin = attempt(async () => {
    await call(`${path}/pin`, { method: model.pinned ? "DELETE" : "POST" });
    const redrawn = heading({ ...model, pinned: !model.pinned }, target);
    element.replaceWith(redrawn);
    redrawn.querySelector(".pin").focus();
    await refreshList();
  });
  const remove = attempt(async () => {
    if (!confirm(`Delete ${stem}? This cannot be undone.`)) return;
    await call(path, { method: "DELETE" });
    location.hash = "#/";
  });
  const element = h(
    "div",
    { className: "spread" },
    h(
      "div",
      { className: "title" },
      h(
        "h1",
        {},
        title(model),
        model.name && badge(`v${model.version}`, "version"),
        model.pinned && badge("pinned"),
        !ready && badge(model.status),
      ),
      ready &&
        note(
          `${model.targets.join(", ")} from ${inputsInShort(model.features)} · ${ALGORITHMS[model.algorithm] ?? model.algorithm}`,
        ),
    ),
    h(
      "div",
      { className: "actions" },
      ready &&
        h(
          "span",
          { className: "group" },
          h("span", { className: "note" }, "Download"),
          save("npz", "export", "npz"),
          save("ONNX", "export", "onnx"),
          save("joblib", "export", "joblib"),
          save("PNG", "plot", "png"),
        ),
      ready &&
        model.name &&
        h(
          "button",
          {
            className: "pin",
            title: "A name serves its pinned version, or else its newest",
            onclick: pin,
          },
          model.pinned ? "Unpin" : "Pin",
        ),
      h("button", { className: "danger", onclick: remove }, "Delete"),
    ),
  );
  return element;
}

const inputsInShort = (names) =>
  names.length > 4 || !names.length ? `${names.length} inputs` : names.join(", ");

/** `own` is the part of the report that is about the target on show. */
function figures(model, metrics, own) {
  const baseline = own.validation?.baseline ?? {};
  const scores = Object.keys(METRICS).filter((name) => name in metrics);
  const tiles = [
    ...scores.map((name) => [
      `${METRICS[name]}, held out`,
      metric(name, metrics[name]),
      name !== "r2" && baseline[name] != null && `baseline ${metric(name, baseline[name])}`,
    ]),
    ["Rows", number(model.n_rows)],
    ["Nodes", number(model.n_nodes)],
  ];
  const tile = ([name, value, beside]) =>
    h(
      "div",
      {},
      h("dt", {}, name),
      h("dd", {}, value),
      beside && h("dd", { className: "note" }, beside),
    );
  return [h("dl", { className: "figures" }, tiles.map(tile)), validationNote(model, own)];
}
