// What the page shows, kept in the address's fragment under the API's own names.

import { UNITS } from "./format.js";
import { FRAMES } from "./sphere.js";

const DEFAULTS = {
  model: "",
  freq: "150MHz",
  component: "",
  coord: "galactic",
  unit: "K_RJ",
  compare: "",
  nside: "128",
  labels: "landmarks",
  lon: "30",
  lat: "40",
};

/** The choices that do not depend on the server's models, as [value, label]. */
export const OPTIONS = {
  coord: Object.entries(FRAMES).map(([value, frame]) => [value, frame.name]),
  unit: Object.entries(UNITS),
  nside: ["64", "128", "256"].map((nside) => [nside, nside]),
  labels: [
    ["landmarks", "Landmarks"],
    ["grid", "Grid"],
    ["both", "Both"],
    ["none", "None"],
  ],
};

const ANGLE_LIMITS = { lon: 360, lat: 90 };

function isUsable(name, value) {
  if (name in ANGLE_LIMITS) return value.trim() !== "" && Math.abs(value) <= ANGLE_LIMITS[name];
  return OPTIONS[name]?.some(([option]) => option === value) ?? true;
}

/** The view in the address, and the parts of the address that could not be used. */
export function readView() {
  const [view, unused] = [{ ...DEFAULTS }, []];
  for (const [name, value] of new URLSearchParams(location.hash.slice(1))) {
    if (Object.hasOwn(DEFAULTS, name) && isUsable(name, value)) view[name] = value;
    else unused.push(`${name}=${value}`);
  }
  return { view, unused };
}

export function viewAddress(view) {
  const fragment = new URLSearchParams(Object.entries(view).filter(([, value]) => value));
  return new URL(`#${fragment}`, location).href;
}

export const pointOf = (view) => [Number(view.lon), Number(view.lat)];

/** A direction as a change to the view, to a thousandth of a degree. */
export const pointAt = ([lon, lat]) => ({ lon: String(+lon.toFixed(3)), lat: String(+lat.toFixed(3)) });
