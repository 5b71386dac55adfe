import { useComputed, useSignal } from "@preact/signals";
import { bisectLeft, pairs, range } from "d3-array";
import type { JSX, TargetedPointerEvent } from "preact";
import {
  automaticRange,
  contrast,
  manualRange,
  palette,
  paletteName,
  samples,
  volumeOpacity,
  volumeStyle,
} from "../model/display";
import { parseNumber } from "../model/numbers";
import { type Range, unitScale } from "../model/picture";
import { volume } from "../model/previews";
import { pictures } from "../model/slices";
import { moment } from "../model/time";
import { ColourBar } from "./colour_bar";
import { drag } from "./drag";
import { Field } from "./field";
import { figure } from "./format";
import { bound, Opacity, Section, Segments, Select, Trouble } from "./widgets";

const BINS = 96;

/** False, with no change, where that would leave no range. */
function setEnd(end: keyof Range, value: number): boolean {
  const next = { ...contrast.value, [end]: value };
  if (next.low < next.high) manualRange.value = next;
  return next.low < next.high;
}

function Histogram(): JSX.Element {
  const frozen = useSignal<Range>(); // The axis stays still under a handle that is being dragged.
  const { low, high } = contrast.value;
  const usual = automaticRange.value;
  const margin = 0.15 * (usual.high - usual.low);
  const axis = frozen.value ?? {
    low: Math.min(usual.low - margin, low),
    high: Math.max(usual.high + margin, high),
  };
  const span = axis.high - axis.low;
  const percent = (value: number): number => (100 * (value - axis.low)) / span;

  const below = range(BINS + 1).map((edge) =>
    bisectLeft(samples.value, axis.low + (span * edge) / BINS),
  );
  const heights = pairs(below, (a, b) => Math.log1p(b - a));
  const tallest = Math.max(...heights, 1);
  const bars = heights.map((height) => `V${1 - height / tallest}h1`).join("");

  function grab(down: TargetedPointerEvent<HTMLElement>): void {
    const { left, width } = down.currentTarget.getBoundingClientRect();
    const at = (x: number): number =>
      axis.low + span * Math.min(Math.max((down.clientX + x - left) / width, 0), 1);
    const end = at(0) < (low + high) / 2 ? "low" : "high";
    const move = (x: number): boolean => setEnd(end, at(x));
    frozen.value = axis;
    move(0);
    drag(down, move, () => (frozen.value = undefined));
  }

  return (
    <div class="histogram" role="img" aria-label="Histogram" onPointerDown={grab}>
      <svg viewBox={`0 0 ${BINS} 1`} preserveAspectRatio="none">
        <path d={`M0 1${bars}V1z`} />
      </svg>
      <div class="window" style={{ left: `${percent(low)}%`, right: `${100 - percent(high)}%` }}>
        <ColourBar palette={palette.value} />
      </div>
    </div>
  );
}

function Ends(): JSX.Element {
  const units = useComputed(() => pictures.value[0]?.units).value;
  const scale = useComputed(() => unitScale(pictures.value[0]?.provenance)).value;
  const shown = (end: keyof Range): string => figure(scale * contrast.value[end]);
  const commit = (end: keyof Range) => (text: string) => {
    const value = parseNumber(text, { units: units ? [units] : [] });
    if (setEnd(end, value / scale)) return;
    const rule = end === "low" ? `below High, ${shown("high")}` : `above Low, ${shown("low")}`;
    throw new Error(`'${text}' is not ${rule}: change that first`);
  };
  const reach = figure((scale * (contrast.value.high - contrast.value.low)) / 2);
  return (
    <div class="row ends">
      <Field label="Low" value={shown("low")} onCommit={commit("low")} />
      <span class="unit">{units}</span>
      <Field label="High" value={shown("high")} onCommit={commit("high")} />
      {moment.value?.minus !== undefined && (
        <p class="note legend">{`Differences: blue is −${reach}, and red +${reach}`}</p>
      )}
    </div>
  );
}

export function DisplaySection(): JSX.Element {
  const mode = (
    <Segments
      label="Contrast"
      options={["auto", "manual"]}
      value={manualRange.value ? "manual" : "auto"}
      onChange={(chosen) => (manualRange.value = chosen === "manual" ? contrast.value : undefined)}
    />
  );
  return (
    <Section title="Display" actions={mode}>
      <Histogram />
      <Ends />
      <label class="row">
        <span>Colours</span>
        <Select label="Colours" {...bound(paletteName)} />
      </label>
      <div class="row">
        <span>Volume</span>
        <Segments label="Volume" {...bound(volumeStyle)} />
      </div>
      {volumeStyle.value !== "off" && (
        <Opacity value={volumeOpacity.value} onInput={(value) => (volumeOpacity.value = value)} />
      )}
      <Trouble text={volume.problem.value} />
    </Section>
  );
}
