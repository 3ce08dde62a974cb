// How numbers and models are worded.

export const METRICS = {
  r2: "R²",
  rmse: "RMSE",
  mae: "MAE",
  accuracy: "Accuracy",
  log_loss: "Log loss",
  roc_auc: "ROC AUC",
};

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

export function metric(name, value) {
  if (value == null) return "–";
  if (name === "r2") return value.toFixed(value > 0.9999 && value < 1 ? 6 : 4);
  return name === "accuracy" ? percent(value) : number(value);
}

export const title = (model) => model.name ?? model.id;

export const running = (model) => model.status === "queued" || model.status === "training";

export const SEPARATORS = { ",": "Comma", ";": "Semicolon", "\t": "Tab", "|": "Bar", " ": "Space" };

export const DATE_ORDERS = { dmy: "Day first", mdy: "Month first", ymd: "Year first" };

/** How a file was read, on one line. */
export function reading({
  format,
  sheet,
  separator,
  decimal,
  date_order,
  header,
  skipped_rows,
  encoding,
}) {
  const facts = [
    format,
    sheet && `sheet ${sheet}`,
    separator && `${SEPARATORS[separator]?.toLowerCase() ?? separator}-separated`,
    decimal === "," && "decimal commas",
    date_order && `dates ${DATE_ORDERS[date_order].toLowerCase()}`,
    header === false && "no header",
    skipped_rows > 0 && `${count(skipped_rows, "line")} skipped`,
    encoding,
  ];
  return facts.filter(Boolean).join(" · ");
}
