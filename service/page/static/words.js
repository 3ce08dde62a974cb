// How numbers, models and the service's messages are worded.

export const METRICS = {
  r2: "R²",
  rmse: "RMSE",
  mae: "MAE",
  accuracy: "Accuracy",
  log_loss: "Log loss",
  roc_auc: "ROC AUC",
  coverage: "Inside the 90% interval",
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
  return ["accuracy", "coverage"].includes(name) ? percent(value) : number(value);
}

export const title = (model) => model.name ?? model.id;

export const versioned = (model) => (model.name ? `${model.name} v${model.version}` : model.id);

export const fileStem = (model) => (model.name ? `${model.name}-v${model.version}` : model.id);

export const inShort = (names, noun) =>
  names.length > 4 || !names.length ? count(names.length, noun) : names.join(", ");

export const when = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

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

export const TASKS = { regression: "A number", classification: "A class" };

export const PROMOTIONS = {
  if_better: "If it is no worse",
  always: "Always",
  never: "Only once pinned",
};

/** The page's label for each field of the API. */
export const LABELS = {
  missing_values: "Missing values",
  categorical: "Treat as labels",
  separator: "Separator",
  decimal: "Decimal mark",
  header: "Header",
  date_order: "Date order",
  skip_rows: "Rows to skip",
  encoding: "Encoding",
  sheet: "Sheet",
  target: "Predict",
  features: "From",
  task: "As",
  groups: "Groups",
  algorithm: "Algorithm",
  name: "Name",
  promote: "Serve the new version",
};

const CHOICES = { ...TASKS, ...DATE_ORDERS, ...PROMOTIONS, ".": "Point", ",": "Comma" };
// A field in backticks, with any values that the message gives it; or a field that starts a message.
const FIELD = /`([a-z_]+)`((?: (?:to|or) '[a-z.,]+'| is (?:never|always))*)|^([a-z_]+)(?=: )/g;

/** `object[key]` for a key that a user chose, which may be "constructor". */
export const own = (object, key) => (Object.hasOwn(object ?? {}, key) ? object[key] : undefined);

// The questions' messages name their fields in running text.
const PHRASES = [
  [/\by\[\d+\] = /g, ""],
  [/ by at\b/g, ""],
  [/^(at|bounds) gives/, "The form gives"],
  [/^bounds for/, "The range of"],
];

/** A message of the service, with the page's labels in place of the API's names. */
export const inOwnWords = (message) =>
  PHRASES.reduce((text, phrase) => text.replace(...phrase), message).replace(FIELD, relabel);

function relabel(_, name, values, first) {
  if (first) return own(LABELS, first) ?? first;
  const choice = (whole, value) => (own(CHOICES, value) ? `“${CHOICES[value]}”` : whole);
  const label = own(LABELS, name) ? `“${LABELS[name]}”` : name.replaceAll("_", " ");
  return label + values.replace(/'?([a-z.,]+)'?/g, choice);
}
