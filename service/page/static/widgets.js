// The pieces that views are made of. A control shows a value, and calls `set` with a new one.

import { h } from "./dom.js";
import { inOwnWords } from "./words.js";

export const box = (className, ...children) => h("div", { className }, children);

export const card = (title, ...children) =>
  h("section", { className: "card", key: title }, title && h("h2", {}, title), children);

export const note = (...children) => h("p", { className: "note" }, children);

export const aside = (text) => h("span", { className: "note" }, text);

export const problem = (error) =>
  error && h("p", { className: "error", role: "alert" }, inOwnWords(error.message));

export const caution = (text) => h("p", { className: "caution", role: "alert" }, inOwnWords(text));

export const badge = (text, kind = text) => h("span", { className: `badge ${kind}` }, text);

export const button = (text, onclick, properties = {}) =>
  h("button", { type: "button", onclick, ...properties }, text);

export const link = (text, onclick) => button(text, onclick, { className: "link" });

/** `make` gets the properties that name its control, since a label's text includes a list's. */
export const field = (label, make) =>
  h("label", { key: label }, h("span", {}, label), make({ ariaLabel: label }));

export const textBox = (value, set, properties) =>
  h("input", { value, oninput: (event) => set(event.target.value), ...properties });

/** A drop-down list of texts, or of [value, text] pairs. */
export function dropDown(choices, value, set, properties) {
  const pairs = choices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
  const options = pairs.map(([value, text]) => h("option", { value }, text));
  return h(
    "select",
    { value, oninput: (event) => set(event.target.value), ...properties },
    options,
  );
}

export const textField = (label, value, set, more) =>
  field(label, (named) => textBox(value, set, { ...named, ...more }));

export const choiceField = (label, choices, value, set, more) =>
  field(label, (named) => dropDown(choices, value, set, { ...named, ...more }));

export const tickBox = (checked, set, properties) =>
  h("input", {
    type: "checkbox",
    checked,
    oninput: (event) => set(event.target.checked),
    ...properties,
  });

export function form(submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h("form", { className: "stack", onsubmit }, children);
}

/** A place to choose a file. Dropping one is the whole page's business. */
export function filePicker(file, prompt, set) {
  const picker = h("input", {
    type: "file",
    className: "unseen",
    onclick: (event) => (event.target.value = ""), // so that the same file can be chosen again
    onchange: (event) => event.target.files.length && set(event.target.files[0]),
  });
  const formats = note("CSV or other text, Excel, Parquet, Arrow or JSON");
  const name = h("strong", { className: file ? "chosen" : "" }, file?.name ?? prompt);
  return h("label", { className: "drop" }, picker, name, formats);
}

/** A table that scrolls, by keyboard too, where it does not fit. */
export function table(label, head, rows) {
  const line = (tag, cells, properties) =>
    h("tr", {}, ...cells.map((cell) => h(tag, properties, cell)));
  const heading = h("thead", {}, line("th", head, { scope: "col" }));
  const body = h("tbody", {}, ...rows.map((row) => line("td", row)));
  const region = { className: "scroll", role: "region", ariaLabel: label, tabIndex: 0 };
  return h("div", region, h("table", {}, heading, body));
}
