// The list of models beside every view.

import { listModels } from "./api.js";
import { h } from "./dom.js";
import { Watched } from "./latest.js";
import { badge, box, button, note, problem, textBox, tickBox } from "./widgets.js";
import { inShort, METRICS, metric, running, title, when } from "./words.js";

const PAGE = 50;
const SEARCH_FROM = 8; // models
const [BUSY_MS, IDLE_MS] = [1500, 15_000];

export function modelList() {
  const ticked = new Set();
  const pause = ({ models }) => (models.some(running) ? BUSY_MS : IDLE_MS);
  const listing = new Watched(new AbortController().signal, pause);
  let [search, shown, last] = ["", PAGE, null];

  function entry(model) {
    const href = `#/models/${model.id}`;
    const score = ["r2", "accuracy"].find((name) => model.metrics?.[name] != null);
    const facts = [
      score && `${METRICS[score]} ${metric(score, model.metrics[score])}`,
      model.targets && inShort(model.targets, "target"),
    ];
    const link = h(
      "a",
      { href, ariaCurrent: location.hash === href ? "page" : null },
      h("strong", {}, title(model)),
      " ",
      model.name && badge(`v${model.version}`, "version"),
      model.pinned && badge("pinned"),
      model.status !== "ready" && badge(model.status),
      h("small", {}, facts.filter(Boolean).join(" · ")),
      h("small", {}, when(model.created_at)),
    );
    const tick = tickBox(ticked.has(model.id), (on) => ticked[on ? "add" : "delete"](model.id), {
      ariaLabel: `Compare ${title(model)}, version ${model.version}`,
      disabled: model.status !== "ready",
    });
    return h("li", { key: model.id }, link, tick);
  }

  return () => {
    const words = search.toLowerCase().split(" ").filter(Boolean);
    const most = words.length ? Infinity : shown;
    const reply = listing.follow(most, (signal) => listModels({}, most, signal));
    const { models, total } = (last = reply.value ?? last) ?? { models: [], total: 0 };
    if (models.length === total)
      for (const id of ticked) if (!models.some((model) => model.id === id)) ticked.delete(id);
    const found = models.filter((model) => matches(model, words));
    const compare = () => (location.hash = `#/compare/${[...ticked].join(",")}`);
    const searching = { type: "search", ariaLabel: "Search models", placeholder: "Name or column" };
    return [
      box(
        "spread",
        h("h2", {}, "Models"),
        button("Compare", compare, { disabled: ticked.size < 2, title: "Tick two or more models" }),
      ),
      (total >= SEARCH_FROM || search) && textBox(search, (text) => (search = text), searching),
      problem(reply.error),
      h("ul", { id: "models" }, found.slice(0, shown).map(entry)),
      reply.value && !found.length && note(total ? "None matches." : "None yet."),
      (words.length ? found.length : total) > shown && button("Show more", () => (shown += PAGE)),
    ];
  };
}

function matches({ id, name, targets, features }, words) {
  if (!words.length) return true;
  const text = [name ?? id, targets, features].join(" ").toLowerCase();
  return words.every((word) => text.includes(word));
}
