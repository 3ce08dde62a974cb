// How numbers and models are worded.

export const METRICS = { r2: "R²", rmse: "RMSE", mae: "MAE", accuracy: "Accuracy", log_loss: "Log loss" };

export const ALGORITHMS = { auto: "Automatic", "wm-elm": "WM-ELM", "rl-elm": "RL-ELM", elm: "ELM" };

export function number(value, digits = 4) {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e12)) return value.toExponential(digits - 1);
  const options = { maximumSignificantDigits: digits, maximumFractionDigits: 0 };
  return value.toLocaleString("en", { ...options, roundingPriority: "morePrecision" });
}

export const percent = (share) => `${number(100 * share, 3)}%`;

export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

export const metric = (name, value) => (name === "accuracy" ? percent(value) : number(value));

export const title = (model) => model.name ?? model.id;

export const running = (model) => model.status === "queued" || model.status === "training";

/** Any piece of a report, on one line. */
export function plain(value) {
  if (Array.isArray(value)) return value.map(plain).join(", ");
  if (value === null || typeof value !== "object") return String(value);
  const said = Object.entries(value).filter(([, item]) => item != null && plain(item) !== "");
  return said.map(([key, item]) => `${key.replaceAll("_", " ")}: ${plain(item)}`).join(" · ");
}
