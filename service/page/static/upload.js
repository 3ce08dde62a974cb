// The first view: take a file, show how it was read, and ask what to learn from it.

import { form, json } from "./api.js";
import { commandBox, formCommand } from "./curl.js";
import { card, field, fill, h, note, problem, select, table } from "./dom.js";
import { ALGORITHMS, count, number, plain } from "./words.js";

const AUTOMATIC = ["", "Automatic"];

export function showUpload(view, dropped, signal) {
  document.title = "New model · wmelm";
  let file = dropped;
  let latest = 0;
  const chosen = h("strong", {}, "Drop a table here, or choose a file");
  const picker = h("input", { type: "file", className: "unseen" });
  const [result, choices] = [h("div"), h("div")];
  const options = readingOptions();
  const more = h("details", {}, h("summary", {}, "Reading options"), options);
  const reading = Object.assign(card("How it was read", result, more), { hidden: true });

  async function read() {
    const turn = ++latest;
    const given = Object.fromEntries([...new FormData(options)].filter(([, value]) => value));
    chosen.textContent = file.name;
    reading.hidden = false;
    fill(result, note("Reading…"));
    fill(choices);
    try {
      const preview = await json("preview", { method: "POST", body: form(file, given), signal });
      if (turn !== latest) return;
      fill(result, describe(preview));
      fill(choices, trainingForm(file, preview, given));
    } catch (error) {
      if (turn !== latest) return;
      fill(result, problem(error.message));
      more.open = true;
    }
  }

  picker.onclick = () => (picker.value = "");
  picker.onchange = () => {
    [file] = picker.files;
    options.reset();
    read();
  };
  options.onchange = read;
  options.onsubmit = (event) => event.preventDefault();
  const formats = note("CSV or other text, Excel, Parquet, Arrow or JSON");
  const drop = h("label", { className: "drop" }, picker, chosen, formats);
  fill(view, h("h1", {}, "New model"), drop, reading, choices);
  if (file) read();
}

const readingOptions = () =>
  h(
    "form",
    { className: "fields" },
    field("Missing values", h("input", { name: "missing_values", placeholder: "such as -200" })),
    field("Treat as labels", h("input", { name: "categorical", placeholder: "column names" })),
    field("Separator", select([AUTOMATIC, [",", "Comma"], [";", "Semicolon"], ["\t", "Tab"], ["|", "Bar"], [" ", "Spaces"]], { name: "separator" })),
    field("Decimal mark", select([AUTOMATIC, [".", "Point"], [",", "Comma"]], { name: "decimal" })),
    field("Header", select([AUTOMATIC, ["true", "Yes"], ["false", "No"]], { name: "header" })),
    field("Date order", select([AUTOMATIC, ["dmy", "Day first"], ["mdy", "Month first"]], { name: "date_order" })),
    field("Rows to skip", h("input", { name: "skip_rows", type: "number", min: 0, placeholder: "Automatic" })),
    field("Encoding", h("input", { name: "encoding", placeholder: "Automatic" })),
    field("Sheet", h("input", { name: "sheet", placeholder: "Automatic" })),
  );

function describe({ columns, rows, reading }) {
  const { rows: n_rows, columns: _, remarks, ...how } = reading;
  const head = columns.map(({ name, type, missing }) => [
    name,
    h("small", {}, type, missing > 0 && `, ${number(missing)} missing`),
  ]);
  const cells = rows.map((row) => row.map((value) => (value === null ? "–" : String(value))));
  const size = `${count(n_rows, "row")}, ${count(columns.length, "column")}`;
  return [h("p", {}, h("strong", {}, size), " ", h("span", { className: "note" }, plain(how))), remarks.map((remark) => note(remark)), table("First rows", head, cells)];
}

function trainingForm(file, { columns }, reading) {
  const target = select(columns.map((column) => column.name), { selectedIndex: columns.length - 1 });
  const task = select([["regression", "A number"], ["classification", "A class"]]);
  const algorithm = select(Object.entries(ALGORITHMS));
  const stem = file.name.split(".")[0].replace(/[^A-Za-z0-9_-]+/g, "-").replace(/^[-_]+|-$/g, "");
  const name = h("input", { value: stem.slice(0, 60), placeholder: "Optional" });
  const ticks = columns.map((column) => h("input", { type: "checkbox", checked: true, value: column.name }));
  const train = h("button", { className: "primary" }, "Train");
  const [fault, curl] = [h("div"), commandBox()];

  // A bare name with a comma in it is one column; a JSON list is never mistaken.
  const listed = (names) => (names.every((n) => /^[\w.-]+$/.test(n)) ? names.join(",") : JSON.stringify(names));
  const inputs = () => ticks.filter((tick) => tick.checked && !tick.disabled).map((tick) => tick.value);
  const fields = () => ({
    target: listed([target.value]),
    ...(inputs().length < columns.length - 1 && { features: listed(inputs()) }),
    ...(task.value !== "regression" && { task: task.value }),
    ...(algorithm.value !== "auto" && { algorithm: algorithm.value }),
    ...(name.value.trim() && { name: name.value.trim() }),
    ...reading,
  });
  function changed() {
    for (const tick of ticks) tick.parentElement.hidden = tick.disabled = tick.value === target.value;
    train.disabled = inputs().length === 0;
    curl.show(formCommand("train?wait=600", file, fields()));
  }
  const tickAll = (checked) => () => {
    for (const tick of ticks) tick.checked = checked;
    changed();
  };
  target.oninput = () => {
    task.value = columns[target.selectedIndex].type === "number" ? "regression" : "classification";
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
    h("div", { className: "fields" }, field("Predict", target), field("As", task), field("Machine", algorithm), field("Name", name)),
    h(
      "fieldset",
      { className: "ticks" },
      h("legend", {}, "From"),
      ticks.map((tick) => h("label", {}, tick, tick.value)),
      h("button", { type: "button", className: "link", onclick: tickAll(true) }, "All"),
      h("button", { type: "button", className: "link", onclick: tickAll(false) }, "None"),
    ),
    fault,
    h("div", {}, train),
    curl.element,
  );
  target.oninput();
  changed();
  return card("What to learn", element);
}
