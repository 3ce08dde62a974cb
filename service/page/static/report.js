// The report in words: what was learnt, what was set aside, and what to beware of.

import { card, h, note } from "./dom.js";
import { count, number, reading } from "./words.js";

const ROWS_NAMED = 20;

const list = (items) =>
  h(
    "ul",
    {},
    items.map((item) => h("li", {}, item)),
  );
const item = (name, text) => [h("strong", {}, name), `: ${text}`];

/** `own` is the part of the report that is about the target on show. */
export function learntCard({ report, params, seed }, own) {
  const kinds = Object.entries(own.wavelets ?? {}).map(([kind, n]) => `${number(n)} ${kind}`);
  const parts = (own.parts ?? []).filter(({ weight }) => weight >= 0.005);
  const settings = Object.entries(params).filter(([, value]) => value !== null);
  const items = [
    own.noise != null && item("Noise", `about ${number(own.noise, 3)}, in the target's units`),
    own.forecast?.seasons?.length > 0 && item("Seasons", own.forecast.seasons.join(", ")),
    kinds.length > 0 && item("Nodes", kinds.join(", ")),
    parts.length > 0 &&
      item("Blend", parts.map((part) => `${number(part.weight, 2)} × ${part.name}`).join(" + ")),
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
  const whole = h("pre", {}, JSON.stringify(report, null, 2));
  const more = h("details", {}, h("summary", {}, "The whole report"), whole);
  return card("What was learnt", list(items.filter(Boolean)), more);
}

export function leftOutCard({ report }, own) {
  const wild = (own.wild_rows ?? []).slice(0, ROWS_NAMED).join(", ");
  const rows = (n, why) => n > 0 && item(count(n, "row"), why);
  const items = [
    ...(report.left_out ?? []).map(({ column, reason }) => item(column, reason)),
    rows(report.rows_without_target, "no target"),
    rows(report.rows_without_weight, "weight zero"),
    rows(
      own.n_wild_rows,
      `wild (counting from 0: ${wild}${own.n_wild_rows > ROWS_NAMED ? "…" : ""})`,
    ),
    ...(report.reading?.remarks ?? []).filter(
      (_, i) => report.reading.remark_kinds?.[i] !== "choice",
    ),
  ].filter(Boolean);
  return card("What was left out", items.length ? list(items) : note("Nothing."));
}

/** What the metrics were measured on, and what the baseline beside them is. */
export function validationNote({ classes }, { validation }) {
  if (!validation?.baseline) return null;
  const { held_out: what, new_rows: newRows } = validation;
  const rows = newRows
    ? `${count(newRows, "new row")}, before the model learnt them`
    : `${validation[what] ? number(validation[what]) : ""} held-out ${what}`.trim();
  const guess = classes ? "the frequencies of the classes" : "the mean";
  return note(`Measured on ${rows}. The baseline always predicts ${guess}.`);
}

/** The records of version 0.1.0 have the reason to retrain only in their reports. */
export const warnings = ({ warnings, report }) =>
  (report.warnings ? warnings : [report.update?.reason]).filter(Boolean).map(caution);

const caution = (text) => h("p", { className: "caution", role: "alert" }, text);
