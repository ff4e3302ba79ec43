// Directions, as [longitude, latitude] in degrees: frames, the Mollweide projection and HEALPix.

const { PI, abs, asin, atan2, cos, floor, hypot, min, sin, sqrt } = Math;
const RAD = PI / 180;

// Each frame's axes, in ICRS.
const OBLIQUITY = 23.4392794 * RAD;
export const FRAMES = {
  galactic: {
    name: "Galactic",
    labels: ["l", "b"],
    axes: [
      [-0.05487556, -0.87343709, -0.48383502],
      [0.49410943, -0.44482963, 0.74698224],
      [-0.86766615, -0.19807637, 0.45598378],
    ],
  },
  icrs: {
    name: "ICRS",
    labels: ["RA", "Dec"],
    axes: [
      [1, 0, 0],
      [0, 1, 0],
      [0, 0, 1],
    ],
  },
  ecliptic: {
    name: "Ecliptic",
    labels: ["λ", "β"],
    axes: [
      [1, 0, 0],
      [0, cos(OBLIQUITY), sin(OBLIQUITY)],
      [0, -sin(OBLIQUITY), cos(OBLIQUITY)],
    ],
  },
};

export const wrap = (lon) => ((lon % 360) + 360) % 360;

export function convert([lon, lat], source, target) {
  const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
  const vector = [cos(lat * RAD) * cos(lon * RAD), cos(lat * RAD) * sin(lon * RAD), sin(lat * RAD)];
  const icrs = [0, 1, 2].map((i) =>
    dot(
      FRAMES[source].axes.map((axis) => axis[i]),
      vector,
    ),
  );
  const [x, y, z] = FRAMES[target].axes.map((axis) => dot(axis, icrs));
  return [wrap(atan2(y, x) / RAD), atan2(z, hypot(x, y)) / RAD];
}

/** Fractions of the map's width and height, from the top left. Longitude increases to the left. */
export function project([lon, lat]) {
  let [low, high] = [-PI / 2, PI / 2];
  while (high - low > 1e-7) {
    const theta = (low + high) / 2;
    if (2 * theta + sin(2 * theta) < PI * sin(lat * RAD)) low = theta;
    else high = theta;
  }
  return [0.5 - ((lon > 180 ? lon - 360 : lon) / 360) * cos(low), 0.5 - sin(low) / 2];
}

/** The sine of the latitude at a height on the map, and the longitude that the map's width spans there. */
function parallel(down) {
  const theta = asin(1 - 2 * down);
  return [(2 * theta + sin(2 * theta)) / PI, 360 / cos(theta)];
}

/** The inverse of `project`, or null off the sky. */
export function unproject([across, down]) {
  const [z, span] = parallel(down);
  const lon = (0.5 - across) * span;
  return abs(lon) <= 180 ? [wrap(lon), asin(z) / RAD] : null;
}

// By the colatitude, as in healpy, so that a point on a boundary, such as (0, 0), rounds to the same side.
export const pixelAt = (nside, [lon, lat]) => ringPixel(nside, cos(PI / 2 - lat * RAD), wrap(lon) / 90);

/** The HEALPix pixel under each pixel of a map, row by row. Past the rim, the rim's own. */
export function pixelsUnder(nside, width, height) {
  const pixels = new Int32Array(width * height);
  for (let row = 0; row < height; row++) {
    const [z, span] = parallel((row + 0.5) / height);
    for (let column = 0; column < width; column++) {
      const quarters = ((0.5 - (column + 0.5) / width) * span) / 90;
      pixels[row * width + column] = ringPixel(
        nside,
        z,
        abs(quarters) > 2 ? 2 : quarters + 4 * (quarters < 0),
      );
    }
  }
  return pixels;
}

/** Górski et al. (2005), section 4.1. `quarters` is the longitude in right angles, from 0 up to 4. */
function ringPixel(nside, z, quarters) {
  if (abs(z) <= 2 / 3) {
    const [middle, shift] = [nside * (0.5 + quarters), nside * z * 0.75];
    const [rising, falling] = [floor(middle - shift), floor(middle + shift)];
    const ring = nside + rising - falling;
    const along = (rising + falling - nside + (ring & 1) + 1) >> 1;
    return 2 * nside * (nside - 1) + 4 * nside * ring + (along % (4 * nside));
  }
  const [reach, part] = [nside * sqrt(3 * (1 - abs(z))), quarters - floor(quarters)];
  const ring = floor(part * reach) + floor((1 - part) * reach) + 1;
  const along = min(floor(quarters * ring), 4 * ring - 1);
  return along + (z > 0 ? 2 * ring * (ring - 1) : 12 * nside * nside - 2 * ring * (ring + 1));
}
