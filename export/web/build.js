// Writes the page and its assets to a directory that any static host can serve. --serve also starts a local server.

import { copyFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { parseArgs } from "node:util";
import * as esbuild from "esbuild";

const sourceDirectory = import.meta.dirname;
const { values: options } = parseArgs({
  options: { output: { type: "string", default: join(sourceDirectory, "dist") }, serve: { type: "boolean" } },
});

const STATIC_FILES = [
  "index.html",
  "style.css",
  "../../gnmt_tf/pretrained/en-de.tflite",
  // LiteRT.js selects one of these two builds according to the browser's features.
  ...["internal.js", "internal.wasm", "compat_internal.js", "compat_internal.wasm"].map(
    (name) => `node_modules/@litertjs/core/wasm/litert_wasm_${name}`,
  ),
];

await esbuild.build({
  entryPoints: [join(sourceDirectory, "page.js"), join(sourceDirectory, "worker.js")],
  outdir: options.output,
  bundle: true,
});
await Promise.all(
  STATIC_FILES.map((path) => copyFile(join(sourceDirectory, path), join(options.output, basename(path)))),
);

if (options.serve) {
  const server = await esbuild.context({});
  const { port } = await server.serve({ servedir: options.output, host: "127.0.0.1" });
  console.log(`Open http://127.0.0.1:${port}/`);
}
