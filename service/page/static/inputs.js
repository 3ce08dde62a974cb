// A model's inputs in a question: the value of each, or the range over which it varies.

import { h } from "./dom.js";
import { typedInput } from "./typed.js";
import { box, dropDown, field, textBox, tickBox } from "./widgets.js";

/** What has been typed for the inputs. Every question shares it. */
export class Inputs {
  #typed;

  /** Each of `all` has a `name`, a `kind`, a `typical` value, and `levels` if it is a category. */
  constructor(all) {
    this.all = all;
    const start = ({ typical }) => ({ value: String(typical ?? ""), low: "", high: "" });
    this.#typed = new Map(all.map((input) => [input, start(input)]));
  }

  /** The values of these inputs, by name. */
  values(inputs) {
    return Object.fromEntries(inputs.map((input) => [input.name, this.#read(input, "value")]));
  }

  /** `at` and `bounds`, where they are not empty. `fixed` is a set of inputs. */
  region(fixed) {
    const bounds = this.all
      .filter((input) => !fixed.has(input))
      .map((input) => [input.name, [this.#read(input, "low"), this.#read(input, "high")]])
      .filter(([, ends]) => ends.some((end) => end !== null));
    return {
      ...(fixed.size > 0 && { at: this.values([...fixed]) }),
      ...(bounds.length > 0 && { bounds: Object.fromEntries(bounds) }),
    };
  }

  valueFields(inputs) {
    const control = (input) => (named) => this.#control(input, "value", named);
    return box("fields bounded", ...inputs.map((input) => field(input.name, control(input))));
  }

  /** A line for each input, whose tick box adds it to `fixed` or takes it out. */
  regionFields(fixed) {
    const line = (input) => {
      const { name, levels } = input;
      const end = (part, placeholder) =>
        this.#control(input, part, { ariaLabel: `${placeholder} ${name}`, placeholder });
      const range = levels ? "Any label" : [end("low", "Lowest"), end("high", "Highest")];
      const fix = (on) => fixed[on ? "add" : "delete"](input);
      return box(
        "range",
        h("span", {}, name),
        h("label", {}, tickBox(fixed.has(input), fix, { ariaLabel: `Fix ${name}` }), "Fix"),
        box("ends", fixed.has(input) ? this.#control(input, "value", { ariaLabel: name }) : range),
      );
    };
    return box("ranges bounded", this.all.map(line));
  }

  #read(input, part) {
    return typedInput(input, this.#typed.get(input)[part]);
  }

  #control(input, part, properties) {
    const typed = this.#typed.get(input);
    const set = (text) => (typed[part] = text);
    if (!input.levels) return textBox(typed[part], set, properties);
    return dropDown([...input.levels, ["", "(none)"]], typed[part], set, properties);
  }
}
