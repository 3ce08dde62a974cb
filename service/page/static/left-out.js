// What the fit set aside, what it warns of, and its whole report.

import { card, h, note, problem } from "./dom.js";
import { count } from "./words.js";

const ROWS_NAMED = 20;

export function leftOutCard({ report }) {
  const wild = report.wild_rows ?? [];
  const named = wild.slice(0, ROWS_NAMED).join(", ") + (report.n_wild_rows > ROWS_NAMED ? "…" : "");
  const rows = (n, why) => n > 0 && `${count(n, "row")} ${why}`;
  const items = [
    ...report.left_out.map(({ column, reason }) => [h("strong", {}, column), `: ${reason}`]),
    rows(report.rows_without_target, "without a target"),
    rows(report.rows_without_weight, "of weight zero"),
    rows(report.n_wild_rows, `with a wild reading (counting from 0): ${named}`),
  ].filter(Boolean);
  const list = items.length ? h("ul", {}, items.map((item) => h("li", {}, item))) : note("Nothing.");
  const whole = h("details", {}, h("summary", {}, "The whole report"), h("pre", {}, JSON.stringify(report, null, 2)));
  return card("What was left out", list, whole);
}

export const warnings = ({ report }) => [
  report.update?.retrain && problem(`This model should be retrained. ${report.update.reason}`),
  report.timed_out && note("Training stopped at its time limit; this is the best model by then."),
];
