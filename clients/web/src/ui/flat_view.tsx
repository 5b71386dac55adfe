// A picture that can be zoomed and panned, with a scale bar and the value under the pointer.

import { type Signal, useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import type { Point, Rect } from "../model/geometry";
import { type Painted, rectOf, valueAt } from "../model/picture";
import type { Viewport } from "../model/slices";
import { drag } from "./drag";
import { figure, scaleBar } from "./format";
import { IconButton, type Size, useSize } from "./widgets";

const MAX_PIXELS_PER_UNIT = 48;
const SETTLE_MS = 150;

export interface Outline {
  rect: Rect;
  colour: string;
  name: string;
}

interface Props {
  label: string;
  bounds: Rect;
  /** Later ones lie on top. */
  layers: Painted[];
  /** Fills the pane, though pixels are then not square, and shows no scale bar. */
  stretch?: boolean;
  /** Of one unit, or 0 where that is not known. */
  micrometres?: number;
  /** Names a place for the readout. */
  describe: (point: Point) => string;
  outlines?: Outline[];
  /** Where it is given, a drag draws a rectangle instead of panning. */
  onRectangle?: (rect: Rect) => void;
  /** Is told what is shown, once that has settled. */
  viewport?: Signal<Viewport | undefined>;
}

/** The centre is a share of the bounds, so it keeps its place when the binning changes. */
interface Zoom {
  factor: number;
  centre: Point;
}

const FITTED: Zoom = { factor: 1, centre: { u: 0, v: 0 } };

/** Maps between a picture's units and a pane's CSS pixels. */
class Lens {
  /** Pixels a unit. */
  readonly scale: Point;
  readonly shown: Rect;

  constructor(bounds: Rect, { width, height }: Size, zoom: Zoom, stretch: boolean) {
    const [across, down] = [width / bounds.width, height / bounds.height];
    const square = Math.min(across, down);
    const [u, v] = [stretch ? across : square, stretch ? down : square];
    this.scale = { u: u * zoom.factor, v: v * zoom.factor };
    const seen = { width: width / this.scale.u, height: height / this.scale.v };
    this.shown = {
      u: bounds.u + (0.5 + zoom.centre.u) * bounds.width - seen.width / 2,
      v: bounds.v + (0.5 + zoom.centre.v) * bounds.height - seen.height / 2,
      ...seen,
    };
  }

  toPicture(x: number, y: number): Point {
    return { u: this.shown.u + x / this.scale.u, v: this.shown.v + y / this.scale.v };
  }

  toPane({ u, v, width, height }: Rect): [x: number, y: number, width: number, height: number] {
    const { shown, scale } = this;
    return [(u - shown.u) * scale.u, (v - shown.v) * scale.v, width * scale.u, height * scale.v];
  }
}

function draw(canvas: HTMLCanvasElement, size: Size, lens: Lens, layers: Painted[]): void {
  const [width, height] = [size.width, size.height].map((edge) =>
    Math.round(edge * devicePixelRatio),
  );
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = canvas.getContext("2d");
  if (!context) return;
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, size.width, size.height);
  for (const { picture, canvas: source } of layers) {
    // Once they are large, the real pixels say more than a blur does.
    context.imageSmoothingEnabled = picture.patch.step * lens.scale.u < 4;
    context.drawImage(source, ...lens.toPane(rectOf(picture.patch)));
  }
}

function within(share: number): number {
  return Math.min(Math.max(share, -0.5), 0.5);
}

export function FlatView(props: Props): JSX.Element {
  const { bounds, layers, viewport, onRectangle, stretch = false } = props;
  const canvas = useRef<HTMLCanvasElement>(null);
  const size = useSize(canvas).value;
  const zoom = useSignal(FITTED);
  const pointer = useSignal<[x: number, y: number]>();
  const band = useSignal<Rect>();
  const lens = new Lens(bounds, size, zoom.value, stretch);

  useLayoutEffect(() => {
    if (canvas.current && size.width) draw(canvas.current, size, lens, layers);
  });

  useEffect(() => {
    const timer = setTimeout(() => {
      const voxelsPerPixel = 1 / (lens.scale.u * devicePixelRatio);
      if (viewport) viewport.value = size.width ? { rect: lens.shown, voxelsPerPixel } : undefined;
    }, SETTLE_MS);
    return () => clearTimeout(timer);
  }, [viewport, size, zoom.value, bounds.width, bounds.height]);

  function onWheel(event: WheelEvent): void {
    event.preventDefault();
    const { factor, centre } = zoom.value;
    const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    const most = (factor * MAX_PIXELS_PER_UNIT) / Math.min(lens.scale.u, lens.scale.v);
    const next = Math.min(factor * Math.exp(-0.002 * pixels * event.deltaY), most);
    // What is under the pointer stays there.
    const pull = 1 - factor / next;
    const u = centre.u + (pull * (event.offsetX - size.width / 2)) / lens.scale.u / bounds.width;
    const v = centre.v + (pull * (event.offsetY - size.height / 2)) / lens.scale.v / bounds.height;
    zoom.value = next > 1 ? { factor: next, centre: { u: within(u), v: within(v) } } : FITTED;
  }

  function onPointerDown(down: PointerEvent): void {
    if (down.button !== 0) return;
    const start = lens.toPicture(down.offsetX, down.offsetY);
    const { factor, centre } = zoom.value;
    const pan = (x: number, y: number): void => {
      const u = within(centre.u - x / lens.scale.u / bounds.width);
      const v = within(centre.v - y / lens.scale.v / bounds.height);
      zoom.value = { factor, centre: { u, v } };
    };
    const stretchBand = (x: number, y: number): void => {
      const [across, along] = [x / lens.scale.u, y / lens.scale.v];
      const corner = { u: start.u + Math.min(across, 0), v: start.v + Math.min(along, 0) };
      band.value = { ...corner, width: Math.abs(across), height: Math.abs(along) };
    };
    drag(down, onRectangle ? stretchBand : pan, () => {
      if (band.value) onRectangle?.(band.value);
      band.value = undefined;
    });
  }

  function readout(): string {
    const point = pointer.value && lens.toPicture(...pointer.value);
    if (!point) return "";
    for (const { picture } of layers.toReversed()) {
      const value = valueAt(picture, point);
      if (value === undefined) continue;
      return `${figure(value, 4)} ${picture.units} · ${props.describe(point)}`;
    }
    return "";
  }

  const bar = stretch || !size.width ? undefined : scaleBar(lens.scale.u, props.micrometres ?? 0);
  const banded = band.value ? [{ rect: band.value, colour: "#ffffff", name: "" }] : [];
  return (
    <div class="flat">
      <canvas
        ref={canvas}
        role="img"
        aria-label={props.label}
        class={onRectangle ? "drawing" : ""}
        onWheel={onWheel}
        onPointerDown={onPointerDown}
        onPointerMove={({ offsetX, offsetY }) => (pointer.value = [offsetX, offsetY])}
        onPointerLeave={() => (pointer.value = undefined)}
        onDblClick={() => (zoom.value = FITTED)}
      />
      {[...(props.outlines ?? []), ...banded].map(({ rect, colour, name }) => {
        const [left, top, width, height] = lens.toPane(rect);
        return (
          <div class="outline" style={{ left, top, width, height, color: colour }}>
            {name && <span>{name}</span>}
          </div>
        );
      })}
      {bar && layers.length > 0 && (
        <div class="scale-bar" style={{ width: bar.pixels }}>
          {bar.label}
        </div>
      )}
      {zoom.value !== FITTED && (
        <IconButton icon="fit" label="Fit the picture" onClick={() => (zoom.value = FITTED)} />
      )}
      <output class="readout" aria-live="off">
        {readout()}
      </output>
    </div>
  );
}
