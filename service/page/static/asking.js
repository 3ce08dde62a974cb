// "Ask the model": a tab for each question, with its form, its answer and its curl command.

import { call, json, save } from "./api.js";
import { commandBox, getCommand, jsonCommand } from "./curl.js";
import { h } from "./dom.js";
import { Inputs } from "./inputs.js";
import { Latest } from "./latest.js";
import { questionsFor } from "./questions.js";
import { box, card, caution, form, note, problem } from "./widgets.js";

/** A function that draws the card, for the target on show. */
export function askingCard(leaving) {
  const replies = new Latest(leaving);
  let questions, open;

  /** The request that the form stands for, or the `fault` in what was typed. */
  function current(target) {
    try {
      return open.request(target);
    } catch (error) {
      return { fault: error.message };
    }
  }

  async function send({ fault, path, body, file }, signal) {
    if (fault) throw new Error(fault);
    if (!file)
      return json(path, { signal, ...(body && { method: "POST", body: JSON.stringify(body) }) });
    const content = await (await call(path, { signal })).blob();
    save(content, file);
    return { file, text: await content.text() };
  }

  const tab = (question) => {
    const oninput = () => (open = question);
    const radio = { type: "radio", name: "question", checked: question === open, oninput };
    return h("label", {}, h("input", { className: "unseen", ...radio }), question.name);
  };

  return (model, described, target) => {
    questions ??= questionsFor(model, new Inputs(described));
    open ??= questions[0];
    const request = current(target);
    const { value, error, pending } = replies.to(request);
    const submit = (asked = current(target)) => replies.ask(asked, (signal) => send(asked, signal));
    const answer = h(
      "div",
      { role: "status", className: "answer" },
      pending && note("Working…"),
      problem(error),
      value && [open.answer(value, request, target), value.warnings?.map(caution)],
    );
    const { path, body, file } = request;
    const tabs = { className: "tabs", role: "radiogroup", ariaLabel: "Question" };
    return card(
      "Ask the model",
      questions.length > 1 && h("div", tabs, questions.map(tab)),
      form(
        submit,
        open.about && note(open.about),
        open.fields(),
        box("row", h("button", { className: "primary" }, open.action), answer),
        path && commandBox(body ? jsonCommand(path, body) : getCommand(path, file)),
      ),
    );
  };
}
