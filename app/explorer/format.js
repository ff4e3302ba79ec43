// Numbers, frequencies and names as people write them.

const PREFIXES = [
  [1e12, "THz"],
  [1e9, "GHz"],
  [1e6, "MHz"],
  [1e3, "kHz"],
];

export const UNITS = {
  K_RJ: "K",
  mK_RJ: "mK",
  uK_RJ: "µK",
  K_CMB: "K (CMB)",
  uK_CMB: "µK (CMB)",
  "MJy/sr": "MJy/sr",
  "Jy/sr": "Jy/sr",
};

export const rounded = (value, digits) => Number(value.toPrecision(digits));

export function formatNumber(value, digits = 4) {
  if (!Number.isFinite(value)) return "undefined";
  const near = rounded(value, digits);
  const isPlain = near === 0 || (Math.abs(near) >= 1e-3 && Math.abs(near) < 1e6);
  return (isPlain ? String(near) : near.toExponential().replace("+", "")).replaceAll("-", "−");
}

export function formatFrequency(hz) {
  const [size, unit] = PREFIXES.find(([size]) => hz >= size) ?? [1, "Hz"];
  return `${rounded(hz / size, 13)} ${unit}`;
}

export const frequencyParameter = (hz) => formatFrequency(hz).replace(" ", "");

const SPELLINGS = new Map([
  ["cmb", "CMB"],
  ["co", "CO"],
  ["hi", "HI"],
  ["ame", "AME"],
  ["free_free", "free-free"],
]);

export const componentLabel = (name) => SPELLINGS.get(name) ?? name.replaceAll("_", " ");

/** The powers of ten from `low` to `high`. */
export function decades(low, high) {
  const first = Math.ceil(Math.log10(low) - 1e-9);
  const length = Math.floor(Math.log10(high) + 1e-9) - first + 1;
  return Array.from({ length }, (_, i) => Number(`1e${first + i}`));
}
