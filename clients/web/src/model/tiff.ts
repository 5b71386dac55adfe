const ASCII = 2;
const SHORT = 3;
const LONG = 4;
const RATIONAL = 5;
const HEADER_BYTES = 8;
const RATIONAL_BYTES = 8;

type Entry = [tag: number, type: number, value: number, count?: number];

/** What ImageJ reads a stack's unit and depth from. It ends in one or two zeros, to an even length. */
function imageJText(pages: number, voxelUm: number): string {
  const stack = pages > 1 ? `images=${pages}\nslices=${pages}\n` : "";
  const text = `ImageJ=1.11a\n${stack}${voxelUm > 0 ? `unit=micron\nspacing=${voxelUm}\n` : ""}\0`;
  return text.length % 2 === 0 ? text : `${text}\0`;
}

/**
 * An uncompressed float32 TIFF of [rows, columns], or with a page for each of [pages, ...].
 * `voxelUm` is 0 where the size is not known.
 */
export function tiff(values: Float32Array<ArrayBuffer>, shape: number[], voxelUm: number): Blob {
  const [rows = 0, columns = 0] = shape.slice(-2);
  const pageBytes = 4 * rows * columns;
  const pages = values.byteLength / pageBytes;
  // After the header come the pixels, the resolution, the text, and the pages' directories.
  const resolutionAt = HEADER_BYTES + values.byteLength;
  const size = voxelUm > 0 ? voxelUm : 1;
  const whole = Math.floor(2 ** 31 / Math.max(size, 1));
  const pixelsPerUnit = Uint32Array.of(whole, Math.round(whole * size));
  const textAt = resolutionAt + RATIONAL_BYTES;
  const text = imageJText(pages, voxelUm);
  const entries = (page: number): Entry[] => [
    [256, LONG, columns],
    [257, LONG, rows],
    [258, SHORT, 32], // Bits a sample
    [259, SHORT, 1], // No compression
    [262, SHORT, 1], // Black is least
    [270, ASCII, textAt, text.length],
    [273, LONG, HEADER_BYTES + page * pageBytes], // Where the one strip begins
    [277, SHORT, 1], // Samples a pixel
    [278, LONG, rows], // Rows in the strip
    [279, LONG, pageBytes],
    [282, RATIONAL, resolutionAt],
    [283, RATIONAL, resolutionAt],
    [296, SHORT, 1], // The unit is in the text
    [339, SHORT, 3], // Floating point
  ];

  const directoryBytes = 2 + 12 * entries(0).length + 4;
  const directoryAt = (page: number): number =>
    page < pages ? textAt + text.length + page * directoryBytes : 0;
  const directories = new DataView(new ArrayBuffer(pages * directoryBytes));
  for (let page = 0, at = 0; page < pages; ++page, at += 4) {
    directories.setUint16(at, entries(page).length, true);
    at += 2;
    for (const [tag, type, value, count = 1] of entries(page)) {
      directories.setUint16(at, tag, true);
      directories.setUint16(at + 2, type, true);
      directories.setUint32(at + 4, count, true);
      directories.setUint32(at + 8, value, true);
      at += 12;
    }
    directories.setUint32(at, directoryAt(page + 1), true);
  }
  const header = Uint32Array.of(0x002a4949, directoryAt(0));
  return new Blob([header, values, pixelsPerUnit, text, directories], { type: "image/tiff" });
}
