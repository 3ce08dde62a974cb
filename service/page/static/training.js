// "What to learn": the controls for the picks.

import { h } from "./dom.js";
import { box, caution, choiceField, link, note, textBox, textField, tickBox } from "./widgets.js";
import { ALGORITHMS, count, inShort, LABELS, PROMOTIONS, TASKS } from "./words.js";

const SEARCH_FROM = 20; // columns
const GROUPS =
  "A column of patients, runs or sites. The scores and intervals are then for new ones.";

/** `versions` are those that the name has already. */
export function trainingFields(picks, plan, columns, versions) {
  const names = columns.map((column) => column.name);
  const set = (key) => (value) => (picks[key] = value);
  const choice = (key, choices, value, more) =>
    choiceField(LABELS[key], choices, value, set(key), more);
  const setTarget = (target) => Object.assign(picks, { target, task: null });
  const groups = [["", "None"], ...names.filter((name) => name !== plan.target.name)];
  const searching = { type: "search", ariaLabel: "Search columns", placeholder: "Search columns" };
  return [
    box(
      "fields wide",
      choiceField(LABELS.target, names, plan.target.name, setTarget),
      choice("task", Object.entries(TASKS), plan.task),
      names.length > 2 && choice("groups", groups, plan.groups, { title: GROUPS }),
      choice("algorithm", Object.entries(ALGORITHMS), picks.algorithm),
      textField(LABELS.name, picks.name, set("name"), { placeholder: "Optional" }),
    ),
    !plan.target.task && caution(unfit(plan.target)),
    versions?.total > 0 &&
      box(
        "row",
        note(inUse(versions)),
        choice("promote", Object.entries(PROMOTIONS), picks.promote),
      ),
    names.length >= SEARCH_FROM && textBox(picks.search, set("search"), searching),
    tickBoxes(LABELS.features, plan.inputs, picks.inputs, picks.search),
    plan.extras.length > 0 &&
      h(
        "details",
        {},
        h("summary", {}, "Several targets"),
        tickBoxes("Also predict", plan.extras, picks.extras, picks.search),
      ),
  ];
}

function unfit({ name, type }) {
  const holds = type === "text" ? "text that seldom repeats" : `${type}s`;
  return `“${name}” holds ${holds}, rather than amounts or classes. Is it the column to predict?`;
}

function inUse({ models: [newest], total }) {
  const of = newest.targets ? `, the newest for ${inShort(newest.targets, "target")}` : "";
  return `“${newest.name}” has ${count(total, "version")} already${of}. This will be the next.`;
}

/** All and None act on the columns that the search leaves. */
function tickBoxes(legend, offers, picked, search) {
  const shown = offers.filter(({ name }) => name.toLowerCase().includes(search.toLowerCase()));
  const tickAll = (on) => () => shown.forEach(({ name }) => picked.set(name, on));
  const labels = shown.map(({ name, ticked }) =>
    h(
      "label",
      { key: name },
      tickBox(ticked, (on) => picked.set(name, on)),
      name,
    ),
  );
  const tally = `${offers.filter((offer) => offer.ticked).length} of ${offers.length}`;
  return h(
    "fieldset",
    {},
    h("legend", {}, legend),
    box("ticks", labels),
    offers.length > 2 &&
      box("row", link("All", tickAll(true)), link("None", tickAll(false)), note(tally)),
  );
}
