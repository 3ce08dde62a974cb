// Calls to the service. Paths are relative, so the page also works under a proxy's prefix.

const KEY = "wmelm-key";
const LONGEST_PAGE = 500;
export const NO_MODEL = "There is no such model. It may have been deleted.";
let asking = null;

export const hasKey = () => sessionStorage.getItem(KEY) !== null;

/** The reply to a call, asking for the key if need be. An error has the reply's `status`. */
export async function call(path, options = {}) {
  for (;;) {
    const key = sessionStorage.getItem(KEY);
    const headers = key ? { Authorization: `Bearer ${key}` } : {};
    const reply = await fetch(path, { ...options, headers }).catch(() => {
      throw new Error("The service cannot be reached.");
    });
    if (reply.ok) return reply;
    if (reply.status !== 401) {
      const problem = await reply.json().catch(() => ({}));
      const detail = problem.code === "model_not_found" ? NO_MODEL : problem.detail;
      const error = new Error(detail ?? `The service answered ${reply.status}.`);
      throw Object.assign(error, { status: reply.status });
    }
    if (key === sessionStorage.getItem(KEY)) await (asking ??= askForKey());
  }
}

export const json = async (path, options) => (await call(path, options)).json();

export const modelPath = (id) => `models/${encodeURIComponent(id)}`;

export const chartsOf = (model, target, signal) =>
  json(`${modelPath(model.id)}/charts?${new URLSearchParams({ target })}`, { signal });

/** The newest `most` models that match `filter`, and how many there are in all. */
export async function listModels(filter, most, signal) {
  const models = [];
  for (;;) {
    const limit = Math.min(most, LONGEST_PAGE);
    const query = new URLSearchParams({ ...filter, limit, offset: models.length });
    const page = await json(`models?${query}`, { signal });
    models.push(...page.models);
    if (!page.next || models.length >= most) return { models, total: page.total };
  }
}

/** Posts a file. A browser will not read one that was saved again after it was chosen. */
export async function upload(path, file, fields, signal) {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) body.append(name, value);
  body.append("file", file);
  try {
    return await json(path, { method: "POST", body, signal });
  } catch (error) {
    const start = file.slice(0, 1).arrayBuffer();
    throw await start.then(
      () => error,
      () => new Error(`${file.name} has changed or moved. Choose it again; your picks will stay.`),
    );
  }
}

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

async function askForKey() {
  const dialog = document.getElementById("key-dialog");
  const input = dialog.querySelector("input");
  document.getElementById("key-note").textContent = hasKey()
    ? "That key was refused. Try again."
    : "It is the service's WMELM_API_KEY. This tab keeps it until you close it.";
  input.value = dialog.returnValue = "";
  dialog.showModal();
  await new Promise((closed) => dialog.addEventListener("close", closed, { once: true }));
  asking = null;
  if (!dialog.returnValue) {
    const refusal = new Error("This service needs a key. Reload the page to give it.");
    throw Object.assign(refusal, { status: 401 });
  }
  sessionStorage.setItem(KEY, input.value.trim());
}
