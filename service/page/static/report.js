// The report in words: what was learnt, what was set aside, and what to beware of.

import { h } from "./dom.js";
import { card, caution, note } from "./widgets.js";
import { count, inOwnWords, METRICS, metric, number, own, reading } from "./words.js";

const MOST_TARGETS = 6;
const ROWS_NAMED = 20;
const spelt = new WeakMap(); // reports as text, since one can take megabytes

/** The part of a report or of metrics that is about one target. A basis is reported once. */
export const forTarget = (whole, target) => ({
  ...(whole.basis && whole),
  ...(own(whole.targets, target) ?? whole),
});

/** All of a few targets, or of many only the one that was picked. */
export const targetsShown = (targets, picked) =>
  targets.length > MOST_TARGETS ? [picked] : targets;

const list = (items) => h("ul", {}, ...items.map((item) => h("li", {}, item)));
const item = (name, text) => [h("strong", {}, name), `: ${text}`];

/** The metrics beside the baseline's, and what they were measured on. */
export function figures(model, target) {
  const [metrics, report] = [forTarget(model.metrics, target), forTarget(model.report, target)];
  const baseline = report.validation?.baseline ?? {};
  const tile = (name, value, beside) =>
    h(
      "div",
      {},
      h("dt", {}, name),
      h("dd", {}, value),
      beside && h("dd", { className: "note" }, beside),
    );
  const score = (name) =>
    tile(
      `${METRICS[name]}, held out`,
      metric(name, metrics[name]),
      name !== "r2" && baseline[name] != null && `baseline ${metric(name, baseline[name])}`,
    );
  const scores = Object.keys(METRICS).filter((name) => name in metrics);
  const sizes = [tile("Rows", number(model.n_rows)), tile("Nodes", number(model.n_nodes))];
  return [
    h("dl", { className: "figures" }, scores.map(score), sizes),
    validationNote(model, report),
  ];
}

/** `part` is the part of the report that is about the target on show. */
export function learntCard({ report, params, seed }, part) {
  const kinds = Object.entries(part.wavelets ?? {}).map(([kind, n]) => `${number(n)} ${kind}`);
  const parts = (part.parts ?? []).filter(({ weight }) => weight >= 0.005);
  const settings = Object.entries(params)
    .filter(([, value]) => value !== null)
    .map(([name, value]) => [name, typeof value === "object" ? JSON.stringify(value) : value]);
  const units = part.target_scale === "log" ? "in the target's logarithm" : "in the target's units";
  const items = [
    part.noise != null && item("Noise", `about ${number(part.noise, 3)}, ${units}`),
    part.forecast?.seasons?.length > 0 && item("Seasons", part.forecast.seasons.join(", ")),
    kinds.length > 0 && item("Nodes", kinds.join(", ")),
    parts.length > 0 &&
      item("Blend", parts.map(({ weight, name }) => `${number(weight, 2)} × ${name}`).join(" + ")),
    ...(report.words_among_numbers ?? []).map(({ column, words, read_as }) =>
      item(
        column,
        `${read_as === "marks" ? "numbers, with a mark for" : "a category, since it holds"} ${words.join(", ")}`,
      ),
    ),
    report.update && item("Update", count(report.update.new_rows, "new row")),
    report.reading && item("File", reading(report.reading)),
    item("Settings", [...settings, ["seed", seed]].map((pair) => pair.join(" ")).join(", ")),
  ];
  if (!spelt.has(report)) spelt.set(report, JSON.stringify(report, null, 2));
  const whole = h("pre", { className: "bounded", tabIndex: 0 }, spelt.get(report));
  const more = h("details", {}, h("summary", {}, "The whole report"), whole);
  return card("What was learnt", list(items.filter(Boolean)), more);
}

export function leftOutCard({ report }, part) {
  const outliers = (part.wild_rows ?? []).slice(0, ROWS_NAMED).join(", ");
  const rows = (n, why) => n > 0 && item(count(n, "row"), why);
  const items = [
    ...(report.left_out ?? []).map(({ column, reason }) => item(column, reason)),
    rows(report.rows_without_target, "no target"),
    rows(report.rows_without_weight, "weight zero"),
    rows(
      part.n_wild_rows,
      `outliers (counting from 0: ${outliers}${part.n_wild_rows > ROWS_NAMED ? "…" : ""})`,
    ),
    ...(report.reading?.remarks ?? [])
      .filter((_, i) => report.reading.remark_kinds?.[i] !== "choice")
      .map(inOwnWords),
  ].filter(Boolean);
  return card("What was left out", items.length ? list(items) : note("Nothing."));
}

/** What the metrics were measured on, and what the baseline beside them is. */
function validationNote({ classes }, { validation, held_out_rows }) {
  if (!validation?.baseline) return null;
  const { held_out: what, new_rows: newRows } = validation;
  const size = what === "rows" ? (held_out_rows ?? validation.rows) : validation[what];
  const rows = newRows
    ? `${count(newRows, "new row")}, before the model learnt them`
    : `${size ? number(size) : ""} held-out ${what}`.trim();
  const guess = classes ? "the frequencies of the classes" : "the mean";
  return note(`Measured on ${rows}. The baseline always predicts ${guess}.`);
}

/** The records of version 0.1.0 have the reason to retrain only in their reports. */
export const warnings = ({ warnings, report }) =>
  (report.warnings ? warnings : [report.update?.reason]).filter(Boolean).map(caution);
