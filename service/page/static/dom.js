// Building blocks. Strings only ever become text nodes, so users' text cannot become markup.

/** h("a", {href}, "text", child): an element. Children that are null or false are skipped. */
export function h(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  fill(element, ...children);
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((c) => c != null && c !== false));
}

export const card = (title, ...children) =>
  h("section", { className: "card" }, title && h("h2", {}, title), children);

export const note = (...children) => h("p", { className: "note" }, children);

export const problem = (text) => h("p", { className: "error", role: "alert" }, text);

export const field = (label, control) => h("label", {}, h("span", {}, label), control);

export const badge = (text, kind = text) => h("span", { className: `badge ${kind}` }, text);

/** A drop-down list of texts, or of [value, text] pairs. */
export function select(choices, properties = {}) {
  const pairs = choices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
  const element = h(
    "select",
    {},
    pairs.map(([value, text]) => h("option", { value }, text)),
  );
  return Object.assign(element, properties);
}

/** A table that scrolls sideways, by keyboard too, where it does not fit. */
export function table(label, head, rows) {
  const heading = h(
    "tr",
    {},
    head.map((cell) => h("th", { scope: "col" }, cell)),
  );
  const body = rows.map((row) =>
    h(
      "tr",
      {},
      row.map((cell) => h("td", {}, cell)),
    ),
  );
  return h(
    "div",
    { className: "scroll", role: "region", ariaLabel: label, tabIndex: 0 },
    h("table", {}, h("thead", {}, heading), h("tbody", {}, body)),
  );
}

/** An event handler that shows its failure at the top of the page. */
export const attempt = (action) => async (event) => {
  const alert = document.getElementById("alert");
  alert.hidden = true;
  try {
    await action(event);
  } catch (error) {
    if (error.name === "AbortError") return;
    Object.assign(alert, { textContent: error.message, hidden: false });
    alert.scrollIntoView({ block: "nearest" });
  }
};
