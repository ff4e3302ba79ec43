// From values to colours, by the rule of the server's pictures (app/pictures/scale.py).

import { rounded } from "./format.js";

// Samples of matplotlib's inferno and RdBu_r.
const SEQUENTIAL = ramp(
  "000004 0b0724 210c4a 3d0965 57106e 71196e 8a226a a32c61 bc3754 " +
    "d24644 e45a31 f1731d f98e09 fcac11 f9cb35 f2ea69 fcffa4",
);
const DIVERGING = ramp("053061 2065ab 4393c3 90c4dd d1e5f0 f7f6f6 fddbc7 f3a481 d6604d b1182b 67001f");
const SAMPLE_SIZE = 8000;
const TABLE_SIZE = 1 << 15;

/** 256 opaque colours through evenly spaced stops, each packed as a canvas stores it. */
function ramp(text) {
  const stops = text.split(" ").map((hex) => hex.match(/../g).map((byte) => parseInt(byte, 16)));
  const bytes = Uint8ClampedArray.from({ length: 4 * 256 }, (_, i) => {
    const [at, channel] = [((i >> 2) / 256) * (stops.length - 1), i & 3];
    const [from, to] = [stops[Math.floor(at)][channel], stops[Math.floor(at) + 1][channel]];
    return channel === 3 ? 255 : from + (to - from) * (at % 1);
  });
  return new Uint32Array(bytes.buffer);
}

export function chooseScale({ values, isDifference }) {
  const stride = Math.floor(values.length / SAMPLE_SIZE) | 1;
  const sample = Float32Array.from({ length: values.length / stride }, (_, i) => values[i * stride])
    .filter(Number.isFinite)
    .sort();
  const percentile = (percent) => sample[Math.floor((percent / 100) * sample.length)] ?? 0;
  if (isDifference) return evenScale(Math.max(-percentile(2), percentile(98)));
  const [median, high] = [percentile(50), percentile(99.9)];
  const low = Math.max(percentile(0.1), median - 3.5 * (median - percentile(16)));
  if (-low / 2 < high && high < -2 * low) return evenScale(Math.max(-low, high));
  const span = high - low || Math.abs(low) || 1;
  const knee = Math.max((median - low) / span / 2, 1e-3);
  const top = Math.asinh(1 / knee);
  return {
    colours: SEQUENTIAL,
    isPale: false,
    low,
    span,
    stretch: (fraction) => Math.asinh(fraction / knee) / top,
    unstretch: (position) => knee * Math.sinh(position * top),
  };
}

function evenScale(limit) {
  const [half, same] = [limit || 1, (fraction) => fraction];
  return { colours: DIVERGING, isPale: true, low: -half, span: 2 * half, stretch: same, unstretch: same };
}

/** Round values, and how far along the colour bar each is. */
export function ticks({ low, span, stretch, unstretch }) {
  return [0.06, 0.28, 0.5, 0.72, 0.94].map((wanted) => {
    const exact = low + span * unstretch(wanted);
    const position = (value) => stretch((value - low) / span);
    const candidates = [0, ...[1, 2, 3, 4].map((digits) => rounded(exact, digits))];
    const value = candidates.find((value) => Math.abs(position(value) - wanted) < 0.03) ?? exact;
    return { value, position: position(value) };
  });
}

export function colourise(values, { colours, low, span, stretch }) {
  const table = new Uint32Array(TABLE_SIZE);
  for (let i = 0; i < TABLE_SIZE; i++) table[i] = colours[Math.floor(256 * stretch(i / TABLE_SIZE))];
  const [result, gain] = [new Uint32Array(values.length), TABLE_SIZE / span];
  for (let i = 0; i < values.length; i++) {
    result[i] = table[Math.min(Math.max((values[i] - low) * gain, 0), TABLE_SIZE - 1) | 0];
  }
  return result;
}
