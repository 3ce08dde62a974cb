// The first view: take a file, show how it was read, and train on it.

import { listModels, save, upload } from "./api.js";
import { commandBox, formCommand } from "./curl.js";
import { h, redraw } from "./dom.js";
import { exampleFile } from "./example.js";
import { Latest, modelsChanged } from "./latest.js";
import { fieldsOf, noPicks, planOf, ticked } from "./plan.js";
import { describe, ReadingOptions } from "./reading.js";
import { trainingFields } from "./training.js";
import { box, button, card, filePicker, form, link, note, problem } from "./widgets.js";

export function uploadView(leaving) {
  document.title = "New model · wmelm";
  const [previews, names, jobs] = [0, 1, 2].map(() => new Latest(leaving));
  let file, example, options, picks;
  let preview = null; // the last of this file, which stays in place while it is read again
  let sending = false;

  function take(chosen) {
    if (sending) return;
    if (chosen.name !== file?.name) [options, picks] = [new ReadingOptions(), noPicks(chosen)];
    [file, preview] = [chosen, null];
  }

  const read = () =>
    previews.follow([file, options.given], async (signal) => {
      try {
        return await upload("preview", file, options.given, signal);
      } catch (error) {
        if (!signal.aborted && error.status) options.open = true;
        throw error;
      }
    });

  function versions(name = picks.name.trim()) {
    return names.follow(name, (signal) => (name ? listModels({ name }, 1, signal) : null));
  }

  const fields = () => ({
    ...fieldsOf(picks, planOf(picks, preview), versions().value?.total > 0),
    ...options.given,
  });

  async function train() {
    if (sending) return;
    sending = true;
    // The defaults depend on these two, and either may still be on its way.
    const [{ value }] = await Promise.all([read().done, versions().done]);
    if (value) {
      preview = value;
      // No signal: the job goes on if the user leaves.
      const job = await jobs.ask([file, fields()], () => upload("train", file, fields())).done;
      if (job.value && leaving.aborted) return modelsChanged();
      if (job.value) return (location.hash = `#/models/${job.value.id}`);
    }
    sending = false;
    focusTrain();
  }

  const focusTrain = () => redraw().then(() => document.getElementById("train")?.focus());

  function tryExample() {
    take((example = exampleFile()));
    read().done.then(focusTrain);
  }

  function trainingCard() {
    const plan = planOf(picks, preview);
    const submit = { id: "train", className: "primary", disabled: !ticked(plan.inputs).length };
    const contents = form(
      train,
      trainingFields(picks, plan, preview.columns, versions().value),
      problem(jobs.to([file, fields()]).error),
      box("row", h("button", submit, sending ? "Sending…" : "Train")),
      commandBox(
        formCommand("train?wait=600", file, fields()),
        file === example && button(`Download ${file.name}`, () => save(file, file.name)),
      ),
    );
    return card("What to learn", contents);
  }

  function steps() {
    const { value, error, pending } = read();
    preview = value ?? preview;
    const account = error ? problem(error) : preview ? describe(preview) : note("Reading…");
    const shown = h("div", { className: "stack", ariaBusy: String(pending) }, account);
    return [card("How it was read", shown, options.draw()), preview && !error && trainingCard()];
  }

  const welcome = note(
    "One row for each reading, and a column to predict. There is nothing to tune. ",
    link("Try an example", tryExample),
  );
  const draw = () =>
    h(
      "fieldset",
      { className: "stack", disabled: sending },
      h("h1", {}, "New model"),
      filePicker(file, "Drop a table here, or choose a file", take),
      file ? steps() : welcome,
    );
  return { draw, take };
}
