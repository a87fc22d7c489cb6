// Runs one model outside the main thread, so that a translation never blocks typing.

import { loadAndCompile, loadLiteRt, Tensor } from "@litertjs/core";
import { declareBoolOutputsAsBytes, validateExport } from "./tflite.js";

const SMOKE_TEST_SENTENCE = "The quick brown fox jumps over 12 lazy dogs.";

let signature;

const handlers = {
  async open({ file, loaderUrl, wasmModule }) {
    const bytes = new Uint8Array(await file.arrayBuffer());
    const { description, hasChecksum } = validateExport(bytes);
    // Emscripten's hook for a precompiled module. LiteRT.js takes a URL that does not end in ".js" for a directory.
    self.Module = {
      instantiateWasm: (imports, onSuccess) => WebAssembly.instantiate(wasmModule, imports).then(onSuccess),
    };
    await loadLiteRt(`${loaderUrl}#.js`);
    try {
      declareBoolOutputsAsBytes(bytes);
      signature = (await loadAndCompile(bytes, { accelerator: "wasm" })).signatures.translate;
      if (!hasChecksum) await handlers.translate(SMOKE_TEST_SENTENCE);
    } catch (error) {
      throw hasChecksum ? error : new Error("It is corrupt: a test translation failed. Export it again.");
    }
    const { text_rules: hasTextRules = false, part_bytes: maxSentenceBytes } = description.familiarity ?? {};
    const maxInputBytes = getInputShape()[1] - 1; // a zero byte must follow the text
    return { hasTextRules, maxChunkBytes: hasTextRules ? maxInputBytes : (maxSentenceBytes ?? maxInputBytes) };
  },

  async translate(source) {
    const { text, score, truncated, attended } = await runSignature(source);
    // LiteRT.js does not report an operator's failure. It returns uninitialized outputs, so their values are checked.
    const isZeroPadded = text.every((byte, index) => !byte || !index || text[index - 1]);
    const isMissing = !text[0] && !score[0] && /[\p{L}\p{N}]/u.test(source);
    if (isMissing || !(isZeroPadded && Number.isFinite(score[0]) && score[0] <= 0 && truncated[0] <= 1)) {
      throw new Error("The model's output is invalid, so its file may be corrupt. Export it again.");
    }
    return {
      text: new TextDecoder("utf-8", { ignoreBOM: true }).decode(text).split("\0", 1)[0],
      score: score[0],
      truncated: Boolean(truncated[0]),
      attended,
    };
  },
};

/** Returns a typed array for each output name. */
async function runSignature(source) {
  const padded = new Uint8Array(getInputShape()[1]);
  padded.set(new TextEncoder().encode(source));
  const input = new Tensor(padded, getInputShape());
  const outputs = await signature.run({ text: input });
  const arrays = Object.fromEntries(Object.entries(outputs).map(([name, tensor]) => [name, tensor.toTypedArray()]));
  for (const tensor of [input, ...Object.values(outputs)]) tensor.delete(); // not garbage-collected in WebAssembly
  return arrays;
}

function getInputShape() {
  return signature.getInputDetails().find(({ name }) => name === "text").shape;
}

onmessage = async ({ data: { request, argument }, ports: [reply] }) => {
  try {
    reply.postMessage({ result: await handlers[request](argument) });
  } catch (error) {
    reply.postMessage({ error: error.message ?? String(error) });
  }
};
