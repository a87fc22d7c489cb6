// The main thread's proxy for one instance of worker.js.

export class WorkerProxy {
  #worker;
  #pendingRejections = new Set();
  #closeReason;

  constructor(url) {
    this.#worker = new Worker(url);
    this.#worker.onerror = () => this.close("The page's worker failed. Reload the page.");
  }

  get pendingCount() {
    return this.#pendingRejections.size;
  }

  sendRequest(request, argument) {
    if (this.#closeReason) return Promise.reject(new Error(this.#closeReason));
    return new Promise((resolve, reject) => {
      const { port1, port2 } = new MessageChannel();
      this.#pendingRejections.add(reject);
      port1.onmessage = ({ data }) => {
        port1.close();
        this.#pendingRejections.delete(reject);
        if ("error" in data) reject(new Error(data.error));
        else resolve(data.result);
      };
      this.#worker.postMessage({ request, argument }, [port2]);
    });
  }

  close(reason = "The model was closed.") {
    this.#worker.terminate();
    this.#closeReason = reason;
    for (const reject of this.#pendingRejections) reject(new Error(reason));
  }
}
