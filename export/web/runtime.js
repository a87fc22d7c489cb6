// Keeps the files that a worker needs in memory, so that opening a model needs no network.

import { supportsFeature } from "@litertjs/core";
import { cacheOnSuccess, downloadFile } from "./download.js";

export const loadRuntime = cacheOnSuccess(async () => {
  const build = (await supportsFeature("relaxedSimd")) ? "litert_wasm_internal" : "litert_wasm_compat_internal";
  const names = ["worker.js", `${build}.js`, `${build}.wasm`];
  const [worker, loader, binary] = await Promise.all(names.map((name) => downloadFile(name)));
  return {
    wasmModule: await WebAssembly.compile(await binary.arrayBuffer()),
    workerUrl: URL.createObjectURL(worker),
    loaderUrl: URL.createObjectURL(loader),
  };
});
