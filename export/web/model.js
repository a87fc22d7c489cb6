// A model that runs in a pool of workers.

import { loadRuntime } from "./runtime.js";
import { alignSentences } from "./sentence-alignment.js";
import { WorkerProxy } from "./worker-proxy.js";

// Each worker has its own copy of the weights.
const MAX_WORKER_COUNT = 4;
const LARGE_FILE_BYTES = 40_000_000;

export class Model {
  #runtime;
  #file;
  #workers = []; // including those that are starting, or failed to
  #readyWorkers = [];
  byteCount;
  hasTextRules;
  maxChunkBytes;

  /** Each model has its own workers, so a corrupt file cannot affect the model in use. */
  static async open(file) {
    const model = new Model();
    model.#runtime = await loadRuntime();
    model.byteCount = file.size;
    // A later worker reads a snapshot, because the user's file may have changed by then.
    model.#file = model.maxWorkerCount > 1 ? new Blob([await file.arrayBuffer()]) : file;
    return Object.assign(model, await model.#startWorker());
  }

  get maxWorkerCount() {
    return this.byteCount > LARGE_FILE_BYTES ? 1 : Math.min(navigator.hardwareConcurrency, MAX_WORKER_COUNT);
  }

  /** Returns without waiting for the workers. If one fails to start, the model has fewer. */
  startAllWorkers() {
    while (this.#workers.length < this.maxWorkerCount) this.#startWorker().catch(console.warn);
  }

  /** Returns `{ text, score, truncated, sentences }`. `source` has at most `maxChunkBytes` bytes. */
  async translate(source) {
    if (!source) return { text: "", score: 0, truncated: false, sentences: [] };
    const [worker] = this.#readyWorkers.toSorted((a, b) => a.pendingCount - b.pendingCount);
    const { text, score, truncated, attended } = await worker.sendRequest("translate", source);
    const sentences = this.hasTextRules ? alignSentences(source, text, attended) : [{ source, sourceOffset: 0, text }];
    return { text, score, truncated, sentences };
  }

  close() {
    for (const worker of this.#workers) worker.close();
  }

  async #startWorker() {
    const { workerUrl, loaderUrl, wasmModule } = this.#runtime;
    const worker = new WorkerProxy(workerUrl);
    this.#workers.push(worker);
    try {
      const properties = await worker.sendRequest("open", { file: this.#file, loaderUrl, wasmModule });
      this.#readyWorkers.push(worker);
      return properties;
    } catch (error) {
      worker.close();
      throw error;
    }
  }
}
