// A picture that can be zoomed and panned, with a scale bar and the value at its cursor. The cursor
// follows the pointer or the arrow keys.

import { type Signal, useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { pixelCentre, type Point, type Rect } from "../model/geometry";
import type { Arrow } from "../model/motion";
import { type Painted, pixelAt, type Picture, rectOf } from "../model/picture";
import { FITTED, type Viewport, type Zoom } from "../model/slice";
import { drag } from "./drag";
import { figure, scaleBar } from "./format";
import { arrows, onKeys, zoomKeys } from "./input";
import { Lens } from "./lens";
import { IconButton, type Size, useSize } from "./widgets";

const SETTLE_MS = 150;

export interface Outline {
  rect: Rect;
  colour: string;
  name: string;
}

export interface Line {
  from: Point;
  to: Point;
  name: string;
}

interface Props {
  bounds: Rect;
  /** Later ones lie on top. */
  layers: Painted[];
  /** Nothing outside these corners is drawn. */
  clip?: Point[];
  /** Fills the pane, though pixels are then not square, and shows no scale bar. */
  stretch?: boolean;
  /** Of one unit, or 0 where that is not known. */
  micrometres?: number;
  readout: (cursor: Point) => string;
  outlines?: Outline[];
  arrows?: Arrow[];
  line?: Line;
  /** Where it is given, a drag, or Enter and the arrows, draws from one point to another. */
  onSketch?: (from: Point, to: Point) => void;
  /** For an owner that keeps these. It is told the viewport once that has settled. */
  state?: {
    zoom: Signal<Zoom>;
    cursor: Signal<Point | undefined>;
    viewport: Signal<Viewport | undefined>;
  };
}

/** A readout of the picture's own pixels, each named by where its centre lies. */
export function pixelReadout(picture: Picture, name: (centre: Point) => string): Props["readout"] {
  return (cursor) => {
    const pixel = pixelAt(picture, cursor);
    return pixel ? `${figure(pixel.value, 4)} ${picture.units} · ${name(pixel.centre)}` : "";
  };
}

function draw(canvas: HTMLCanvasElement, size: Size, lens: Lens, { layers, clip }: Props): void {
  const [width, height] = [size.width, size.height].map((edge) =>
    Math.round(edge * devicePixelRatio),
  );
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = canvas.getContext("2d");
  if (!context) return;
  context.save();
  context.scale(devicePixelRatio, devicePixelRatio);
  context.clearRect(0, 0, size.width + 1, size.height + 1);
  if (clip) context.clip(new Path2D(`M${clip.map((corner) => lens.toPane(corner)).join(" ")}z`));
  for (const { picture, canvas: source } of layers) {
    // Once they are large, the real pixels say more than a blur does.
    context.imageSmoothingEnabled = picture.patch.step * lens.scale.u < 4;
    context.drawImage(source, ...lens.rectInPane(rectOf(picture.patch)));
  }
  context.restore();
}

function Ruler({ line, lens }: { line: Line; lens: Lens }): JSX.Element {
  const [[x1, y1], [x2, y2]] = [lens.toPane(line.from), lens.toPane(line.to)];
  return (
    <svg class="ruler">
      <line {...{ x1, y1, x2, y2 }} />
      <circle cx={x1} cy={y1} r={3} />
      <circle cx={x2} cy={y2} r={1.5} />
      <text x={(x1 + x2) / 2} y={(y1 + y2) / 2 - 8} text-anchor="middle">
        {line.name}
      </text>
    </svg>
  );
}

function Arrows({ all, lens }: { all: Arrow[]; lens: Lens }): JSX.Element {
  const strokes = all.map(({ from, to }) => {
    const [[x1, y1], [x2, y2]] = [lens.toPane(from), lens.toPane(to)];
    const head = Math.min(5, Math.hypot(x2 - x1, y2 - y1) / 2);
    const back = Math.atan2(y1 - y2, x1 - x2);
    const barb = (turn: number): string =>
      `${x2 + head * Math.cos(back + turn)} ${y2 + head * Math.sin(back + turn)}`;
    return `M${x1} ${y1}L${x2} ${y2}M${barb(-0.5)}L${x2} ${y2}L${barb(0.5)}`;
  });
  const d = strokes.join("");
  return (
    <svg class="arrows" role="img" aria-label="Moves">
      <path class="edge" d={d} />
      <path d={d} />
    </svg>
  );
}

export function FlatView(props: Props): JSX.Element {
  const { bounds, layers, state, onSketch, stretch = false } = props;
  const [canvas, size] = useSize<HTMLCanvasElement>();
  const own = { zoom: useSignal(FITTED), cursor: useSignal<Point>() };
  const { zoom, cursor } = state ?? own;
  const keyed = useSignal(false);
  const sketchStart = useRef<Point>();
  if (!onSketch) sketchStart.current = undefined;
  const lens = new Lens(bounds, size, zoom.value, stretch);

  useLayoutEffect(() => {
    if (canvas.current && size.width) draw(canvas.current, size, lens, props);
  });

  useEffect(() => {
    const timer = setTimeout(() => {
      const seen = { rect: lens.shown, voxelsPerPixel: 1 / (lens.scale.u * devicePixelRatio) };
      if (state) state.viewport.value = size.width ? seen : undefined;
    }, SETTLE_MS);
    return () => clearTimeout(timer);
  }, [state, size, zoom.value, bounds.width, bounds.height]);

  const under = ({ offsetX, offsetY }: MouseEvent): Point => lens.toPicture(offsetX, offsetY);
  const fit = (): void => void (zoom.value = FITTED);

  function place(point: Point | undefined, byKeys = false): void {
    cursor.value = point;
    keyed.value = byKeys;
  }

  function onWheel(event: WheelEvent): void {
    event.preventDefault();
    const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    zoom.value = lens.magnified(Math.exp(-0.002 * pixels * event.deltaY), under(event));
  }

  function onPointerDown(down: PointerEvent): void {
    if (down.button !== 0) return;
    drag(down, (x, y) => {
      if (onSketch) onSketch(under(down), lens.toPicture(down.offsetX + x, down.offsetY + y));
      else zoom.value = lens.panned(-x / lens.scale.u, -y / lens.scale.v);
    });
  }

  function onKeyDown(event: KeyboardEvent): void {
    const at = pixelCentre(bounds, cursor.value ?? lens.middle);
    const stride = event.shiftKey ? 10 : 1;
    const move = (right: number, down: number): void => {
      const to = pixelCentre(bounds, { u: at.u + stride * right, v: at.v + stride * down });
      place(to, true);
      zoom.value = lens.showing(to);
      if (sketchStart.current) onSketch?.(sketchStart.current, to);
    };
    onKeys(event, {
      ...arrows(move),
      ...zoomKeys((times) => (zoom.value = lens.magnified(times, at)), fit),
      Enter: onSketch && (() => (sketchStart.current = sketchStart.current ? undefined : at)),
    });
  }

  function onFocus(): void {
    if (canvas.current?.matches(":focus-visible")) place(pixelCentre(bounds, lens.middle), true);
  }

  const bar = stretch || !size.width ? undefined : scaleBar(lens.scale.u, props.micrometres ?? 0);
  const [left, top] = cursor.value ? lens.toPane(cursor.value) : [];
  return (
    <div class="flat">
      <canvas
        ref={canvas}
        role="application"
        aria-label="Picture"
        tabindex={0}
        class={onSketch ? "drawing" : ""}
        {...{ onWheel, onPointerDown, onKeyDown, onFocus }}
        onBlur={() => place(undefined)}
        onPointerMove={(event) => place(under(event))}
        onPointerLeave={() => keyed.value || place(undefined)}
        onDblClick={fit}
      />
      {props.outlines?.map(({ rect, colour, name }) => {
        const [left, top, width, height] = lens.rectInPane(rect);
        return (
          <div class="outline" style={{ left, top, width, height, color: colour }}>
            {name && <span>{name}</span>}
          </div>
        );
      })}
      {!!props.arrows?.length && size.width > 0 && <Arrows all={props.arrows} lens={lens} />}
      {props.line && size.width > 0 && <Ruler line={props.line} lens={lens} />}
      {keyed.value && <div class="cursor" style={{ left, top }} />}
      {bar && layers.length > 0 && (
        <div class="scale-bar" style={{ width: bar.pixels }}>
          {bar.label}
        </div>
      )}
      {zoom.value !== FITTED && <IconButton icon="fit" label="Fit the picture" onClick={fit} />}
      <output class="readout" aria-live="off">
        {cursor.value && props.readout(cursor.value)}
      </output>
    </div>
  );
}
