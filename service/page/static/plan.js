// What to train: the user's picks, with a default wherever there is none or it no longer applies.

const LONGEST_NAME = 100;

/** Picks are kept by column name, so they outlast another reading of the file. */
export const noPicks = (file) => ({
  target: null,
  task: null,
  groups: "",
  algorithm: "auto",
  name: nameAfter(file),
  promote: "if_better",
  inputs: new Map(),
  extras: new Map(),
  search: "",
});

const nameAfter = (file) =>
  [...file.name.normalize().replace(/(\.[a-z]\w{1,6})?(\.(gz|bz2|xz|zst|zip))?$/i, "")]
    .slice(0, LONGEST_NAME)
    .join("")
    .replace(/[^\p{L}\p{M}\p{N} ._+-]+/gu, "-")
    .replace(/^[^\p{L}\p{N}]+|[ ._-]+$/gu, "");

/** `inputs` and `extras` are the columns on offer as inputs and as further targets. */
export function planOf(picks, { columns, reading }) {
  const named = (name) => columns.find((column) => column.name === name);
  const likely = ({ task, missing }) => task && missing <= reading.rows / 2;
  const target = named(picks.target) ?? columns.findLast(likely) ?? columns.at(-1);
  const task = picks.task ?? target.task ?? "regression";
  const groups = named(picks.groups) && picks.groups !== target.name ? picks.groups : "";
  const others = columns.filter(({ name }) => name !== target.name && name !== groups);
  const extras = others
    .filter(({ type }) => type === "number" && task === "regression" && others.length > 1)
    .map(({ name }) => ({ name, ticked: picks.extras.get(name) ?? false }));
  const targets = [target.name, ...ticked(extras)];
  const taken = new Set(targets);
  const free = others.filter(({ name }) => !taken.has(name));
  // Each column named in `features` is used, so row numbers start unticked unless nothing is left.
  const enough = free.some((column) => !column.labels_rows);
  const inputs = free.map(({ name, labels_rows }) => {
    const usual = !(enough && labels_rows);
    return { name, usual, ticked: picks.inputs.get(name) ?? usual };
  });
  return { target, task, groups, extras, targets, inputs };
}

/** The fields of /train, without those that have their default. */
export function fieldsOf(picks, { targets, inputs, groups, task }, nameExists) {
  const name = picks.name.trim();
  return {
    target: listed(targets),
    ...(inputs.some((input) => input.ticked !== input.usual) && {
      features: listed(ticked(inputs)),
    }),
    ...(groups && { groups }),
    ...(task !== "regression" && { task }),
    ...(picks.algorithm !== "auto" && { algorithm: picks.algorithm }),
    ...(name && { name }),
    ...(nameExists && { promote: picks.promote }),
  };
}

export const ticked = (offers) => offers.filter((offer) => offer.ticked).map(({ name }) => name);

// A bare name with a comma in it could be two columns; a JSON list is never mistaken.
const listed = (names) =>
  names.every((name) => /^[\w.-]+$/.test(name)) ? names.join(",") : JSON.stringify(names);
