// The options for reading a file, and the account of how it was read.

import { h } from "./dom.js";
import { aside, box, choiceField, note, problem, table, textField } from "./widgets.js";
import { count, DATE_ORDERS, inOwnWords, LABELS, number, reading, SEPARATORS } from "./words.js";

// A text box's placeholder, or a list's choices.
const OPTIONS = {
  missing_values: "such as -200",
  categorical: "column names",
  separator: SEPARATORS,
  decimal: { ".": "Point", ",": "Comma" },
  header: { true: "Yes", false: "No" },
  date_order: DATE_ORDERS,
  skip_rows: "Automatic",
  encoding: "Automatic",
  sheet: "Automatic",
};

/** What is typed is `given` only once it is complete, since each change sends the file again. */
export class ReadingOptions {
  #typed = {};
  given = {};
  open = false;

  #commit = () => {
    this.given = Object.fromEntries(Object.entries(this.#typed).filter(([, value]) => value));
  };

  draw() {
    const fields = Object.entries(OPTIONS).map(([name, offer]) => {
      const [value, set] = [this.#typed[name] ?? "", (value) => (this.#typed[name] = value)];
      const onchange = this.#commit;
      if (typeof offer === "string")
        return textField(LABELS[name], value, set, { onchange, placeholder: offer });
      const choices = [["", "Automatic"], ...Object.entries(offer)];
      return choiceField(LABELS[name], choices, value, set, { onchange });
    });
    const state = { open: this.open, ontoggle: (event) => (this.open = event.target.open) };
    return h("details", state, h("summary", {}, "Reading options"), box("fields", fields));
  }
}

export function describe({ columns, rows, problems, reading: how }) {
  const head = columns.map(({ name, type, missing }) => [
    name,
    h("small", {}, type, missing > 0 && `, ${number(missing)} missing`),
  ]);
  const cells = rows.map((row) => row.map((value) => (value === null ? "–" : String(value))));
  const size = `${count(how.rows, "row")}, ${count(columns.length, "column")}`;
  return [
    h("p", {}, h("strong", {}, size), " ", aside(reading(how))),
    how.remarks.map((remark) => note(inOwnWords(remark))),
    problems.map(({ detail }) => problem({ message: detail })),
    table("First rows", head, cells),
  ];
}
