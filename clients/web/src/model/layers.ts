// The volumes that clients have published, which half-turn of each is shown, and how it looks.

import { DataType } from "@api/common";
import { type Layer, LayerService } from "@api/layers";
import { computed, signal } from "@preact/signals";
import { group } from "d3-array";
import { call } from "../api/bridge";
import { poll, steady } from "../api/tasks";
import { keep, readRange, writeRange } from "./link";
import { parseNumber } from "./numbers";
import { LABEL_PALETTES, type Palette, PALETTES, type Range } from "./picture";
import { whyOld } from "./provenance";
import { moment, shownHalfTurn } from "./time";

export interface Look {
  hidden: boolean;
  opacity: number;
  /** Nothing, or one for the other kind of layer: the usual ones. */
  colours?: string;
  /** Of a layer of values. Nothing: all that it has. */
  range?: Range;
}

const USUAL_LOOK: Look = { hidden: false, opacity: 0.7 };

/** By name. They outlast their layers, which may be published again. */
const looks = signal<ReadonlyMap<string, Look>>(new Map());

export function lookOf(name: string): Look {
  return looks.value.get(name) ?? USUAL_LOOK;
}

export function changeLook(name: string, change: Partial<Look>): void {
  looks.value = new Map(looks.value).set(name, { ...lookOf(name), ...change });
}

/** NAME/on|off/OPACITY/COLOURS/LOW,HIGH */
function writeLook([name, { hidden, opacity, colours = "", range }]: [string, Look]): string {
  const ends = range ? writeRange(range) : "";
  return [name, hidden ? "off" : "on", opacity, colours, ends].join("/").replace(/\/+$/, "");
}

function readLook(text: string): [string, Look] {
  const [name = "", state, opacity = "", colours = "", ends] = text.split("/");
  if (state !== "on" && state !== "off") throw new Error("not a layer's look");
  const look = { hidden: state === "off", opacity: parseNumber(opacity, { least: 0, most: 1 }) };
  return [name, { ...look, colours, range: ends ? readRange(ends) : undefined }];
}

keep("layers", {
  write: () => (looks.value.size ? [...looks.value].map(writeLook).join(";") : undefined),
  read: (text = "") => (looks.value = new Map(text.split(";").filter(Boolean).map(readLook))),
});

export function holdsLabels({ dataType }: Layer): boolean {
  return dataType !== DataType.FLOAT16 && dataType !== DataType.FLOAT32;
}

/** The names that a layer's colours can have, and the one that they do. */
export function coloursOf(layer: Layer): { options: string[]; chosen: string; palette: Palette } {
  const labels = holdsLabels(layer);
  const palettes: Record<string, Palette> = labels ? LABEL_PALETTES : PALETTES;
  const options = Object.keys(palettes);
  const usual = labels ? "distinct" : "viridis";
  const chosen = options.find((option) => option === lookOf(layer.name).colours) ?? usual;
  return { options, chosen, palette: palettes[chosen] ?? PALETTES.grey };
}

/** The values at the two ends of its colours. It is never empty. */
export function rangeFor({ name, low, high }: Layer): Range {
  return lookOf(name).range ?? { low, high: high > low ? high : low + (Math.abs(low) || 1) };
}

/** Every half-turn of each, oldest first. Nothing while the daemon does not tell. */
const listed = signal<Layer[]>();

async function listLayers(abort?: AbortSignal): Promise<Layer[]> {
  return (await call(LayerService.method.listLayers, {}, abort)).layers;
}

export async function deleteLayer(name: string): Promise<void> {
  await call(LayerService.method.deleteLayer, { name });
  listed.value = await listLayers();
}

poll(listed, listLayers);

export interface Entry {
  /** That of the half-turn that is shown, or else the newest. */
  layer: Layer;
  /** Why it is not drawn. Empty where it may be. */
  absence: string;
}

/** One for each name. */
export const layers = computed(() =>
  [...group(listed.value ?? [], ({ name }) => name).values()].flatMap((kept): Entry[] => {
    const [newest, past] = [kept.at(-1), shownHalfTurn.value];
    if (!newest) return [];
    const layer =
      past === undefined ? newest : kept.find(({ provenance }) => provenance?.halfTurn === past);
    if (!layer) return [{ layer: newest, absence: `None for half-turn ${past}` }];
    return [{ layer, absence: whyOld(layer.provenance) }];
  }),
);

/** What to ask the daemon for. It changes when one of these is published again. */
export const drawnLayers = steady(() =>
  layers.value
    .filter(({ layer, absence }) => !absence && !lookOf(layer.name).hidden)
    .map(({ layer: { name, number } }) => ({
      name,
      number: Number(number),
      halfTurn: moment.value?.halfTurn,
    })),
);

/** The layers that are switched on and cannot be drawn. */
export const absentLayers = steady(() =>
  layers.value
    .filter(({ layer, absence }) => absence && !lookOf(layer.name).hidden)
    .map(({ layer, absence }) => ({ name: layer.name, absence })),
);
