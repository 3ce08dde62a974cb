// The answers to the questions, in words and tables.

import { h } from "./dom.js";
import { targetsShown } from "./report.js";
import { aside, badge, note, table } from "./widgets.js";
import { number, percent } from "./words.js";

export const INTERVAL = 0.9;
const RANGE = `${percent(INTERVAL)} interval`;
const CLASSES_SHOWN = 5;
const SETTING_DIGITS = 6;
const LINES_SHOWN = 16; // of an export, whose first lines state its range and its worst error

export function prediction(reply, model, target) {
  const outside = reply.outside.length > 0 && badge("outside the training data", "warning");
  if (reply.classes) return [classes(reply, target), outside];
  const columns = [reply.predictions, reply.lower, reply.upper].map((rows) => rows.flat());
  const lines = targetsShown(model.targets, target).map((name) =>
    estimate(name, ...columns.map((column) => column[model.targets.indexOf(name)])),
  );
  return [lines, outside];
}

export function solution({ vary, values, lower, upper }, readings, target) {
  const rows = readings.map((reading, i) => {
    const [value, low, high] = together(values[i], lower[i], upper[i]);
    return [String(reading), value, lower[i] === null ? "–" : `${low} to ${high}`];
  });
  return table("Solutions", [target, vary, RANGE], rows);
}

export const optimum = ({ x, prediction, lower, upper }, inputs, target) => [
  estimate(target, prediction, lower, upper),
  settings("Best setting", [x], inputs),
];

export const runs = ({ X }, inputs) => settings("Next runs", X, inputs);

export function indices({ first, total }) {
  const share = (value) => `${(100 * value).toFixed(1)}%`;
  const rows = Object.keys(total)
    .sort((a, b) => total[b] - total[a])
    .map((name) => [name, share(first[name]), share(total[name])]);
  return table(
    "Sobol indices",
    ["Input", "Alone (first order)", "With interactions (total)"],
    rows,
  );
}

export const exported = ({ file, text }) => [
  note(`Saved ${file}. It begins:`),
  h("pre", {}, text.split("\n", LINES_SHOWN).join("\n")),
];

function settings(label, points, inputs) {
  const names = inputs.map(({ name }) => name);
  const rows = points.map((point) => names.map((name) => cell(point[name], SETTING_DIGITS)));
  return table(label, names, rows);
}

const cell = (value, digits) =>
  typeof value === "number" ? number(value, digits) : String(value ?? "–");

/** A value and its bounds, with enough digits to tell the bounds apart, and one more. */
function together(value, lower, upper) {
  const needed = Math.log10(Math.abs(value) / (upper - lower));
  const digits = Math.min(Math.max(Math.ceil(needed || 0) + 2, 4), 12);
  return [value, lower, upper].map((each) => cell(each, digits));
}

function estimate(target, ...figures) {
  const [value, lower, upper] = together(...figures);
  return line(target, value, `${RANGE} ${lower} to ${upper}`);
}

function classes({ predictions, probabilities, classes }, target) {
  const odds = classes
    .map((label, c) => [label, probabilities[0][c]])
    .sort((a, b) => b[1] - a[1])
    .slice(0, CLASSES_SHOWN)
    .map(([label, p]) => `${label}: ${(100 * p).toFixed(1)}%`);
  return line(target, String(predictions[0]), odds.join(" · "));
}

const line = (target, value, beside) =>
  h("p", {}, `${target} = `, h("strong", {}, value), " ", aside(beside));
