// The page is a function of its state. Views describe elements with `h`, and `redraw` makes the
// document match, keeping the elements that it can, and so the focus and the scroll positions.
// Strings only ever become text nodes, so users' text cannot become markup.

const LONGEST_PRESS_MS = 1000; // a drop-down list can swallow the release
const TYPED = ["value", "checked"]; // the user changes these too
const drawn = new WeakMap(); // an element's children, as {node, identity, properties}
const roots = new Map();
let released = null;
let scheduled = null;

/** h("a", {href}, "text", child). `key` tells siblings apart; empty children are skipped. */
export const h = (tag, { key, ...properties } = {}, ...children) => ({
  tag,
  identity: JSON.stringify([tag, key, properties.className, Object.keys(properties)]),
  properties,
  children,
});

const text = (data) => ({ identity: "text", properties: { data: String(data) }, children: [] });

/** From now on, `element` holds what `view` returns. */
export function mount(element, view) {
  if (!roots.has(element)) element.replaceChildren();
  patch(element, []);
  roots.set(element, view);
  redraw();
}

/** Resolves once the page is up to date. Nothing moves during a click, which could then miss. */
export const redraw = () =>
  (scheduled ??= new Promise((next) => setTimeout(next)).then(async () => {
    await released;
    scheduled = null;
    for (const [element, view] of roots) patch(element, [view()]);
  }));

function patch(parent, children) {
  const spare = Map.groupBy(drawn.get(parent) ?? [], (child) => child.identity);
  const wanted = children
    .flat(Infinity)
    .filter((child) => child || child === 0)
    .map((child) => (child.tag ? child : text(child)))
    .map((child) => update(spare.get(child.identity)?.shift(), child));
  for (const { node } of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const { node } of wanted) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
  drawn.set(parent, wanted);
}

function update(old, { tag, identity, properties, children }) {
  const node = old?.node ?? (tag ? document.createElement(tag) : new Text());
  if (tag) patch(node, children);
  for (const [name, value] of Object.entries(properties)) {
    const current = TYPED.includes(name) && old ? node[name] : old?.properties[name];
    if (value !== current) node[name] = value;
  }
  return { node, identity, properties };
}

for (const type of ["input", "change", "click", "submit", "toggle"])
  addEventListener(type, redraw, { capture: true });

addEventListener("pointerdown", () => {
  released = new Promise((release) => {
    const soon = () => setTimeout(release);
    for (const type of ["pointerup", "pointercancel"]) addEventListener(type, soon, { once: true });
    setTimeout(release, LONGEST_PRESS_MS);
  });
});
