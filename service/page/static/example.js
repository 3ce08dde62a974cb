// A made-up table, for a visitor who has none at hand.

const ROWS = 900;

/** A pressure trace: a slow swell, a narrow spike, and a valve that opens and rings. */
function pressure(t) {
  const spike = 16 * Math.exp(-(((t - 14) / 0.35) ** 2));
  const ringing = t < 33 ? 0 : 14 + 11 * Math.exp((33 - t) / 7) * Math.cos(1.9 * (t - 33));
  return 100 + 6 * Math.sin(t / 5) + spike + ringing;
}

export function exampleFile() {
  const lines = Array.from({ length: ROWS }, (_, row) => {
    const t = (60 * row) / ROWS;
    const noise =
      Math.sqrt(-2 * Math.log(1 - Math.random())) * Math.cos(2 * Math.PI * Math.random());
    return `${t.toFixed(3)},${(pressure(t) + noise).toFixed(2)}\n`;
  });
  return new File(["time (s),pressure (kPa)\n", ...lines], "valve.csv");
}
