// Elements are built, never parsed from strings, so that text from a link or a model stays text.

export const $ = (selector) => document.querySelector(selector);

export function html(tag, properties = {}, ...children) {
  const { style = {}, ...rest } = properties;
  const element = Object.assign(document.createElement(tag), rest);
  Object.assign(element.style, style);
  element.append(...children);
  return element;
}

export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** An SVG path through [x, y] points, with a gap wherever one is not finite. */
export function pathThrough(points) {
  const drawn = (point) => point?.every(Number.isFinite);
  const step = (point, i) => (drawn(points[i - 1]) ? "L" : "M") + point.map((at) => at.toFixed(1));
  return points.map((point, i) => (drawn(point) ? step(point, i) : "")).join("");
}

/** A label at a fraction of the way along its parent. */
export const labelAt = (fraction, text, properties = {}) =>
  html("span", { ...properties, style: { left: `${100 * fraction}%` } }, text);

/** Leaves an unchanged message alone, or a screen reader would repeat it. */
export function say(selector, text) {
  if ($(selector).textContent !== text) $(selector).textContent = text;
}
