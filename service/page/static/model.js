// One model: its progress while it trains, then its fit.

import { call, chartsOf, json, modelPath, NO_MODEL, save } from "./api.js";
import { askingCard } from "./asking.js";
import { chartCard } from "./charts.js";
import { h } from "./dom.js";
import { Latest, modelsChanged, Watched } from "./latest.js";
import { figures, forTarget, learntCard, leftOutCard, warnings } from "./report.js";
import { servingNotes, versionButtons, versionsOf } from "./versions.js";
import { aside, badge, box, button, card, choiceField, link, note, problem } from "./widgets.js";
import { ALGORITHMS, fileStem, inShort, running, title } from "./words.js";

const NO_REPORT = { warnings: [] };
const [PROGRESS_MS, VERSIONS_MS] = [400, 5000];

export function modelView(reference, leaving) {
  const record = new Watched(leaving, (model) => running(model) && PROGRESS_MS);
  const family = new Watched(leaving, () => VERSIONS_MS);
  const [pictures, actions] = [new Latest(leaving), new Latest(leaving)];
  const asking = askingCard(leaving);
  let id = reference; // a name may move on to another version, and the view must not
  let picked = null;
  let inputs = null;

  async function load(signal) {
    const model = await json(modelPath(id), { signal });
    id = model.id;
    return model;
  }

  /** An event handler, whose failure shows under the heading until the next action. */
  const act = (action) => () => actions.ask("action", () => action().finally(modelsChanged));

  function draw() {
    const { value, error } = record.follow(reference, load);
    if (!value || error?.status === 404) return problem(error);
    const versions = family.follow(value.status, (signal) => versionsOf(value, signal)).value;
    const listed = versions?.find((version) => version.id === id);
    if (versions && !listed) return problem({ message: NO_MODEL });
    // The predict key is given no report.
    const model = { ...value, report: value.report ?? NO_REPORT, pinned: (listed ?? value).pinned };
    const target = picked ?? model.targets?.[0];
    document.title = `${title(model)} · wmelm`;
    return box(
      "stack",
      heading(model, versions ?? [model], target),
      problem(actions.to("action").error),
      running(model) && progress(model, error),
      model.status === "cancelled" && note("Training was cancelled."),
      model.status === "failed" && problem({ message: model.error.detail }),
      model.status === "ready" && fit(model, versions, target),
    );
  }

  function heading(model, versions, target) {
    const ready = model.status === "ready";
    const download = (text, route, query) => {
      const path = `${modelPath(id)}/${route}?${new URLSearchParams(query)}`;
      const name = `${fileStem(model)}.${query.format}`;
      const onclick = act(async () => save(await (await call(path)).blob(), name));
      return button(text, onclick, { ariaLabel: `Download ${text}` });
    };
    const name = h(
      "h1",
      {},
      title(model),
      model.name && badge(`v${model.version}`, "version"),
      model.pinned && badge("pinned"),
      !ready && badge(model.status),
    );
    const downloads = () =>
      box(
        "group",
        aside("Download"),
        download("npz", "export", { format: "npz" }),
        download("ONNX", "export", { format: "onnx" }),
        download("joblib", "export", { format: "joblib" }),
        download("PNG", "plot", { format: "png", target }),
      );
    return box(
      "spread",
      box("title", name, ready && summary(model)),
      box("actions", ready && downloads(), versionButtons(model, versions, act)),
    );
  }

  function progress(model, outage) {
    const queued = model.status === "queued";
    const state = queued
      ? "Waiting for a worker"
      : `Training, ${Math.round(100 * model.progress)}%`;
    const cancel = act(() => call(`${modelPath(id)}/cancel`, { method: "POST" }));
    const words = h("strong", {}, outage ? "Waiting for the service" : state);
    const bar = { ariaLabel: "Training progress", ...(!queued && { value: model.progress }) };
    return card(null, box("spread", words, button("Cancel", cancel)), h("progress", bar));
  }

  function fit(model, versions, target) {
    const load = (signal) => chartsOf(model, target, signal);
    const { value, error, pending } = pictures.follow(target, load);
    inputs = value?.inputs ?? inputs;
    const [first, ...rest] = value?.charts ?? [];
    const cards = (wide) => rest.filter((c) => isWide(c) === wide).map((c) => chartCard(c));
    const report = forTarget(model.report, target);
    const pick = (name) => (picked = name);
    return [
      warnings(model),
      versions && servingNotes(model, versions),
      model.targets.length > 1 &&
        box("fields", choiceField("Target to show", model.targets, target, pick)),
      figures(model, target),
      pending && note("Drawing…"),
      error &&
        box(
          "row",
          problem(error),
          link("Try again", () => pictures.ask(target, load)),
        ),
      first && chartCard(first),
      inputs && asking(model, inputs, target),
      cards(true),
      h("div", { className: "pairs", key: "charts" }, cards(false)),
      box("pairs", learntCard(model, report), leftOutCard(model, report)),
    ];
  }

  return { draw };
}

const isWide = (chart) => chart.name === "regions" || chart.panels.length > 1;

const summary = ({ targets, features, algorithm }) =>
  note(
    `${inShort(targets, "target")} from ${inShort(features, "input")}`,
    ` · ${ALGORITHMS[algorithm] ?? algorithm}`,
  );
