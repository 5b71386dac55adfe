import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { paint, type Palette, type Picture, type Range } from "../model/picture";

interface Props {
  caption: string;
  picture: Picture;
  range: Range;
  palette: Palette;
}

export function Thumbnail({ caption, picture, range, palette }: Props): JSX.Element {
  const canvas = useRef<HTMLCanvasElement>(null);
  useLayoutEffect(() => {
    if (canvas.current) paint(picture, range, palette, canvas.current);
  }, [picture, range.low, range.high, palette]);
  return (
    <figure class="thumbnail">
      <canvas ref={canvas} role="img" aria-label={caption} />
      <figcaption>{caption}</figcaption>
    </figure>
  );
}
