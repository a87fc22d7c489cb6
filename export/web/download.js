export class DownloadError extends Error {}

/** Returns the file `name` from the page's server as a Blob. `onProgress` receives the number of bytes so far. */
export async function downloadFile(name, onProgress = () => {}) {
  let remedy = "Check your connection, and retry.";
  try {
    const response = await fetch(name);
    if (!response.ok) {
      remedy = `The server responded with status ${response.status}.`;
      throw new Error(response.statusText);
    }
    let byteCount = 0;
    const counter = new TransformStream({
      transform(bytes, controller) {
        onProgress((byteCount += bytes.length));
        controller.enqueue(bytes);
      },
    });
    return await new Response(response.body.pipeThrough(counter), { headers: response.headers }).blob();
  } catch (cause) {
    throw new DownloadError(`The download of ${name} failed. ${remedy}`, { cause });
  }
}

/** Returns a function that calls `load` once and caches its promise. After a rejection, the next call retries. */
export function cacheOnSuccess(load) {
  let promise;
  return () =>
    (promise ??= load().catch((error) => {
      promise = undefined;
      throw error;
    }));
}
