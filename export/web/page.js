// The entry point: translates the source whenever it or the model changes.

import { createChunks } from "./chunks.js";
import { enableCopying, resetCopyButton } from "./clipboard.js";
import { clearError, elements, showError } from "./elements.js";
import { ModelPicker } from "./model-picker.js";
import { renderChunks, renderProgress, renderResult } from "./result-view.js";
import { ScrollSync } from "./scroll-sync.js";
import { SentenceDetails } from "./sentence-details.js";
import { updateSourceMirror } from "./source-view.js";

// Layout takes time in proportion to the whole text, so the interval between renders grows with its length.
const RENDER_INTERVAL_MS_PER_CHARACTER = 0.004;
const MIN_PARALLEL_CHARACTERS = 1000; // a shorter text is translated before another worker would be ready

const scrollSync = new ScrollSync();
const sentenceDetails = new SentenceDetails((source) => activeModel.translate(source));
let activeModel;
let chunks = [];
let chunksModel; // the model that `chunks` were created for
let areChunksStale = false;
let runningTranslation;

function requestTranslation() {
  updateSourceMirror();
  sentenceDetails.clearSelection();
  resetCopyButton({ isEnabled: Boolean(activeModel && elements.source.value) });
  if (!activeModel) return;
  areChunksStale = true;
  runningTranslation ??= translatePendingChunks();
}

/** Each worker has about one request in flight, so an edit waits for few chunks. */
async function translatePendingChunks() {
  elements.target.ariaBusy = "true";
  do {
    if (areChunksStale) {
      await new Promise((resolve) => setTimeout(resolve)); // an insertion can fire one input event for each line
      updateChunks();
    }
    try {
      await translateNextChunks();
    } catch (error) {
      if (areChunksStale) continue;
      showError(`Could not translate. ${error.message}`);
      break;
    }
  } while (areChunksStale || chunks.some(({ result }) => !result));
  elements.target.ariaBusy = "false";
  runningTranslation = undefined;
}

/** Unchanged chunks keep their results. An edited one shows its previous translation until the new one is ready. */
function updateChunks() {
  const previousChunks = chunksModel === activeModel ? chunks : [];
  const results = new Map(previousChunks.map(({ source, result }) => [source, result]));
  chunks = scrollSync.chunks = createChunks(elements.source.value, activeModel);
  for (const [index, chunk] of chunks.entries()) {
    const previous = previousChunks[index];
    chunk.result = results.get(chunk.source);
    if (previous?.start === chunk.start) chunk.placeholder = previous.result?.text || previous.placeholder;
  }
  [chunksModel, areChunksStale] = [activeModel, false];
  if (chunks.at(-1).end >= MIN_PARALLEL_CHARACTERS) activeModel.startAllWorkers();
  sentenceDetails.clearSelection();
  renderChunks(chunks);
  renderProgress(chunks);
  scrollSync.alignPanes();
}

/** Translates for one render interval. Starts with the visible text, which after a paste is the end of the source. */
async function translateNextChunks() {
  const firstIndex = scrollSync.findFirstVisibleIndex();
  const renderTime = performance.now() + RENDER_INTERVAL_MS_PER_CHARACTER * chunks.at(-1).end;
  const pendingChunks = [...chunks.slice(firstIndex), ...chunks.slice(0, firstIndex)].filter(({ result }) => !result);
  const sources = new Set(pendingChunks.map(({ source }) => source)).values(); // one iterator, which all loops share
  const results = new Map();
  const runRequestLoop = async () => {
    for (const source of sources) {
      results.set(source, await activeModel.translate(source));
      if (areChunksStale || performance.now() > renderTime) break;
    }
  };
  await Promise.all(Array.from({ length: activeModel.maxWorkerCount }, runRequestLoop));
  for (const [index, chunk] of chunks.entries()) {
    if (!results.has(chunk.source)) continue;
    chunk.result = results.get(chunk.source);
    renderResult(chunks, index);
  }
  renderProgress(chunks);
  scrollSync.alignPanes();
}

async function getTranslation() {
  await runningTranslation;
  if (!chunks.every(({ result }) => result)) throw new Error("The translation is incomplete.");
  return elements.target.textContent;
}

enableCopying(getTranslation);
elements.source.addEventListener("input", () => {
  if (activeModel) clearError(); // without a model, the error and its Retry button still apply
  requestTranslation();
});
new ModelPicker((model) => {
  activeModel = model;
  requestTranslation();
}).selectModel();
