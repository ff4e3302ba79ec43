// The view as download links and as lines for a script.

import { address } from "./api.js";
import { $, say } from "./dom.js";
import { frequencyParameter } from "./format.js";
import { spectrumParameters, wholeRange } from "./spectrum.js";

const PYTHON_IMPORTS = "import io, numpy as np\nfrom urllib.request import urlopen";
const PYTHON_NAMES = ["sky", "other"];

/** Addresses are percent-encoded, so nothing in the view can break out of its quotes. */
export function showSnippets(view, shared, hz) {
  const { models, fwhm } = shared;
  const [freq, { nside, coord, unit }] = [frequencyParameter(hz), view];
  const path = view.component ? `components/${view.component}/map` : "map";
  const map = (model, format) => address(path, { model: model.name, freq, nside, coord, unit, fwhm, format });

  for (const format of ["fits", "npy", "png"]) $(`#get-${format}`).href = map(models[0], format);
  const spectrum = { ...spectrumParameters(view, shared, models[0]), ...wholeRange(view, shared) };
  $("#get-csv").href = address("spectrum", { ...spectrum, format: "csv" });
  $("#about-model").href = address(`models/${models[0].name}`);

  say("#curl", models.map((model) => `curl -fOJ '${map(model)}'`).join("\n"));
  const reads = models.map(
    (model, i) => `${PYTHON_NAMES[i]} = np.load(io.BytesIO(urlopen("${map(model, "npy")}").read()))`,
  );
  const difference = view.compare ? ["percent = 100 * (sky - other) / abs(other)"] : [];
  say("#python", [PYTHON_IMPORTS, ...reads, ...difference].join("\n"));
  say("#hips", address(`hips/${models[0].name}/${freq}`));
}

export function onCopy(currentLink) {
  for (const button of document.querySelectorAll("[data-copies]")) {
    const label = button.textContent;
    button.addEventListener("click", async () => {
      say("#link", currentLink());
      const source = $(`#${button.dataset.copies}`);
      try {
        await navigator.clipboard.writeText(source.textContent);
        button.textContent = "Copied";
      } catch {
        // Browsers keep the clipboard from pages served over plain HTTP.
        source.hidden = false;
        getSelection().selectAllChildren(source);
        button.textContent = "Selected";
      }
      setTimeout(() => (button.textContent = label), 1500);
    });
  }
}
