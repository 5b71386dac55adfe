// How this viewer, and no other, shows attenuation.

import { computed, signal } from "@preact/signals";
import { PALETTES, type Range, rangeOf } from "./picture";

export const paletteName = signal<keyof typeof PALETTES>("grey");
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

export const manualRange = signal<Range>();
export const contrast = computed(() => manualRange.value ?? automaticRange.value);

export const VOLUME_STYLES = ["edges", "density", "off"] as const;
export const volumeStyle = signal<(typeof VOLUME_STYLES)[number]>("edges");
/** From 0 to 1. */
export const volumeOpacity = signal(0.5);
