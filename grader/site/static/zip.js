// Reads the zip archives that grader/site/archives.py writes: each entry is deflated, and its header has its size.
// The browser's decompressor is several times as fast as Python's in Pyodide, and can run while Pyodide loads.

const LOCAL_HEADER_SIGNATURE = 0x04034b50;
const COMPRESSED_SIZE_OFFSET = 18;
const NAME_LENGTH_OFFSET = 26;
const EXTRA_LENGTH_OFFSET = 28;
const NAME_OFFSET = 30;

async function inflateBytes(compressedBytes) {
  const { readable, writable } = new DecompressionStream("deflate-raw");
  const writer = writable.getWriter();
  const [buffer] = await Promise.all([
    new Response(readable).arrayBuffer(),
    writer.write(compressedBytes),
    writer.close(),
  ]);
  return new Uint8Array(buffer);
}

/** Resolves to the { name, bytes } of each file in the ArrayBuffer `archive`. */
export async function readZipEntries(archive) {
  const view = new DataView(archive);
  const entries = [];
  for (let offset = 0; view.getUint32(offset, true) === LOCAL_HEADER_SIGNATURE;) {
    const nameBytes = new Uint8Array(archive, offset + NAME_OFFSET, view.getUint16(offset + NAME_LENGTH_OFFSET, true));
    const dataOffset = offset + NAME_OFFSET + nameBytes.length + view.getUint16(offset + EXTRA_LENGTH_OFFSET, true);
    const data = new Uint8Array(archive, dataOffset, view.getUint32(offset + COMPRESSED_SIZE_OFFSET, true));
    entries.push({ name: new TextDecoder().decode(nameBytes), bytes: await inflateBytes(data) });
    offset = dataOffset + data.length;
  }
  return entries;
}
