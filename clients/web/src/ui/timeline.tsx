// Each monitor's curve over time, with the events above.

import type { Event, Sample } from "@api/steering";
import { signal } from "@preact/signals";
import { extent, ticks } from "d3-array";
import type { JSX } from "preact";
import { useRef } from "preact/hooks";
import { milliseconds, now } from "../model/daemon";
import { chooseEvent, colourOf, events, series, shownEvent } from "../model/steering";
import { clock, figure } from "./format";
import { Placeholder, Segments, Select, useSize } from "./widgets";

const SPAN_SECONDS = { "1 min": 60, "5 min": 300, "30 min": 1800, "4 h": 14400, "24 h": 86400 };
const TICK_SECONDS = [10, 20, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200];
const MARGIN = { left: 52, right: 14, top: 26, bottom: 22 };

const spanName = signal<keyof typeof SPAN_SECONDS>("1 min");
const statistic = signal<"mean" | "spread">("mean");

function Marker({ event, x, bottom }: { event: Event; x: number; bottom: number }): JSX.Element {
  const found = event.kind === "change" || event.kind === "threshold";
  return (
    <g
      class={`marker ${found ? "found" : ""} ${event === shownEvent.value ? "shown" : ""}`}
      transform={`translate(${x} 13)`}
      style={{ color: colourOf(event.monitor) }}
      role="button"
      tabindex={0}
      aria-label={`Event ${event.number}: ${event.kind}`}
      onClick={() => chooseEvent(event)}
      onKeyDown={({ key }) => key === "Enter" && chooseEvent(event)}
    >
      <title>{event.message}</title>
      <rect x={-7} y={-10} width={14} height={bottom - 3} />
      <line y1={6} y2={bottom - 13} />
      {found ? <path d="M0-5.5l5.5 5.5-5.5 5.5-5.5-5.5z" /> : <circle r={3} />}
    </g>
  );
}

function Chart(): JSX.Element {
  const frame = useRef<HTMLDivElement>(null);
  const { width, height } = useSize(frame).value;
  const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
  const span = 1000 * SPAN_SECONDS[spanName.value];
  const start = now.value - span;
  const x = (time: number): number => MARGIN.left + ((time - start) / span) * (right - MARGIN.left);

  const curves = [...series.value].map(([name, samples]) => ({
    name,
    samples: samples.filter((sample) => milliseconds(sample.time) >= start),
  }));
  const valueOf = (sample: Sample): number => sample[statistic.value];
  const [least, most] = extent(
    curves.flatMap(({ samples }) => samples),
    valueOf,
  );
  // A still sample's noise does not fill the chart.
  const room = Math.max(0.1 * ((most ?? 0) - (least ?? 0)), 0.02 * Math.abs(most ?? 1), 1e-9);
  const [low, high] = [(least ?? 0) - room, (most ?? 1) + room];
  const y = (value: number): number =>
    bottom - ((value - low) / (high - low)) * (bottom - MARGIN.top);

  const tick = 1000 * (TICK_SECONDS.find((step) => (1000 * step * width) / span > 80) ?? 86400);
  const times = [];
  for (let time = Math.ceil(start / tick) * tick; time <= now.value; time += tick) times.push(time);
  const recent = events.value.filter((event) => milliseconds(event.time) >= start);

  return (
    <div class="flat" ref={frame}>
      <svg class="chart" width={width} height={height}>
        {least !== undefined &&
          ticks(low, high, 3).map((value) => (
            <g transform={`translate(0 ${y(value)})`}>
              <line class="grid" x1={MARGIN.left} x2={right} />
              <text x={MARGIN.left - 6} dy="0.35em" text-anchor="end">
                {figure(value)}
              </text>
            </g>
          ))}
        <line class="grid" x1={MARGIN.left} x2={right} y1={bottom} y2={bottom} />
        {times.map((time) => (
          <text x={x(time)} y={height - 7} text-anchor="middle">
            {clock(time)}
          </text>
        ))}
        {curves.map(({ name, samples }) => (
          <polyline
            aria-label={`Curve of ${name}`}
            stroke={colourOf(name)}
            points={samples
              .map((one) => `${x(milliseconds(one.time))},${y(valueOf(one))}`)
              .join(" ")}
          />
        ))}
        {width > 0 &&
          recent.map((event) => (
            <Marker
              key={event.number}
              event={event}
              x={x(milliseconds(event.time))}
              bottom={bottom}
            />
          ))}
      </svg>
      {least === undefined && recent.length === 0 && (
        <Placeholder text="A monitor's curve and events show here" />
      )}
    </div>
  );
}

export function Timeline(): JSX.Element {
  return (
    <section class="pane timeline" aria-label="Timeline">
      <header>
        <h2>Timeline</h2>
        <span class="tools">
          <Segments
            label="Statistic"
            options={["mean", "spread"]}
            value={statistic.value}
            onChange={(chosen) => (statistic.value = chosen)}
          />
          <Select
            label="Span"
            options={Object.keys(SPAN_SECONDS) as (keyof typeof SPAN_SECONDS)[]}
            value={spanName.value}
            onChange={(chosen) => (spanName.value = chosen)}
          />
        </span>
      </header>
      <Chart />
    </section>
  );
}
