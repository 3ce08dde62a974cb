// The questions that a model can be asked. Each holds the state of its own form, and has
//   fields()         the form's controls
//   request(target)  the `path`, and a `body` to post or the name of a `file` to save
//   answer(reply, request, target)

import * as answers from "./answers.js";
import { modelPath } from "./api.js";
import { typedNumber, typedNumbers } from "./typed.js";
import { box, choiceField, textField } from "./widgets.js";
import { fileStem } from "./words.js";

const INTERVALS = { prediction: "A reading", confidence: "The curve" };
const GOALS = { min: "Lowest", max: "Highest" };
const DEVICES = { double: "C header", single: "C, in floats", csv: "CSV table" };
const MOST_EXPORTED = 3; // inputs of a C header
const RANGES = "An input varies over its training range, unless you narrow it or fix it.";

export function questionsFor(model, inputs) {
  const regressor = model.task === "regression" && inputs.all.length > 0;
  const numeric = inputs.all.filter((input) => !input.levels);
  const context = {
    model,
    inputs,
    numeric,
    fixed: new Set(),
    route: (name) => `${modelPath(model.id)}/${name}`,
    about: (target) => model.targets.length > 1 && { target },
  };
  const offered = [
    predict,
    regressor && numeric.length > 0 && solve,
    regressor && optimize,
    regressor && suggest,
    regressor && inputs.all.length > 1 && sensitivity,
    regressor && numeric.length > 0 && device,
  ];
  return offered.filter(Boolean).map((make) => make(context));
}

function predict({ model, inputs }) {
  let kind = "prediction";
  const regressor = model.task === "regression";
  const kinds = () =>
    choiceField("Interval for", Object.entries(INTERVALS), kind, (value) => (kind = value));
  return {
    name: "Prediction",
    action: "Predict",
    fields: () => [inputs.valueFields(inputs.all), regressor && box("fields", kinds())],
    request: () => ({
      path: "predict",
      body: {
        model_id: model.id,
        X: [inputs.values(inputs.all)],
        ...(regressor && { interval: answers.INTERVAL }),
        ...(kind !== "prediction" && { interval_kind: kind }),
      },
    }),
    answer: (reply, _, target) => answers.prediction(reply, model, target),
  };
}

function solve({ inputs, numeric, route, about }) {
  let [readings, vary] = ["", numeric[0].name];
  const others = () => inputs.all.filter(({ name }) => name !== vary);
  const names = numeric.map(({ name }) => name);
  return {
    name: "Solve",
    about: "The input that gives a reading. Put spaces between several readings.",
    action: "Solve",
    fields: () => [
      box(
        "fields",
        textField("Readings", readings, (text) => (readings = text)),
        choiceField("Solve for", names, vary, (name) => (vary = name)),
      ),
      others().length > 0 && inputs.valueFields(others()),
    ],
    request(target) {
      const y = typedNumbers("Readings", readings);
      if (!y.length) throw new Error(`Type a reading of ${target}.`);
      const at = others().length > 0 && { at: inputs.values(others()) };
      return { path: route("solve"), body: { y, vary, ...at, ...about(target) } };
    },
    answer: (reply, { body }, target) => answers.solution(reply, body.y, target),
  };
}

function optimize({ inputs, fixed, route, about }) {
  let goal = "min";
  return {
    name: "Optimise",
    about: `The setting with the lowest or the highest prediction. ${RANGES}`,
    action: "Optimise",
    fields: () => [
      box(
        "fields",
        choiceField("Goal", Object.entries(GOALS), goal, (value) => (goal = value)),
      ),
      inputs.regionFields(fixed),
    ],
    request: (target) => ({
      path: route("optimize"),
      body: { goal, ...inputs.region(fixed), ...about(target) },
    }),
    answer: (reply, _, target) => answers.optimum(reply, inputs.all, target),
  };
}

function suggest({ inputs, fixed, route, about }) {
  let [goal, runs] = ["", "5"];
  const goals = [["", "Explore"], ...Object.entries(GOALS)];
  return {
    name: "Next runs",
    about: `The runs to make next, the most useful first. ${RANGES}`,
    action: "Suggest",
    fields: () => [
      box(
        "fields",
        choiceField("Goal", goals, goal, (value) => (goal = value)),
        textField("Runs", runs, (text) => (runs = text)),
      ),
      inputs.regionFields(fixed),
    ],
    request(target) {
      const n = typedNumber("Runs", runs) ?? 1;
      const body = { n, ...(goal && { goal }), ...inputs.region(fixed), ...about(target) };
      return { path: route("suggest"), body };
    },
    answer: (reply) => answers.runs(reply, inputs.all),
  };
}

const sensitivity = ({ inputs, fixed, route, about }) => ({
  name: "Sensitivity",
  about: `Sobol indices: each input's share of the prediction's variance. ${RANGES}`,
  action: "Compute",
  fields: () => inputs.regionFields(fixed),
  request: (target) => ({
    path: withQuery(route("sensitivity"), { ...inputs.region(fixed), ...about(target) }),
  }),
  answer: answers.indices,
});

function device({ model, inputs, numeric, route, about }) {
  let [kind, tolerance] = ["double", ""];
  const fixed = new Set(inputs.all);
  for (const input of numeric.slice(0, MOST_EXPORTED)) fixed.delete(input);
  const automatic = { placeholder: "Automatic" };
  return {
    name: "Export to a device",
    about:
      "The model to within a tolerance, in the target's units. A header takes up to three " +
      "numeric inputs and a look-up table two; fix the others.",
    action: "Export",
    fields: () => [
      box(
        "fields",
        choiceField("Format", Object.entries(DEVICES), kind, (value) => (kind = value)),
        textField("Tolerance", tolerance, (text) => (tolerance = text), automatic),
      ),
      inputs.regionFields(fixed),
    ],
    request(target) {
      const query = {
        format: kind === "csv" ? "csv" : "c",
        precision: kind === "single" ? kind : null,
        tolerance: typedNumber("Tolerance", tolerance),
        ...inputs.region(fixed),
        ...about(target),
      };
      const file = `${fileStem(model)}.${kind === "csv" ? "csv" : "h"}`;
      return { path: withQuery(route("export"), query), file };
    },
    answer: answers.exported,
  };
}

/** Objects go as JSON, and nulls not at all. */
function withQuery(path, query) {
  const pairs = Object.entries(query)
    .filter(([, value]) => value !== null)
    .map(([name, value]) => [name, typeof value === "object" ? JSON.stringify(value) : value]);
  return pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path;
}
