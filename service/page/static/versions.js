// A model among the versions of its name: which one is served, and pinning and deleting.
// Others may change the versions at any time, so each action looks at them again first.

import { call, listModels, modelPath } from "./api.js";
import { h } from "./dom.js";
import { button, note } from "./widgets.js";
import { count, inOwnWords, versioned } from "./words.js";

const MOST_COMPARED = 4;

/** Newest first. */
export const versionsOf = async ({ id, name }, signal) =>
  (await listModels({ name: name ?? id }, Infinity, signal)).models;

const isReady = (model) => model.status === "ready";

const served = (versions) =>
  versions.find((model) => model.pinned) ??
  versions.find((model) => isReady(model) && model.promotion?.promoted !== false);

/** Which version the name serves, how this one fared against the one before, and a link. */
export function servingNotes(model, versions) {
  const [current, { promotion }] = [served(versions), model];
  const others = versions.filter((other) => isReady(other) && other.id !== model.id);
  const compared = [model, ...others].slice(0, MOST_COMPARED).sort((a, b) => a.version - b.version);
  const href = `#/compare/${compared.map(({ id }) => id).join(",")}`;
  const which = current?.id === model.id ? "this version" : current && `v${current.version}`;
  const judged = promotion && (promotion.compared_with || !promotion.promoted);
  return note(
    model.name && `“${model.name}” serves ${which ?? "no version until one is pinned"}. `,
    judged && h("strong", {}, promotion.promoted ? "Promoted. " : "Not promoted. "),
    judged && !model.warnings.includes(promotion.reason) && `${inOwnWords(promotion.reason)} `,
    h("a", { href }, others.length ? "Compare versions" : "Score on a test file"),
  );
}

/** `act` makes an event handler of an action. */
export function versionButtons(model, versions, act) {
  const title = "A name serves its pinned version, or else its newest promoted one";
  const pinning = act(() => (model.pinned ? unpin(model) : pin(model)));
  const danger = (text, action) => button(text, act(action), { className: "danger" });
  return [
    isReady(model) && model.name && button(model.pinned ? "Unpin" : "Pin", pinning, { title }),
    danger("Delete", () => remove(model)),
    versions.length > 1 && danger("Delete all versions", () => removeAll(model)),
  ];
}

const pin = (model) => call(`${modelPath(model.id)}/pin`, { method: "POST" });

/** The service unpins a name, whichever version holds the pin. */
async function unpin(model) {
  const pinned = (await versionsOf(model)).find((version) => version.pinned);
  if (pinned && pinned.id !== model.id)
    throw new Error(`The pin has moved to v${pinned.version}, and was left there.`);
  if (pinned) await call(`${modelPath(model.id)}/pin`, { method: "DELETE" });
}

async function remove(model) {
  const versions = await versionsOf(model);
  const next = served(versions.filter(({ id }) => id !== model.id));
  const verb = served(versions)?.id === model.id ? "will then serve" : "will still serve";
  const after = next ? `${verb} v${next.version}` : "will serve nothing";
  const effect = model.name ? ` “${model.name}” ${after}.` : "";
  await confirmed(`Delete ${versioned(model)}?${effect}`, model.id);
}

async function removeAll(model) {
  const all = count((await versionsOf(model)).length, "version");
  await confirmed(`Delete “${model.name}” with its ${all}? It will serve nothing.`, model.name);
}

async function confirmed(question, reference) {
  if (!confirm(`${question} This cannot be undone.`)) return;
  const here = location.hash;
  await call(modelPath(reference), { method: "DELETE" });
  if (location.hash === here) location.hash = "#/";
}
