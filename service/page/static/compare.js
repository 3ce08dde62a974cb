// Several models side by side, on their own held-out rows and on one test file.

import { chartsOf, json, modelPath, upload } from "./api.js";
import { chartCard } from "./charts.js";
import { commandBox, formCommand } from "./curl.js";
import { h } from "./dom.js";
import { Latest } from "./latest.js";
import { ReadingOptions } from "./reading.js";
import { forTarget, targetsShown } from "./report.js";
import { box, card, caution, choiceField, filePicker, note, problem, table } from "./widgets.js";
import { ALGORITHMS, inShort, METRICS, metric, number, versioned, when } from "./words.js";

const CHART_HEIGHT = 280;

export function comparisonView(ids, leaving) {
  document.title = "Compare · wmelm";
  const records = new Latest(leaving);
  const [pictures, scores] = [0, 1].map(() => ids.map(() => new Latest(leaving)));
  const options = new ReadingOptions();
  let [file, picked] = [null, null];
  const take = (chosen) => (file = chosen);

  const load = (signal) => Promise.all(ids.map((id) => json(modelPath(id), { signal })));

  function draw() {
    const { value: models, error } = records.follow(ids, load);
    if (!models) return problem(error);
    const targets = [...new Set(models.flatMap((model) => model.targets ?? []))];
    const target = picked ?? targets[0];
    const shown = targetsShown(targets, target);
    const pick = (name) => (picked = name);
    return box(
      "stack",
      h("h1", {}, "Compare"),
      models.some((model) => model.targets?.length > 1) &&
        box("fields", choiceField("Target to show", targets, target, pick)),
      heldOutCard(models, shown),
      testCard(models, shown),
      box("pairs", ...models.map((model, i) => fitCard(model, pictures[i], target))),
    );
  }

  function testCard(models, targets) {
    const route = (model) => `${modelPath(model.id)}/evaluate`;
    const score = (model, i) =>
      scores[i].follow([file, options.given], (signal) =>
        upload(route(model), file, options.given, signal),
      );
    return card(
      "On one test file",
      filePicker(file, "Drop new rows with their targets here, or choose a file", take),
      file && [
        testScores(models, models.map(score), targets),
        options.draw(),
        commandBox(formCommand(route(models[0]), file, options.given)),
      ],
    );
  }

  return { draw, take };
}

function heldOutCard(models, targets) {
  const row = (name, cell) => [name, ...models.map(cell)];
  const results = models.map(({ metrics }) => ({ metrics }));
  const rows = [
    row("Target", (model) => inShort(model.targets ?? [], "target")),
    row("Inputs", (model) => inShort(model.features ?? [], "input")),
    row("Algorithm", (model) => ALGORITHMS[model.algorithm] ?? model.algorithm),
    ...metricRows(models, results, targets),
    row("Rows", (model) => number(model.n_rows)),
    row("Nodes", (model) => number(model.n_nodes)),
    row("Trained", (model) => when(model.finished_at)),
  ];
  const caveat = note("Each model is scored on held-out rows of its own data.");
  return card(null, table("Comparison", head(models), rows), caveat);
}

function testScores(models, replies, targets) {
  const results = replies.map(({ value }) => value ?? {});
  const row = (name, key) => [name, ...results.map((result) => number(result[key]))];
  const rows = [
    ...metricRows(models, results, targets),
    row("Rows scored", "n_rows"),
    row("Outside the training data", "n_outside"),
  ];
  const remarks = replies.map(({ value, error }, i) => {
    const about = (text) => `${versioned(models[i])}: ${text}`;
    return error
      ? problem({ message: about(error.message) })
      : value?.warnings.map(about).map(caution);
  });
  if (replies.some((reply) => reply.pending)) return note("Scoring…");
  return [
    replies.some((reply) => reply.value) && table("Test scores", head(models), rows),
    remarks,
  ];
}

const head = (models) => [
  "Model",
  ...models.map((model) => h("a", { href: `#/models/${model.id}` }, versioned(model))),
];

/** A row for each target and metric, since targets differ in their units. */
const metricRows = (models, results, targets) =>
  targets.flatMap((target) => {
    const part = (i, key) => models[i].targets?.includes(target) && results[i][key];
    const scores = (key) => models.map((_, i) => forTarget(part(i, key) || {}, target));
    const [metrics, baselines] = [scores("metrics"), scores("baseline")];
    const cell = (name, i) => [
      metric(name, metrics[i][name]),
      name in baselines[i] && h("small", {}, `baseline ${metric(name, baselines[i][name])}`),
    ];
    return Object.keys(METRICS)
      .filter((name) => metrics.some((each) => name in each))
      .map((name) => [
        targets.length > 1 ? `${METRICS[name]}, ${target}` : METRICS[name],
        ...models.map((_, i) => cell(name, i)),
      ]);
  });

function fitCard(model, pictures, wanted) {
  const target = model.targets?.includes(wanted) ? wanted : model.targets?.[0];
  const { value, error } = pictures.follow([target], (signal) => chartsOf(model, target, signal));
  if (!value) return card(versioned(model), problem(error) ?? note("Drawing…"));
  return chartCard({ ...value.charts[0], title: versioned(model) }, CHART_HEIGHT);
}
