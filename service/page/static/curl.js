// The curl command that does what the page is about to do.

import { hasKey } from "./api.js";
import { h } from "./dom.js";

const isPlain = (text) => /^[\w@=:,./-]+$/.test(text);
const quote = (text) => (isPlain(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`);

function command(path, ...parts) {
  const key = hasKey() ? ['-H "Authorization: Bearer $WMELM_API_KEY"'] : [];
  return [`curl ${quote(new URL(path, location).href)}`, ...key, ...parts].join(" \\\n  ");
}

export const jsonCommand = (path, body) => command(path, `-d ${quote(JSON.stringify(body))}`);

export function formCommand(path, file, fields) {
  // With -F, curl gives a meaning to a leading @ or <, and to ; , and " in a file's name.
  const name = /^[\w.-]+$/.test(file.name) ? file.name : `"${file.name.replace(/["\\]/g, "\\$&")}"`;
  const rest = Object.entries(fields).map(
    ([key, value]) =>
      `${/^[\w,.-]+$/.test(value) ? "-F" : "--form-string"} ${quote(`${key}=${value}`)}`,
  );
  return command(path, `-F ${quote(`file=@${name}`)}`, ...rest);
}

/** A box with a Copy button. `show` sets its text. */
export function commandBox() {
  const code = h("code");
  const copy = h("button", { type: "button", ariaLive: "polite" }, "Copy");
  copy.onclick = async () => {
    getSelection().selectAllChildren(code);
    // The clipboard is out of reach on plain HTTP, except on localhost.
    await navigator.clipboard?.writeText(code.textContent);
    copy.textContent = navigator.clipboard ? "Copied" : "Selected";
  };
  const element = h("div", { className: "command" }, h("pre", {}, code), copy);
  const show = (text) => {
    code.textContent = text;
    copy.textContent = "Copy";
  };
  return { element, show };
}
