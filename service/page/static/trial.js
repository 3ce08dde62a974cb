// "Try a prediction": a form with a typical value for each input.

import { json } from "./api.js";
import { commandBox, jsonCommand } from "./curl.js";
import { badge, card, field, fill, h, note, problem, select } from "./dom.js";
import { number, percent } from "./words.js";

const INTERVAL = 0.9;
const CLASSES_SHOWN = 5;

export function trialCard(model, inputs) {
  const controls = inputs.map(({ kind, typical, levels }) => {
    if (levels) return select([...levels, ["", "(none)"]], { value: typical ?? "" });
    return h("input", {
      ...(kind === "number" && { type: kind, step: "any" }),
      value: typical ?? "",
    });
  });
  const value = (control) => {
    if (control.value === "") return null;
    return control.type === "number" ? control.valueAsNumber : control.value;
  };
  const request = () => ({
    model_id: model.name ? `${model.name}@${model.version}` : model.id,
    X: [Object.fromEntries(inputs.map(({ name }, i) => [name, value(controls[i])]))],
    ...(model.task === "regression" && { interval: INTERVAL }),
  });
  const [result, curl] = [h("div", { role: "status", className: "answer" }), commandBox()];
  const oninput = () => {
    curl.show(jsonCommand("predict", request()));
    fill(result);
  };
  async function onsubmit(event) {
    event.preventDefault();
    try {
      const answer = await json("predict", { method: "POST", body: JSON.stringify(request()) });
      const outside = answer.outside.length > 0 && badge("outside the training data", "warning");
      fill(
        result,
        answer.classes ? classes(model, answer) : numbers(model, answer),
        outside,
        answer.warnings?.map((text) => note(text)),
      );
    } catch (error) {
      fill(result, problem(error.message));
    }
  }
  oninput();
  const fields = h(
    "div",
    { className: "fields" },
    inputs.map(({ name }, i) => field(name, controls[i])),
  );
  const row = h(
    "div",
    { className: "row" },
    h("button", { className: "primary" }, "Predict"),
    result,
  );
  return card(
    "Try a prediction",
    h("form", { className: "stack", oninput, onsubmit }, fields, row, curl.element),
  );
}

function numbers(model, answer) {
  const [predicted, lower, upper] = [answer.predictions, answer.lower, answer.upper].map((rows) =>
    rows.flat(),
  );
  return model.targets.map((target, k) => {
    // Enough digits to tell the bounds apart, and one more.
    const needed = Math.log10(Math.abs(predicted[k]) / (upper[k] - lower[k]));
    const digits = Math.min(Math.max(Math.ceil(needed || 0) + 2, 4), 12);
    const range = `${percent(INTERVAL)} interval ${number(lower[k], digits)} to ${number(upper[k], digits)}`;
    return line(target, number(predicted[k], digits), range);
  });
}

function classes(model, { predictions, probabilities, classes }) {
  const ranked = classes
    .map((label, c) => [label, probabilities[0][c]])
    .sort((a, b) => b[1] - a[1]);
  const odds = ranked
    .slice(0, CLASSES_SHOWN)
    .map(([label, p]) => `${label}: ${(100 * p).toFixed(1)}%`);
  return line(model.targets[0], String(predictions[0]), odds.join(" · "));
}

const line = (target, value, aside) =>
  h("p", {}, `${target} = `, h("strong", {}, value), " ", h("span", { className: "note" }, aside));
