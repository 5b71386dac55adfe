// How this viewer, and no other, shows attenuation. Ranges here are per raw pixel.

import type { Provenance } from "@api/common";
import { computed, signal } from "@preact/signals";
import { keep, keptChoice, keptSignal, readRange, writeRange } from "./link";
import { parseNumber } from "./numbers";
import { PALETTES, type Range, rangeOf, scaled, unitScale } from "./picture";

const PALETTE_NAMES = Object.keys(PALETTES) as (keyof typeof PALETTES)[];
export const paletteName = keptChoice("colours", PALETTE_NAMES);
export const palette = computed(() => PALETTES[paletteName.value]);

/** Of the slices' values, sorted. */
export const samples = signal<Float32Array>(new Float32Array());

let held: Range = { low: 0, high: 1 };

/** Follows the slices, but not their noise, which would make the pictures flicker. */
export const automaticRange = computed(() => {
  if (samples.value.length === 0) return held;
  const range = rangeOf(samples.value);
  const moved = Math.abs(range.low - held.low) + Math.abs(range.high - held.high);
  if (moved > 0.08 * (range.high - range.low)) held = range;
  return held;
});

export const manualRange = keptSignal("contrast", readRange, writeRange);
export const contrast = computed(() => manualRange.value ?? automaticRange.value);

/** In the units of the picture that has this provenance. */
export function contrastFor(provenance: Provenance | undefined): Range {
  return scaled(contrast.value, unitScale(provenance));
}

export const volumeStyle = keptChoice("volume", ["edges", "density", "off"]);

const USUAL_OPACITY = 0.5;
/** From 0 to 1. */
export const volumeOpacity = signal(USUAL_OPACITY);

keep("opacity", {
  write: () => (volumeOpacity.value === USUAL_OPACITY ? undefined : String(volumeOpacity.value)),
  read: (text) => {
    volumeOpacity.value = text ? parseNumber(text, { least: 0, most: 1 }) : USUAL_OPACITY;
  },
});
