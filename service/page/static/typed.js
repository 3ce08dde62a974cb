// Reads what a person typed. A browser's own number box reads 1,5 as 15 in many locales.

const PLAIN = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const AMBIGUOUS = /^[+-]?[1-9]\d{0,2},\d{3}$/;
const THOUSANDS_BY_COMMAS = /^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/;
const THOUSANDS_BY_POINTS = /^[+-]?[1-9]\d{0,2}(\.\d{3})+,\d*$/;

/** A number with a decimal point or comma, or null for none. `label` names it in an error. */
export function typedNumber(label, typed) {
  let text = typed.trim().replace("−", "-");
  if (!text) return null;
  if (AMBIGUOUS.test(text)) {
    const [small, large] = [text.replace(",", "."), text.replace(",", "")];
    throw new Error(`“${label}”: ${text} could be ${small} or ${large}. Type one of those.`);
  }
  if (THOUSANDS_BY_COMMAS.test(text)) text = text.replaceAll(",", "");
  if (THOUSANDS_BY_POINTS.test(text)) text = text.replaceAll(".", "");
  text = text.replace(",", ".");
  if (PLAIN.test(text) && Number.isFinite(Number(text))) return Number(text);
  throw new Error(`“${label}”: ${typed.trim()} is not a number.`);
}

/** Numbers with spaces or semicolons between them. */
export const typedNumbers = (label, typed) =>
  typed
    .split(/,?[;\s]+/)
    .filter(Boolean)
    .map((text) => typedNumber(label, text));

/** A model's input. The service reads dates, times, labels and the words that it knows. */
export function typedInput({ name, kind, words }, typed) {
  if (kind === "number" && !words?.includes(typed.trim())) return typedNumber(name, typed);
  return typed === "" ? null : typed;
}
