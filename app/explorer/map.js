// The all-sky map: its picture, labels, colour bar and readout, and choosing a point on it.

import { chooseScale, colourise, ticks } from "./colours.js";
import { $, labelAt, pathThrough, svg } from "./dom.js";
import { UNITS, formatNumber } from "./format.js";
import { FRAMES, convert, pixelAt, pixelsUnder, project, unproject, wrap } from "./sphere.js";
import { pointOf } from "./view.js";

// Galactic positions, and whether the label goes above (-1) or below (1).
const LANDMARKS = [
  ["Galactic centre", [0, 0], 1],
  ["North Polar Spur", [25, 55], -1],
  ["LMC", [280.47, -32.89], 1],
  ["SMC", [302.8, -44.3], 1],
  ["Cen A", [309.52, 19.42], -1],
  ["Cas A", [111.73, -2.13], 1],
  ["Cyg A", [76.19, 5.76], -1],
  ["Vela", [263.9, -3.3], -1],
  ["Orion", [209.01, -19.38], -1],
];
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const WIDEST_CANVAS = 1400;

const [map, canvas] = [$("#map"), $("#map canvas")];
let shown = null; // The sky on the canvas, and the view that it is of.
let hovered = null;
let lookup = {};
let guidesKey = "";

export function onPick(pick) {
  map.addEventListener("click", (event) => {
    const direction = directionAt(event);
    if (direction) pick(() => direction);
  });
  map.addEventListener("keydown", (event) => {
    if (!(event.key in ARROWS) || event.altKey || event.metaKey) return;
    event.preventDefault();
    hovered = null;
    const [east, north] = ARROWS[event.key].map((step) => step * (event.shiftKey ? 10 : 1));
    pick(([lon, lat]) => [wrap(lon + east), Math.max(-90, Math.min(90, lat + north))]);
  });
}

/** With no sky, the map is emptied: an old picture would pass for the one that was asked for. */
export function showMap(view, sky) {
  shown = sky && { view, sky };
  map.classList.toggle("empty", !sky);
  $("#key").style.visibility = sky ? "" : "hidden";
  draw();
}

function draw() {
  if (!shown || !map.clientHeight) return;
  const scale = chooseScale(shown.sky);
  paint(shown.sky.nside, colourise(shown.sky.values, scale));
  const bar = new ImageData(new Uint8ClampedArray(scale.colours.buffer), 256);
  $("#bar canvas").getContext("2d").putImageData(bar, 0, 0);
  $("#bar-ticks").replaceChildren(
    ...ticks(scale).map((tick) => labelAt(tick.position, formatNumber(tick.value))),
  );
  map.classList.toggle("pale", scale.isPale);
  drawGuides(shown.view);
  const [x, y] = onMap(pointOf(shown.view));
  $("#marker").setAttribute("transform", `translate(${x} ${y})`);
  showReadout();
}

function paint(nside, colours) {
  const height = Math.round(Math.min(map.clientWidth * devicePixelRatio, WIDEST_CANVAS) / 2);
  if (lookup.nside !== nside || lookup.height !== height) {
    Object.assign(canvas, { width: 2 * height, height });
    lookup = {
      nside,
      height,
      pixels: pixelsUnder(nside, 2 * height, height),
      image: new ImageData(2 * height, height),
    };
  }
  const { pixels, image } = lookup;
  const packed = new Uint32Array(image.data.buffer);
  for (let i = 0; i < pixels.length; i++) packed[i] = colours[pixels[i]];
  canvas.getContext("2d").putImageData(image, 0, 0);
}

function onMap(direction) {
  const [across, down] = project(direction[0] < -180 ? [wrap(direction[0]), direction[1]] : direction);
  return [across * map.clientWidth, down * map.clientHeight];
}

function drawGuides({ coord, labels }) {
  const key = [coord, labels, map.clientWidth].join();
  if (key === guidesKey) return;
  guidesKey = key;
  const wanted = (kind) => labels === kind || labels === "both";
  $("#guides").replaceChildren(
    ...(wanted("grid") ? grid() : []),
    ...(wanted("landmarks") ? landmarks(coord) : []),
  );
}

function grid() {
  const line = (directions) => svg("path", { d: pathThrough(directions.map(onMap)) });
  const label = (direction, text) => {
    const [x, y] = onMap(direction);
    return svg("text", { x: x + 3, y: y - 3, class: "angle" }, `${text}°`);
  };
  const meridians = Array.from({ length: 11 }, (_, i) => 30 * i - 150).flatMap((lon) => [
    line(Array.from({ length: 91 }, (_, i) => [lon, 2 * i - 90])),
    label([lon, 0], wrap(lon)),
  ]);
  const parallels = [-60, -30, 0, 30, 60].map((lat) =>
    line([
      [180, lat],
      [-180, lat],
    ]),
  );
  return [...parallels, ...meridians, ...[-60, -30, 30, 60].map((lat) => label([0, lat], formatNumber(lat)))];
}

function landmarks(coord) {
  const reach = map.clientWidth / 80;
  return LANDMARKS.map(([name, galactic, usualSide]) => {
    const [x, y] = onMap(convert(galactic, "galactic", coord));
    const side = y > 0.9 * map.clientHeight ? -1 : usualSide;
    const pointer = svg("line", { y1: side * 0.6 * reach, y2: side * 1.5 * reach });
    const text = svg(
      "text",
      { y: side * 1.5 * reach, dy: side > 0 ? "1em" : "-0.35em", "text-anchor": "middle" },
      name,
    );
    return svg("g", { transform: `translate(${x} ${y})` }, pointer, text);
  });
}

/** To the hundredth of a degree that the readout shows, so that its value is that of its coordinates. */
function directionAt({ clientX, clientY }) {
  const { left, top, width, height } = map.getBoundingClientRect();
  return unproject([(clientX - left) / width, (clientY - top) / height])?.map((angle) => +angle.toFixed(2));
}

function showReadout() {
  if (!shown) return;
  const { view, sky } = shown;
  const direction = hovered ?? pointOf(view);
  const names = FRAMES[view.coord].labels;
  const angles = direction.map((angle, i) => `${names[i]} ${formatNumber(angle, 7)}°`);
  $("#readout-place").textContent = `Pixel at ${angles.join(", ")}`;
  const value = formatNumber(sky.values[pixelAt(sky.nside, direction)]);
  $("#readout-value").textContent = `${value} ${sky.isDifference ? "%" : UNITS[view.unit]}`;
}

for (const type of ["pointermove", "pointerleave"]) {
  map.addEventListener(type, (event) => {
    hovered = type === "pointermove" ? directionAt(event) : null;
    showReadout();
  });
}
new ResizeObserver(draw).observe(map);
