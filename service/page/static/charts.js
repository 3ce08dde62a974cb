// Draws the service's Vega-Lite charts.

import { h } from "./dom.js";
import { box, note } from "./widgets.js";

// `ast` interprets expressions instead of compiling them, which the page's policy forbids.
const OPTIONS = { actions: false, ast: true, renderer: "canvas" };
const dark = matchMedia("(prefers-color-scheme: dark)");
let library;

export const loadLibrary = () =>
  (library ??= new Promise((onload, reject) => {
    const onerror = () => {
      library = undefined;
      reject(new Error("The chart library could not be loaded."));
    };
    const script = document.createElement("script");
    document.head.append(Object.assign(script, { src: "static/vega.js", onload, onerror }));
  }));

/** `height` overrules the panels' own. */
export function chartCard({ name, title, caption, panels }, height) {
  const places = panels.map((spec) => h("chart-panel", { className: "panel", height, spec }));
  return h(
    "section",
    { className: `card chart-${name}` },
    h("h2", {}, title),
    note(caption),
    box(panels.length > 2 ? "panels small" : "panels", places),
  );
}

/** Draws its `spec`, and again whenever that, its width or the theme changes. */
class ChartPanel extends HTMLElement {
  #spec;
  #width = 0;
  #chart;
  #turn = 0;
  #draw = () => this.#embed(++this.#turn);
  #observer = new ResizeObserver(() => {
    if (this.clientWidth === this.#width) return;
    this.#width = this.clientWidth;
    requestAnimationFrame(this.#draw);
  });

  set spec(spec) {
    this.#spec = spec;
    Object.assign(this, { role: "img", ariaLabel: spec.description, ariaBusy: "true" });
    this.style.minHeight = `${this.height ?? spec.height}px`;
    this.replaceChildren();
    this.#draw();
  }

  connectedCallback() {
    this.#observer.observe(this);
    dark.addEventListener("change", this.#draw);
  }

  disconnectedCallback() {
    this.#observer.disconnect();
    dark.removeEventListener("change", this.#draw);
    this.#chart?.finalize();
    this.#width = 0;
  }

  async #embed(turn) {
    const current = () => turn === this.#turn && this.#width > 0;
    const place = document.createElement("div");
    try {
      await loadLibrary();
      if (!current()) return;
      const options = { ...OPTIONS, tooltip: { theme: dark.matches ? "dark" : "light" } };
      const chart = await vegaEmbed(place, this.#fitted(), options);
      if (!current()) return chart.finalize();
      this.#chart?.finalize();
      this.#chart = chart;
    } catch (error) {
      Object.assign(place, { className: "error", textContent: error.message });
    }
    if (!current()) return;
    this.replaceChildren(place);
    this.style.minHeight = "";
    this.ariaBusy = "false";
  }

  /** The spec at this size. A parameter that the style sheet also defines takes its colour. */
  #fitted() {
    const theme = getComputedStyle(this);
    const params = this.#spec.params.map((parameter) => {
      const value = theme.getPropertyValue(`--${parameter.name}`);
      return value ? { ...parameter, value } : parameter;
    });
    const height = Math.min(this.height ?? this.#spec.height, 0.8 * this.#width);
    const autosize = { type: "fit-x", contains: "padding" };
    return { ...this.#spec, params, width: this.#width, height, autosize, background: null };
  }
}

customElements.define("chart-panel", ChartPanel);
