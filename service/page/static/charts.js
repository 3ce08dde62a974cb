// Draws the service's Vega-Lite charts.

import { card, fill, h, note, problem } from "./dom.js";

// `ast` interprets expressions instead of compiling them, which the page's policy forbids.
const OPTIONS = { actions: false, ast: true, renderer: "canvas" };
let library;

export const loadLibrary = () =>
  (library ??= new Promise((onload, reject) => {
    const onerror = () => {
      library = undefined;
      reject(new Error("The chart library could not be loaded."));
    };
    document.head.append(h("script", { src: "static/vega.js", onload, onerror }));
  }));

/** A card for a chart. Its panels are drawn once it is on the page, until `signal` ends them. */
export function chartCard({ name, title, caption, panels }, signal) {
  const places = panels.map((spec) => {
    const place = h("div", { className: "panel", ariaBusy: "true" });
    place.style.minHeight = `${spec.height}px`;
    draw(place, spec, signal).catch((error) => fill(place, problem(error.message)));
    return place;
  });
  const layout = h("div", { className: panels.length > 2 ? "panels small" : "panels" }, places);
  const element = card(title, note(caption), layout);
  element.classList.add(`chart-${name}`);
  return element;
}

async function draw(place, spec, signal) {
  await loadLibrary();
  if (signal.aborted) return;
  const height = Math.min(spec.height, 0.8 * place.clientWidth);
  const autosize = { type: "fit-x", contains: "padding" };
  const chart = await vegaEmbed(place, { ...spec, width: "container", height, autosize }, OPTIONS);
  place.style.minHeight = "";
  // Only now: Vega sets and clears these as it starts.
  Object.assign(place, { role: "img", ariaLabel: spec.description, ariaBusy: "false" });
  signal.addEventListener("abort", () => chart.finalize());
}
