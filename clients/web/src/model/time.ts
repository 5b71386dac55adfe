// Which moment the pictures show: the live window, a past half-turn, or the difference of two.

import { type HalfTurn, ReconstructionService } from "@api/reconstruction";
import { computed, effect, signal } from "@preact/signals";
import { least } from "d3-array";
import { call } from "../api/bridge";
import { belonging, repeat, steady, until } from "../api/tasks";
import { gridOf, liveGrid, milliseconds, run, status } from "./daemon";
import { keptSignal } from "./link";
import { notice } from "./notice";

export const SIDES = ["before", "after", "difference"] as const;

/** A half-turn, and the earlier one that it is compared with. */
interface Visit {
  after: number;
  before: number;
  side: (typeof SIDES)[number];
  /** Each run of the daemon numbers its half-turns anew. */
  run: number;
}

export interface Moment {
  halfTurn: number;
  /** The half-turn that is subtracted from it. */
  minus?: number;
}

/** The numbers of the half-turns that the daemon holds. */
export const held = steady(() => {
  const { first = 0n, count = 0n } = status.value?.history ?? {};
  return count ? { first: Number(first), last: Number(first + count) - 1 } : undefined;
});

export function isHeld(number: number): boolean {
  return !!held.value && number >= held.value.first && number <= held.value.last;
}

function readVisit(text: string): Visit {
  const [, after, before, name, started] = /^(\d+),(-?\d+),(\w+),(\d+)$/.exec(text) ?? [];
  const side = SIDES.find((one) => one === name);
  if (!side) throw new Error("not a half-turn");
  return { after: Number(after), before: Number(before), side, run: Number(started) };
}

const chosen = keptSignal("half-turn", readVisit, (one) =>
  [one.after, one.before, one.side, one.run].join(),
);
/** Nothing while the pictures are live. */
export const visit = computed(() => (chosen.value?.run === run.value ? chosen.value : undefined));

export const moment = steady((): Moment | undefined => {
  if (!visit.value) return undefined;
  const { before, after, side } = visit.value;
  if (side === "difference") return { halfTurn: after, minus: before };
  return { halfTurn: side === "before" ? before : after };
});

/** As requests take it. */
export const shownHalfTurn = computed(() => moment.value && BigInt(moment.value.halfTurn));

/** Whether the history plays as a film. */
export const playing = signal(false);

export function goTo(after: number, before = after - 1): void {
  const differing = visit.value?.side === "difference" && isHeld(before);
  chosen.value = { after, before, side: differing ? "difference" : "after", run: run.value };
}

/** Stops the film there. */
export function scrubTo(after: number, before?: number): void {
  playing.value = false;
  goTo(after, before);
}

export function showSide(side: Visit["side"]): void {
  if (visit.value) chosen.value = { ...visit.value, side };
}

export function goLive(): void {
  playing.value = false;
  chosen.value = undefined;
}

const listed = belonging<HalfTurn[]>(run);

/** What the daemon has said of the half-turn that is shown. */
export const shownEntry = computed(() =>
  listed.value?.find(({ number }) => number === shownHalfTurn.value),
);

/** Of what is shown. A past scan may have had another shape. */
export const grid = steady(() => gridOf(shownEntry.value?.volume) ?? liveGrid.value);

/** In micrometres, or 0 where it is not known. */
export const voxelSize = computed(
  () => (shownEntry.value?.volume ?? status.value?.volume)?.voxelSize ?? 0,
);

export async function listHalfTurns(abort?: AbortSignal): Promise<void> {
  const { halfTurns } = await call(ReconstructionService.method.listHalfTurns, {}, abort);
  // The one that is shown stays known after the history has let it go.
  const shown = shownEntry.peek();
  listed.value = shown ? [...halfTurns, shown] : halfTurns;
}

/** Goes to the listed half-turn that ended nearest to this time of the daemon's. */
export function goNear(time: number): void {
  const kept = listed.value?.filter(({ number }) => isHeld(Number(number))) ?? [];
  const entry = least(kept, ({ lastFrameTime }) => Math.abs(milliseconds(lastFrameTime) - time));
  if (entry) scrubTo(Number(entry.number));
}

repeat(async (abort) => {
  await until(() => visit.value !== undefined, abort);
  const [range, revision] = [held.peek(), status.peek()?.settingsRevision];
  await listHalfTurns(abort);
  const outdated = (): boolean => held.value !== range && !shownEntry.value;
  await until(() => outdated() || status.value?.settingsRevision !== revision, abort);
});

effect(() => {
  if (!chosen.value || !run.value || visit.value) return;
  const text = `Half-turn ${chosen.value.after} went when the daemon stopped. The pictures are live.`;
  notice.value = { text, failed: true };
  goLive();
});
