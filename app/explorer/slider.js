// The frequency slider. It is logarithmic, and stops at round frequencies and at the surveys.

import { $, labelAt } from "./dom.js";
import { decades, formatFrequency } from "./format.js";

const KEYS = {
  ArrowRight: ["stops", 1],
  ArrowUp: ["stops", 1],
  ArrowLeft: ["stops", -1],
  ArrowDown: ["stops", -1],
  PageUp: ["surveys", 1],
  PageDown: ["surveys", -1],
};

const slider = $("#slider");
let marks = { stops: [], surveys: [] };
let marksKey = "";

export function onTune(tune) {
  const go = (hz) => {
    if (!hz) return;
    showFrequency(hz);
    tune(hz);
  };
  slider.addEventListener("input", () => {
    const distance = (hz) => Math.abs(Math.log10(hz) - slider.valueAsNumber);
    go(marks.stops.toSorted((a, b) => distance(a) - distance(b))[0]);
  });
  slider.addEventListener("keydown", (event) => {
    if (!(event.key in KEYS) || event.altKey || event.metaKey) return;
    event.preventDefault();
    const [kind, direction] = KEYS[event.key];
    const beyond = marks[kind].filter((hz) => direction * (Math.log10(hz) - slider.valueAsNumber) > 1e-9);
    go(beyond.toSorted((a, b) => direction * (a - b))[0]);
  });
}

export function showRange({ low, high, stops, surveys }) {
  const key = JSON.stringify([low, high, surveys]);
  if (key === marksKey) return;
  marksKey = key;
  marks = { stops, surveys: surveys.map(({ hz }) => hz) };
  Object.assign(slider, { min: Math.log10(low), max: Math.log10(high) });
  const along = (hz) => Math.log(hz / low) / Math.log(high / low);
  const tick = ({ name, hz }) => labelAt(along(hz), "", { title: `Survey: ${name}, ${formatFrequency(hz)}` });
  $("#surveys").replaceChildren(...surveys.map(tick));
  $("#decades").replaceChildren(...decades(low, high).map((hz) => labelAt(along(hz), formatFrequency(hz))));
}

export function showFrequency(hz) {
  slider.value = Math.log10(hz);
  slider.ariaValueText = formatFrequency(hz);
  // What is being typed is left alone.
  if (!$("#freq").dataset.editing) $("#freq").value = formatFrequency(hz);
}
