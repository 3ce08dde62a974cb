// Several models side by side.

import { json, modelPath } from "./api.js";
import { chartCard } from "./charts.js";
import { card, fill, h, note, table } from "./dom.js";
import { ALGORITHMS, METRICS, metric, number, title } from "./words.js";

export async function showComparison(view, ids, signal) {
  document.title = "Compare · wmelm";
  const models = await Promise.all(ids.map((id) => json(modelPath(id), { signal })));
  const label = (model) => (model.name ? `${model.name} v${model.version}` : title(model));
  const row = (name, cell) => [name, ...models.map(cell)];
  const scores = Object.keys(METRICS).filter((name) =>
    models.some((model) => name in (model.metrics ?? {})),
  );
  const rows = [
    row("Target", (model) => model.targets?.join(", ")),
    row("Inputs", (model) => model.features?.join(", ")),
    row("Machine", (model) => ALGORITHMS[model.algorithm] ?? model.algorithm),
    ...scores.map((name) => row(METRICS[name], (model) => metric(name, model.metrics?.[name]))),
    row("Rows", (model) => number(model.n_rows)),
    row("Nodes", (model) => number(model.n_nodes)),
    row("Trained", (model) => new Date(model.finished_at).toLocaleString()),
  ];
  const head = row("Model", (model) => h("a", { href: `#/models/${model.id}` }, label(model)));
  const fits = h("div", { className: "pairs" });
  const caveat = note("Each model is scored on held-out rows of its own data.");
  fill(view, h("h1", {}, "Compare"), card(null, table("Comparison", head, rows), caveat), fits);
  for (const model of models) {
    const { charts } = await json(`${modelPath(model.id)}/charts`, { signal });
    fits.append(chartCard({ ...charts[0], title: label(model) }, signal));
  }
}
