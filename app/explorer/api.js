// The service's API. Addresses are relative to the page, which may be behind a path prefix.

export function address(path, parameters = {}) {
  const url = new URL(`v1/${path}`, document.baseURI);
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined && value !== "");
  url.search = String(new URLSearchParams(given)).replaceAll("%2C", ",").replaceAll("%2F", "/");
  return url.href;
}

/** Rejects with the server's own explanation. */
async function get(url) {
  const response = await fetch(url).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new Error(problem.detail ?? `The server answered ${response.status}.`);
}

/** `load`, remembering its latest `size` successes. */
export function remembering(size, load) {
  const promises = new Map();
  return (...inputs) => {
    const key = JSON.stringify(inputs);
    const promise = promises.get(key) ?? load(...inputs);
    promises.delete(key);
    promises.set(key, promise);
    if (promises.size > size) promises.delete(promises.keys().next().value);
    promise.catch(() => promises.delete(key));
    return promise;
  };
}

export const getJson = remembering(64, async (path, parameters) =>
  (await get(address(path, parameters))).json(),
);

export async function getMap(path, parameters) {
  const npy = await (await get(address(path, { ...parameters, format: "npy" }))).arrayBuffer();
  const headerLength = new DataView(npy).getUint16(8, true);
  return new Float32Array(npy, 10 + headerLength);
}
