// Picks the view that the address names: #/, #/models/ID or #/compare/ID,ID.
//
// A view is made by a function that holds its state. It has `draw`, which describes the view from
// that state, and `take` if it has a use for a dropped file.

import { loadLibrary } from "./charts.js";
import { comparisonView } from "./compare.js";
import { mount, redraw } from "./dom.js";
import { modelsChanged } from "./latest.js";
import { modelList } from "./list.js";
import { modelView } from "./model.js";
import { uploadView } from "./upload.js";

const [main, list] = ["view", "list"].map((id) => document.getElementById(id));
let leaving = new AbortController();
let view;

function route(event) {
  leaving.abort();
  leaving = new AbortController();
  const [, page, ids = ""] = location.hash.split("/");
  if (page === "models") view = modelView(decodeURIComponent(ids), leaving.signal);
  else if (page === "compare") view = comparisonView(ids.split(","), leaving.signal);
  else view = uploadView(leaving.signal);
  mount(main, view.draw);
  if (!event) return;
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
  modelsChanged();
}

// A file may be dropped anywhere, on any view.
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  if (!view.take) {
    history.pushState(null, "", "#/");
    route(event);
  }
  view.take(event.dataTransfer.files[0]);
  redraw();
});
// A link to the view that is open changes no address, but should start it afresh.
addEventListener(
  "click",
  (event) => event.target.closest("a")?.href === location.href && route(event),
);
addEventListener("hashchange", route);
document.getElementById("to-models").onclick = () => list.focus();
mount(list, modelList());
route();
loadLibrary().catch(() => {}); // a head start; the charts report a failure
