// Calls to the service. Paths are relative, so the page also works under a proxy's prefix.

const KEY = "wmelm-key";
let asking = null;

export const hasKey = () => sessionStorage.getItem(KEY) !== null;

/** The reply to a call, asking for the key if need be. Throws the problem's own words. */
export async function call(path, options = {}) {
  for (;;) {
    const key = sessionStorage.getItem(KEY);
    const headers = key ? { Authorization: `Bearer ${key}` } : {};
    const reply = await fetch(path, { ...options, headers }).catch((error) => {
      throw error.name === "AbortError" ? error : new Error("The service cannot be reached.");
    });
    if (reply.ok) return reply;
    if (reply.status !== 401) {
      const problem = await reply.json().catch(() => ({}));
      const detail = problem.detail ?? `The service answered ${reply.status}.`;
      throw Object.assign(new Error(detail), { status: reply.status });
    }
    if (key === sessionStorage.getItem(KEY)) await (asking ??= askForKey());
  }
}

export const json = async (path, options) => (await call(path, options)).json();

export const modelPath = (id) => `models/${encodeURIComponent(id)}`;

export function form(file, fields) {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) body.append(name, value);
  body.append("file", file);
  return body;
}

export async function download(path, name) {
  const href = URL.createObjectURL(await (await call(path)).blob());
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
