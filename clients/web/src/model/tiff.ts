const LONG = 4;
const SHORT = 3;
const HEADER_BYTES = 8;

/** An uncompressed float32 TIFF of [rows, columns], or with a page for each of [pages, ...]. */
export function tiff(values: Float32Array<ArrayBuffer>, shape: number[]): Blob {
  const [rows = 0, columns = 0] = shape.slice(-2);
  const pageBytes = 4 * rows * columns;
  const pages = values.byteLength / pageBytes;
  const entries = (page: number): [tag: number, type: number, value: number][] => [
    [256, LONG, columns],
    [257, LONG, rows],
    [258, SHORT, 32], // Bits a sample
    [259, SHORT, 1], // No compression
    [262, SHORT, 1], // Black is least
    [273, LONG, HEADER_BYTES + page * pageBytes], // Where the one strip begins
    [277, SHORT, 1], // Samples a pixel
    [278, LONG, rows], // Rows in the strip
    [279, LONG, pageBytes],
    [339, SHORT, 3], // Floating point
  ];

  // The pixels follow the header, and the pages' directories follow the pixels.
  const directoryBytes = 2 + 12 * entries(0).length + 4;
  const directoryAt = (page: number): number =>
    page < pages ? HEADER_BYTES + values.byteLength + page * directoryBytes : 0;
  const directories = new DataView(new ArrayBuffer(pages * directoryBytes));
  for (let page = 0, at = 0; page < pages; ++page, at += 4) {
    directories.setUint16(at, entries(page).length, true);
    at += 2;
    for (const [tag, type, value] of entries(page)) {
      directories.setUint16(at, tag, true);
      directories.setUint16(at + 2, type, true);
      directories.setUint32(at + 4, 1, true);
      directories.setUint32(at + 8, value, true);
      at += 12;
    }
    directories.setUint32(at, directoryAt(page + 1), true);
  }
  const header = Uint32Array.of(0x002a4949, directoryAt(0));
  return new Blob([header, values, directories], { type: "image/tiff" });
}
