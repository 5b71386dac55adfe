// The monitors' curves over time, or a published value's, with the events above.

import type { Event } from "@api/steering";
import { range } from "d3-array";
import type { JSX } from "preact";
import { chosenCurve, curveChoice, curveOptions, curves, curveText } from "../model/curves";
import { milliseconds, now } from "../model/daemon";
import { chooseEvent, events, shownEvent } from "../model/events";
import { keptChoice } from "../model/link";
import { colourOf } from "../model/steering";
import { goNear, held, listHalfTurns, shownEntry } from "../model/time";
import { Axes, Plot } from "./chart";
import { drag } from "./drag";
import { Refusal, useAttempts } from "./field";
import { clock } from "./format";
import { onKeys } from "./input";
import { bound, Placeholder, Select, useSize } from "./widgets";

const SPAN_SECONDS = { "1 min": 60, "5 min": 300, "30 min": 1800, "4 h": 14400, "24 h": 86400 };
const SPANS = Object.keys(SPAN_SECONDS) as (keyof typeof SPAN_SECONDS)[];
const TICK_SECONDS = [10, 20, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200];
const MARKER_PIXELS = 13;
const DIAMOND = "M0-5.5l5.5 5.5-5.5 5.5-5.5-5.5z";
const TRIANGLE = "M-5-4.5h10l-5 9.5z";

const spanName = keptChoice("span", SPANS);

function isFinding({ kind }: Event): boolean {
  return ["change", "jump", "threshold", "user"].includes(kind);
}

/** That of its half-turn, as for the curves: a client may raise it long afterwards. */
function timeOf({ after, time }: Event): number {
  return milliseconds(after?.lastFrameTime ?? time);
}

interface Placed {
  event: Event;
  x: number;
  y: number;
}

/** A marker that would hide another goes beneath it. Findings choose first, the newest first. */
function arrange(shown: Event[], plot: Plot): Placed[] {
  const heights = range(MARKER_PIXELS, plot.bottom, MARKER_PIXELS);
  const placed: Placed[] = [];
  for (const event of shown.toSorted((a, b) => +isFinding(a) - +isFinding(b)).reverse()) {
    const x = plot.x(timeOf(event));
    const near = placed.filter((other) => Math.abs(other.x - x) < MARKER_PIXELS);
    const y = heights.find((height) => near.every((other) => other.y !== height));
    placed.push({ event, x, y: y ?? plot.bottom });
  }
  return placed.sort((a, b) => Number(a.event.number - b.event.number));
}

function Marker({ event, x, y }: Placed): JSX.Element {
  const choose = (): void => chooseEvent(event);
  const shown = event === shownEvent.value;
  const half = MARKER_PIXELS / 2;
  return (
    <g
      class={`marker ${isFinding(event) ? "found" : ""} ${shown ? "shown" : ""}`}
      transform={`translate(${x} ${y})`}
      style={{ color: colourOf(event.monitor) }}
      role="button"
      tabindex={shown ? 0 : -1} // The event's pane steps to the others.
      aria-label={`Event ${event.number}: ${event.kind}`}
      onClick={choose}
      onKeyDown={(key) => onKeys(key, { Enter: choose, " ": choose })}
    >
      <title>{[event.monitor, event.message].filter(Boolean).join(": ")}</title>
      <rect x={-half} y={-half} width={MARKER_PIXELS} height={MARKER_PIXELS} />
      {isFinding(event) ? (
        <path d={event.kind === "user" ? TRIANGLE : DIAMOND} />
      ) : (
        <circle r={3} />
      )}
    </g>
  );
}

interface CurveProps {
  name: string;
  points: { time: number; value: number }[];
  plot: Plot;
}

/** The dot at its end also shows a series that has one sample. */
function Curve({ name, points, plot }: CurveProps): JSX.Element {
  const last = points.at(-1);
  return (
    <>
      <polyline
        aria-label={`Curve of ${name}`}
        style={{ stroke: colourOf(name) }}
        points={points.map(({ time, value }) => `${plot.x(time)},${plot.y(value)}`).join(" ")}
      />
      {last && (
        <circle cx={plot.x(last.time)} cy={plot.y(last.value)} r={2} fill={colourOf(name)} />
      )}
    </>
  );
}

function Chart(): JSX.Element {
  const [frame, size] = useSize<HTMLDivElement>();
  const { problem, attempt } = useAttempts();
  const span = 1000 * SPAN_SECONDS[spanName.value];
  const start = now.value - span;
  const drawn = curves.value.map(({ name, points }) => ({
    name,
    points: points.filter(({ time }) => time >= start),
  }));
  const values = drawn.flatMap(({ points }) => points.map(({ value }) => value));
  const plot = new Plot(size, 26, [start, now.value], values);

  const seconds = TICK_SECONDS.find((step) => (1000 * step * size.width) / span > 80) ?? 86400;
  const tick = 1000 * seconds;
  const times = range(Math.ceil(start / tick) * tick, now.value, tick);
  const recent = events.value.filter((event) => timeOf(event) >= start);
  const markers = arrange(recent, plot);
  const shownAt = plot.x(milliseconds(shownEntry.value?.lastFrameTime));

  function scrub(down: PointerEvent): void {
    if (down.button !== 0 || down.target !== down.currentTarget || !held.value) return;
    const grabbed = down.offsetX;
    const move = (x: number): void => goNear(plot.placeAt(grabbed + x));
    drag(down, move);
    void attempt(() => listHalfTurns().then(() => move(0)));
  }

  return (
    <div class="flat" ref={frame}>
      {size.width > 0 && (
        <svg class={`chart ${held.value ? "scrubs" : ""}`} onPointerDown={scrub}>
          <Axes plot={plot} marks={times.map((place) => ({ place, label: clock(place) }))} />
          {markers.map(({ event, x, y }) => (
            <line
              class="stem"
              stroke={isFinding(event) ? colourOf(event.monitor) : "none"}
              {...{ x1: x, x2: x, y1: y, y2: plot.bottom }}
            />
          ))}
          {drawn.map((curve) => (
            <Curve key={curve.name} plot={plot} {...curve} />
          ))}
          {shownAt > 0 && <path class="playhead" d={`M${shownAt} 0V${plot.bottom}`} />}
          {markers.map((marker) => (
            <Marker key={marker.event.number} {...marker} />
          ))}
        </svg>
      )}
      <Refusal text={problem} />
      {values.length === 0 && recent.length === 0 && (
        <Placeholder text="Curves and events show here" />
      )}
    </div>
  );
}

export function Timeline(): JSX.Element {
  return (
    <section class="pane timeline" aria-label="Timeline">
      <header>
        <h2>Timeline</h2>
        <span class="place">{curves.value.find(({ units }) => units)?.units}</span>
        <span class="tools">
          <Select
            label="Curve"
            options={curveOptions.value}
            value={curveChoice.value}
            textOf={curveText}
            onChange={(option) => (chosenCurve.value = option)}
          />
          <Select label="Span" {...bound(spanName)} />
        </span>
      </header>
      <Chart />
    </section>
  );
}
