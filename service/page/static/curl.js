// The curl command that does what the page is about to do.

import { hasKey } from "./api.js";
import { h, redraw } from "./dom.js";
import { box, button } from "./widgets.js";

let copied = null;

const isPlain = (text) => /^[\w@=:,./-]+$/.test(text);
const quote = (text) => (isPlain(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`);

function command(path, ...parts) {
  const key = hasKey() ? ['-H "Authorization: Bearer $WMELM_API_KEY"'] : [];
  return [`curl ${quote(new URL(path, location).href)}`, ...key, ...parts].join(" \\\n  ");
}

export const jsonCommand = (path, body) => command(path, `-d ${quote(JSON.stringify(body))}`);

export const getCommand = (path, file) => command(path, ...(file ? [`-o ${quote(file)}`] : []));

export function formCommand(path, file, fields) {
  // With -F, curl gives a meaning to a leading @ or <, and to ; , and " in a file's name.
  const name = /^[\w.-]+$/.test(file.name) ? file.name : `"${file.name.replace(/["\\]/g, "\\$&")}"`;
  const rest = Object.entries(fields).map(
    ([key, value]) =>
      `${/^[\w,.-]+$/.test(value) ? "-F" : "--form-string"} ${quote(`${key}=${value}`)}`,
  );
  return command(path, `-F ${quote(`file=@${name}`)}`, ...rest);
}

/** A command with a Copy button, and `more` buttons. */
export function commandBox(text, ...more) {
  async function copy({ target }) {
    getSelection().selectAllChildren(target.closest(".command").querySelector("code"));
    // The clipboard is out of reach on plain HTTP, except on localhost.
    await navigator.clipboard?.writeText(text);
    copied = text;
    redraw();
  }
  const done = navigator.clipboard ? "Copied" : "Selected";
  const copier = button(copied === text ? done : "Copy", copy, { ariaLive: "polite" });
  return box(
    "command",
    h("pre", { tabIndex: 0 }, h("code", {}, text)),
    box("actions", more, copier),
  );
}
