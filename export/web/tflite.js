// Reads the flatbuffer of a .tflite file before it is passed to LiteRT.js.

import { ByteBuffer } from "flatbuffers";

const MAX_FORMAT = 1;
// The vtable offsets of fields, and two tensor types, from TFLite's schema.
const MODEL = { subgraphs: 8, buffers: 12, metadata: 16 };
const SUBGRAPH = { tensors: 4, outputs: 8 };
const METADATA = { name: 4, buffer: 6 };
const BUFFER = { data: 4 };
const TENSOR = { type: 6 };
const UINT8 = 3;
const BOOL = 6;

const CRC32_TABLE = Int32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = (value >>> 1) ^ (value & 1 ? 0xedb88320 : 0);
  return value;
});

class Table {
  constructor(file, referencePosition) {
    this.file = file;
    this.start = file.__indirect(referencePosition);
  }

  /** Returns the file position of `field`, or 0 if it is absent. */
  getPosition(field) {
    const offset = this.file.__offset(this.start, field);
    return offset && this.start + offset;
  }

  /** Returns the file position of each element of the vector `field`. */
  getElementPositions(field, elementSize) {
    const position = this.getPosition(field);
    const length = position && this.file.__vector_len(position);
    const start = this.file.__vector(position);
    if (start + length * elementSize > this.file.capacity()) throw new RangeError("A vector exceeds the file's size.");
    return Array.from({ length }, (_, index) => start + index * elementSize);
  }

  getTables(field) {
    return this.getElementPositions(field, 4).map((position) => new Table(this.file, position));
  }

  getString(field) {
    return this.file.__string(this.getPosition(field));
  }
}

/** Throws unless `bytes` is an intact export in a supported format. Exports before version 0.4 have no checksum. */
export function validateExport(bytes) {
  const file = new ByteBuffer(bytes);
  const { description, checksumPosition } = readMetadata(file);
  const format = description?.format;
  if (!Number.isInteger(format)) throw new Error("It is not a complete .tflite file written by “gnmt export”.");
  if (format > MAX_FORMAT) {
    throw new Error(`It has format ${format}, but this page reads up to format ${MAX_FORMAT}. Upgrade gnmt.`);
  }
  const hasChecksum = checksumPosition !== undefined;
  if (hasChecksum) {
    const checksum = computeCrc32([bytes.subarray(0, checksumPosition), bytes.subarray(checksumPosition + 4)]);
    if (checksum !== file.readInt32(checksumPosition)) {
      throw new Error("It is corrupt: its checksum does not match. Export it again.");
    }
  }
  return { description, hasChecksum };
}

/**
 * Changes the type of each bool output to uint8, in place, because LiteRT.js has no bool tensors. Both are one byte.
 * Only exports before version 0.4 have such an output. Other files are not modified.
 */
export function declareBoolOutputsAsBytes(bytes) {
  const file = new ByteBuffer(bytes);
  const [main] = new Table(file, 0).getTables(MODEL.subgraphs);
  const tensors = main.getTables(SUBGRAPH.tensors);
  for (const outputPosition of main.getElementPositions(SUBGRAPH.outputs, 4)) {
    const typePosition = tensors[file.readInt32(outputPosition)].getPosition(TENSOR.type);
    if (typePosition && bytes[typePosition] === BOOL) bytes[typePosition] = UINT8;
  }
}

/** Returns `{}` if `file` is malformed or has no `gnmt` entry. */
function readMetadata(file) {
  try {
    if (!file.__has_identifier("TFL3")) return {};
    const model = new Table(file, 0);
    const buffers = model.getTables(MODEL.buffers);
    const entries = new Map();
    for (const entry of model.getTables(MODEL.metadata)) {
      entries.set(entry.getString(METADATA.name), buffers[file.readUint32(entry.getPosition(METADATA.buffer))]);
    }
    return {
      description: JSON.parse(entries.get("gnmt").getString(BUFFER.data)),
      checksumPosition: entries.get("gnmt_checksum")?.getElementPositions(BUFFER.data, 1)[0],
    };
  } catch {
    return {};
  }
}

/** Returns the CRC-32 of the concatenated `chunks` as a signed integer. */
function computeCrc32(chunks) {
  let crc = -1;
  for (const chunk of chunks) {
    for (let index = 0; index < chunk.length; index++) crc = CRC32_TABLE[(crc ^ chunk[index]) & 0xff] ^ (crc >>> 8);
  }
  return ~crc;
}
