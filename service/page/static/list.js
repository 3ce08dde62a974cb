// The list of models beside every view.

import { json } from "./api.js";
import { attempt, badge, fill, h, note } from "./dom.js";
import { METRICS, metric, running, title } from "./words.js";

const PAGE = 50;
const POLL_MS = 1500;
const [list, more, compare] = ["models", "more", "compare"].map((id) =>
  document.getElementById(id),
);
const ticked = new Set();
let pages = 1;
let latest = 0;
let drawn = "";
let timer;

export async function refreshList() {
  const turn = ++latest;
  const models = [];
  let page;
  do {
    page = await json(`models?limit=${PAGE}&offset=${models.length}`);
    models.push(...page.models);
  } while (page.next && models.length < pages * PAGE);
  if (turn !== latest) return;
  more.hidden = !page.next;
  draw(models);
  clearTimeout(timer);
  if (models.some(running)) timer = setTimeout(poll, POLL_MS);
}

/** Quiet, so that it neither clears a message nor complains while the service restarts. */
const poll = () =>
  refreshList().catch((error) => error.status < 500 || (timer = setTimeout(poll, POLL_MS)));

function draw(models) {
  const state = JSON.stringify([location.hash, models.map((m) => [m.id, m.status, m.pinned])]);
  if (state === drawn) return;
  drawn = state;
  for (const id of ticked) if (!models.some((model) => model.id === id)) ticked.delete(id);
  compare.disabled = ticked.size < 2;
  const focused = list.contains(document.activeElement) && document.activeElement.id;
  fill(list, models.length ? models.map(entry) : h("li", {}, note("None yet.")));
  if (focused) document.getElementById(focused)?.focus();
}

function entry(model) {
  const href = `#/models/${model.id}`;
  const score = ["r2", "accuracy"].find((name) => model.metrics?.[name] != null);
  const tick = h("input", {
    type: "checkbox",
    id: `tick-${model.id}`,
    ariaLabel: `Compare ${title(model)}, version ${model.version}`,
    checked: ticked.has(model.id),
    disabled: model.status !== "ready",
    onchange: () => {
      if (!ticked.delete(model.id)) ticked.add(model.id);
      compare.disabled = ticked.size < 2;
    },
  });
  const link = h(
    "a",
    { href, id: `open-${model.id}`, ariaCurrent: location.hash === href ? "page" : null },
    h("strong", {}, title(model)),
    model.name && h("span", { className: "note" }, ` v${model.version} `),
    model.pinned && badge("pinned"),
    model.status !== "ready" && badge(model.status),
    score &&
      h(
        "small",
        {},
        `${METRICS[score]} ${metric(score, model.metrics[score])} · ${model.targets.join(", ")}`,
      ),
  );
  return h("li", {}, link, tick);
}

document.getElementById("to-models").onclick = () =>
  document.getElementById("models-heading").focus();
compare.onclick = () => (location.hash = `#/compare/${[...ticked].join(",")}`);
more.onclick = attempt(() => {
  pages += 1;
  return refreshList();
});
addEventListener("focus", () => drawn && refreshList().catch(() => {}));
