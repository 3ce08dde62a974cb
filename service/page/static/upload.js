// The first view: take a file, show how it was read, and ask what to learn from it.

import { form, json } from "./api.js";
import { card, field, fill, h, note, problem, select, table } from "./dom.js";
import { exampleFile } from "./example.js";
import { trainingCard } from "./training.js";
import { count, DATE_ORDERS, number, reading, SEPARATORS } from "./words.js";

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
  const shown = Object.assign(card("How it was read", result, more), { hidden: true });

  const given = () => Object.fromEntries([...new FormData(options)].filter(([, value]) => value));
  let formFor = null; // what the training form was made for; while that holds, its choices stay

  async function read() {
    const turn = ++latest;
    chosen.textContent = file.name;
    shown.hidden = false;
    welcome.hidden = true;
    drop.classList.add("filled");
    fill(result, note("Reading…"));
    choices.hidden = true;
    try {
      const preview = await json("preview", { method: "POST", body: form(file, given()), signal });
      if (turn !== latest) return;
      fill(result, describe(preview));
      const shape = JSON.stringify(preview.columns.map(({ name, type }) => [name, type]));
      if (formFor?.file !== file || formFor.shape !== shape)
        fill(choices, trainingCard(file, preview, given));
      formFor = { file, shape };
      choices.hidden = false;
      choices.querySelector("form").oninput();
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
  const onclick = () => {
    file = exampleFile();
    read().then(() => choices.querySelector(".primary")?.focus());
  };
  const example = h("button", { className: "link", onclick }, "Try an example");
  const welcome = note(
    "One row for each reading, and a column to predict. There is nothing to tune. ",
    example,
  );
  fill(view, h("h1", {}, "New model"), drop, welcome, shown, choices);
  if (file) read();
}

const readingOptions = () =>
  h(
    "form",
    { className: "fields" },
    field("Missing values", h("input", { name: "missing_values", placeholder: "such as -200" })),
    field("Treat as labels", h("input", { name: "categorical", placeholder: "column names" })),
    field("Separator", select([AUTOMATIC, ...Object.entries(SEPARATORS)], { name: "separator" })),
    field("Decimal mark", select([AUTOMATIC, [".", "Point"], [",", "Comma"]], { name: "decimal" })),
    field("Header", select([AUTOMATIC, ["true", "Yes"], ["false", "No"]], { name: "header" })),
    field(
      "Date order",
      select([AUTOMATIC, ...Object.entries(DATE_ORDERS)], { name: "date_order" }),
    ),
    field(
      "Rows to skip",
      h("input", { name: "skip_rows", type: "number", min: 0, placeholder: "Automatic" }),
    ),
    field("Encoding", h("input", { name: "encoding", placeholder: "Automatic" })),
    field("Sheet", h("input", { name: "sheet", placeholder: "Automatic" })),
  );

function describe({ columns, rows, problems, reading: how }) {
  const head = columns.map(({ name, type, missing }) => [
    name,
    h("small", {}, type, missing > 0 && `, ${number(missing)} missing`),
  ]);
  const cells = rows.map((row) => row.map((value) => (value === null ? "–" : String(value))));
  const size = `${count(how.rows, "row")}, ${count(columns.length, "column")}`;
  return [
    h("p", {}, h("strong", {}, size), " ", h("span", { className: "note" }, reading(how))),
    how.remarks.map((remark) => note(remark)),
    problems.map(({ detail }) => problem(detail)),
    table("First rows", head, cells),
  ];
}
