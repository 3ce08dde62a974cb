// "What to learn": the target, the inputs and the button that trains.

import { form, json } from "./api.js";
import { commandBox, formCommand } from "./curl.js";
import { card, field, fill, h, problem, select } from "./dom.js";
import { ALGORITHMS } from "./words.js";

// A bare name with a comma in it could be two columns; a JSON list is never mistaken.
const listed = (names) =>
  names.every((name) => /^[\w.-]+$/.test(name)) ? names.join(",") : JSON.stringify(names);

const link = (text, onclick) => h("button", { type: "button", className: "link", onclick }, text);

/** The last column, passing over dates and those that are mostly empty, such as comments. */
function likelyTarget({ columns, reading }) {
  const fit = ({ type, missing }) =>
    missing <= reading.rows / 2 && !["date", "time"].includes(type);
  return (columns.findLast(fit) ?? columns.at(-1)).name;
}

export function trainingCard(file, preview, readingFields) {
  const names = preview.columns.map((column) => column.name);
  const boxes = (wanted) =>
    preview.columns.map((column) =>
      h("input", { type: "checkbox", defaultChecked: wanted(column), value: column.name }),
    );
  // Each column named in `features` is used, so row numbers start unticked unless nothing is left.
  const enough = preview.columns.filter((column) => !column.labels_rows).length > 1;
  const inputs = boxes((column) => !(enough && column.labels_rows));
  const extras = boxes(() => false);
  const ticked = (group) =>
    group.filter((box) => box.checked && !box.disabled).map((box) => box.value);
  const tickBoxes = (legend, group, ...more) =>
    h(
      "fieldset",
      { className: "ticks" },
      h("legend", {}, legend),
      group.map((box) => h("label", {}, box, box.value)),
      more,
    );

  const target = select(names, { value: likelyTarget(preview), ariaLabel: "Predict" });
  const task = select(
    [
      ["regression", "A number"],
      ["classification", "A class"],
    ],
    { ariaLabel: "As" },
  );
  const groups = select([["", "None"], ...names.map((column) => [column, column])], {
    ariaLabel: "Groups",
    title: "A column of patients, runs or sites. The scores and intervals are then for new ones.",
  });
  const algorithm = select(Object.entries(ALGORITHMS));
  const stem = file.name
    .split(".")[0]
    .replace(/[^\p{L}\p{N}_-]+/gu, "-")
    .slice(0, 60);
  const name = h("input", { value: stem.replace(/^[-_]+|[-_]+$/g, ""), placeholder: "Optional" });
  const several = h(
    "details",
    {},
    h("summary", {}, "Several targets"),
    tickBoxes("Also predict", extras),
  );
  const train = h("button", { className: "primary" }, "Train");
  const [fault, curl] = [h("div"), commandBox()];

  const targets = () => [target.value, ...ticked(extras)];
  const taken = () => [...targets(), ...(groups.value ? [groups.value] : [])];
  const fields = () => ({
    target: listed(targets()),
    ...(inputs.some((box) => !box.disabled && box.checked !== box.defaultChecked) && {
      features: listed(ticked(inputs)),
    }),
    ...(groups.value && { groups: groups.value }),
    ...(task.value !== "regression" && { task: task.value }),
    ...(algorithm.value !== "auto" && { algorithm: algorithm.value }),
    ...(name.value.trim() && { name: name.value.trim() }),
    ...readingFields(),
  });
  function changed() {
    const offer = (box, open) => (box.parentElement.hidden = box.disabled = !open);
    if (groups.value === target.value) groups.value = "";
    groups.parentElement.hidden = names.length < 3;
    several.hidden = task.value !== "regression" || names.length < 3;
    extras.forEach((box, i) =>
      offer(
        box,
        !several.hidden &&
          ![target.value, groups.value].includes(box.value) &&
          preview.columns[i].type === "number",
      ),
    );
    const used = taken();
    for (const box of inputs) offer(box, !used.includes(box.value));
    train.disabled = ticked(inputs).length === 0;
    curl.show(formCommand("train?wait=600", file, fields()));
  }
  const tickAll = (checked) => () => {
    for (const box of inputs) box.checked = checked;
    changed();
  };
  target.oninput = () => {
    task.value =
      preview.columns[target.selectedIndex].type === "number" ? "regression" : "classification";
  };
  async function onsubmit(event) {
    event.preventDefault();
    Object.assign(train, { disabled: true, textContent: "Sending…" });
    try {
      const model = await json("train", { method: "POST", body: form(file, fields()) });
      location.hash = `#/models/${model.id}`;
    } catch (error) {
      fill(fault, problem(error.message));
      Object.assign(train, { disabled: false, textContent: "Train" }).focus();
    }
  }

  const element = h(
    "form",
    { className: "stack", oninput: changed, onsubmit },
    h(
      "div",
      { className: "fields wide" },
      field("Predict", target),
      field("As", task),
      field("Groups", groups),
      field("Machine", algorithm),
      field("Name", name),
    ),
    tickBoxes(
      "From",
      inputs,
      names.length > 3 && [link("All", tickAll(true)), link("None", tickAll(false))],
    ),
    several,
    fault,
    h("div", {}, train),
    curl.element,
  );
  target.oninput();
  changed();
  return card("What to learn", element);
}
