// Picks the view that the address names: #/, #/models/ID or #/compare/ID,ID.

import { loadLibrary } from "./charts.js";
import { showComparison } from "./compare.js";
import { attempt, fill, h, problem } from "./dom.js";
import { refreshList } from "./list.js";
import { showModel } from "./model.js";
import { showUpload } from "./upload.js";

const main = document.getElementById("view");
let leaving = new AbortController();
let dropped = null;

async function route(event) {
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  const [, page, ids = ""] = location.hash.split("/");
  const view = h("div", { className: "stack" });
  fill(main, view);
  if (event) {
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  attempt(refreshList)();
  try {
    if (page === "models") await showModel(view, decodeURIComponent(ids), signal);
    else if (page === "compare") await showComparison(view, ids.split(","), signal);
    else showUpload(view, dropped, signal);
  } catch (error) {
    if (!signal.aborted) view.append(problem(error.message));
  }
  dropped = null;
}

// A file may be dropped anywhere, on any view.
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  [dropped] = event.dataTransfer.files;
  if (location.hash === "#/") route(event);
  else location.hash = "#/";
});
// A link to the view that is open changes no address, but should start it afresh.
addEventListener(
  "click",
  (event) => event.target.closest("a")?.href === location.href && route(event),
);
addEventListener("hashchange", route);
route();
loadLibrary().catch(() => {}); // a head start; the charts report a failure
