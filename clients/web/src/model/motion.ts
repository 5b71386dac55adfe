// How the sample moved between two half-turns: arrows, and a map of strain.

import type { Provenance } from "@api/common";
import { DisplacementService } from "@api/displacement";
import { computed } from "@preact/signals";
import { quantile, range } from "d3-array";
import { MathUtils, Vector3 } from "three";
import { joined } from "../api/arrays";
import { Code, RpcError, stream } from "../api/bridge";
import { abortWhen, after, belonging, nextFrame, repeat, steady, until } from "../api/tasks";
import type { Cut } from "./cut";
import { epoch, live, run } from "./daemon";
import type { Point, Shape } from "./geometry";
import { keptChoice, keptSignal } from "./link";
import { Moves } from "./moves";
import { parseNumber } from "./numbers";
import { PALETTES, SIGNED } from "./picture";
import { MAX_BINNING } from "./previews";
import { whyOld } from "./provenance";
import { grid, held, visit } from "./time";

export const arrowStyle = keptChoice("moves", ["off", "arrows"]);
export const strainKind = keptChoice("strain", ["off", "volume", "axial", "shear"]);
export const measuringMotion = computed(
  () => arrowStyle.value !== "off" || strainKind.value !== "off",
);

const PAUSE_MS = 1000;
const GAINS = [1, 2, 5, 10, 20, 50];
/** The daemon's least and usual edges of a cube. A volume is binned until its cubes are near these. */
const [LEAST_CUBE, USUAL_CUBE] = [8, 24];

/** Each run of the daemon numbers its half-turns anew. */
const pinned = keptSignal(
  "since",
  (text) => {
    const [, halfTurn, started] = /^(\d+),(\d+)$/.exec(text) ?? [];
    if (!halfTurn) throw new Error("not a half-turn");
    return { halfTurn: Number(halfTurn), run: Number(started) };
  },
  (one) => `${one.halfTurn},${one.run}`,
);

/** The half-turn that all are compared with. Nothing: each with the one before, or its baseline. */
export const since = computed(() =>
  pinned.value?.run === run.value ? pinned.value.halfTurn : undefined,
);

export function compareWith(halfTurn: number | undefined): void {
  pinned.value = halfTurn === undefined ? undefined : { halfTurn, run: run.value };
}

/** The edge of the cubes that are followed, in voxels. Nothing: by the volume's size. */
export const chosenCube = keptSignal("cube", (text) =>
  parseNumber(text, { whole: true, least: LEAST_CUBE }),
);

/** Smaller cubes would be more than a page can draw, and larger ones do not fit. */
export function cubeLimits({ slices, rows, columns }: Shape): { least: number; most: number } {
  const least = Math.max(LEAST_CUBE, Math.ceil(Math.max(slices, rows, columns) / 32));
  return { least, most: Math.max(least, Math.min(slices, rows, columns)) };
}

/** What is asked for of the correlation. Its sizes are in binned voxels. */
const cubes = steady(() => {
  const shape = grid.value?.shape;
  if (!shape) return undefined;
  const { least, most } = cubeLimits(shape);
  const usual = Math.max(USUAL_CUBE, Math.round(shape.columns / 10));
  const edge = MathUtils.clamp(chosenCube.value ?? usual, least, most);
  const binning = MathUtils.clamp(Math.floor(Math.log2(edge / USUAL_CUBE)), 0, MAX_BINNING);
  const subvolume = edge >> binning;
  return { binning, subvolume, spacing: subvolume >> 1 };
});

/** The edge that is used, in voxels. */
export const cube = computed(() => cubes.value && cubes.value.subvolume << cubes.value.binning);

/** While the pictures are live, the later one is the newest. */
const pair = computed(() => {
  const later = visit.value?.after ?? held.value?.last;
  if (later === undefined) return undefined;
  const before = since.value ?? visit.value?.before ?? later - 1;
  return before >= 0 && before !== later ? { before, after: later } : undefined;
});

/** A field is shown for as long as this stays, and so while the next live one is measured. */
const choice = steady(() => {
  if (!measuringMotion.value || !live.value || !pair.value || !cubes.value) return undefined;
  const past = visit.value && pair.value;
  return { cubes: cubes.value, grid: grid.value, since: since.value, past };
});

interface Field {
  before: number;
  after: number;
  moves: Moves;
  /** Of the later half-turn. */
  provenance?: Provenance;
}

async function measure(
  options: NonNullable<typeof cubes.value>,
  abort: AbortSignal,
): Promise<Field> {
  const { before = 0, after = 0 } = pair.peek() ?? {};
  const request = {
    ...options,
    before: BigInt(before),
    after: BigInt(after),
    count: 1n,
    held: true,
  };
  const { watchDisplacements } = DisplacementService.method;
  const { responses, bytes } = await joined(stream(watchDisplacements, request, { abort }));
  const header = responses.find((response) => response.header)?.header;
  if (!header?.grid) {
    const reason = responses.at(-1)?.missed?.reason ?? "";
    throw new RpcError(Code.failedPrecondition, `half-turn ${after} has no field: ${reason}`);
  }
  const moves = new Moves(new Float32Array(bytes), header.grid, options.spacing << options.binning);
  return { before, after, moves, provenance: header.after };
}

/** Both go with the choice that they answer. */
const answered = belonging<Field>(choice);
const refused = belonging<string>(choice);

// After a field it rests, so that measuring takes at most a fifth of the daemon's time.
repeat(async (abort) => {
  await nextFrame();
  const [chosen, newest, era] = [choice.peek(), pair.peek()?.after, epoch.peek()];
  const start = performance.now();
  const wanted = abortWhen(() => choice.value !== chosen, abort);
  let outcome: { made?: Field; problem?: string };
  try {
    outcome = { made: chosen && (await measure(chosen.cubes, wanted.signal)) };
  } catch (error) {
    if (!(error instanceof RpcError) || error.code === Code.cancelled) throw error;
    outcome = { problem: error.message };
  } finally {
    wanted.abort();
  }
  if (choice.peek() !== chosen) return;
  [answered.value, refused.value] = [outcome.made, outcome.problem];
  const rested = after(Math.max(PAUSE_MS, 4 * (performance.now() - start)));
  const outdated = (): boolean =>
    !!outcome.problem || pair.value?.after !== newest || epoch.value !== era;
  await until(() => choice.value !== chosen || (!!chosen && rested.value && outdated()), abort);
});

/** Never that of another moment, scan or crop than the slices'. */
export const field = computed(() =>
  whyOld(answered.value?.provenance) ? undefined : answered.value,
);

export const motionProblem = computed(() => refused.value ?? "");

/** Whether the daemon has answered for what is wanted now. */
export const motionSettled = computed(
  () => !choice.value || !!answered.value || !!motionProblem.value,
);

/** Why there is nothing to draw, though it is asked for. Empty where there is. */
export const motionAbsence = computed(() => {
  if (!measuringMotion.value) return "";
  if (!pair.value) return "It takes two half-turns";
  if (!answered.value) return motionProblem.value ? "Not measured" : "Being measured";
  const matched = answered.value.moves.along[0].some(Number.isFinite);
  return whyOld(answered.value.provenance) || (matched ? "" : "Too little texture to follow");
});

/** The length of the longest moves but a few, and how many times longer arrows are drawn. */
export const arrowScale = computed(() => {
  const moves = arrowStyle.value === "off" ? undefined : field.value?.moves;
  const typical = moves && quantile(moves.lengths, 0.95);
  if (!moves || typical === undefined) return undefined;
  return { typical, gain: GAINS.findLast((gain) => gain * typical <= moves.spacing) ?? 1 };
});

export interface Arrow {
  from: Point;
  to: Point;
}

/** The part of each move that lies in the plane, from where the material was. */
export function arrowsOn(cut: Cut): Arrow[] {
  const [moves, gain] = [field.value?.moves, arrowScale.value?.gain];
  if (!moves || !gain) return [];
  const lattice = (length: number): number[] => {
    const steps = Math.floor(length / 2 / moves.spacing);
    return range(-steps, steps + 1).map((step) => step * moves.spacing);
  };
  return lattice(cut.bounds.height).flatMap((v) =>
    lattice(cut.bounds.width).flatMap((u) => {
      const voxel = cut.voxelAt({ u, v });
      const [slice = NaN, row = NaN, column = NaN] = moves.along.map(
        (quantity) => gain * moves.valueAt(quantity, voxel),
      );
      const step = cut.project(new Vector3(column, -row, -slice));
      return Number.isNaN(slice) ? [] : [{ from: { u, v }, to: { u: u + step.u, v: v + step.v } }];
    }),
  );
}

/** The strain that is chosen, at each point, and its colours. */
export const strainMap = computed(() => {
  const [moves, kind] = [field.value?.moves, strainKind.value];
  if (!moves || kind === "off") return undefined;
  const strains = moves.strain(kind);
  const high = quantile(strains.map(Math.abs), 0.95);
  if (!high) return undefined;
  const colours =
    kind === "shear"
      ? { range: { low: 0, high }, palette: PALETTES.inferno }
      : { range: { low: -high, high }, palette: SIGNED };
  return { moves, kind, strains, ...colours };
});
