// The binned volume and the raw data, fetched again whenever they have changed.

import { AcquisitionService, FrameType } from "@api/acquisition";
import { DataType } from "@api/common";
import { ReconstructionService, type VolumeHeader } from "@api/reconstruction";
import { computed, type ReadonlySignal, signal } from "@preact/signals";
import { firstArray, type Received } from "../api/arrays";
import { RpcError, stream } from "../api/bridge";
import { after, nextFrame, repeat, steady, until } from "../api/tasks";
import { dataVersion, epoch, ready, status } from "./daemon";
import { volumeStyle } from "./display";
import { keptChoice, keptSignal } from "./link";
import { parseNumber } from "./numbers";
import { type Picture, toPicture } from "./picture";
import { grid, moment, playing, shownHalfTurn } from "./time";

const PREVIEW_VOXELS = 128;
export const MAX_BINNING = 4;
const PAUSE_MS = 1000;

export interface Preview<T> {
  latest: ReadonlySignal<T | undefined>;
  problem: ReadonlySignal<string>;
}

/**
 * `choice` is what the user has asked for, or undefined for nothing. New data is fetched for at most
 * a fifth of the time, so that the daemon and the network stay free for slices.
 */
function preview<Choice, T>(
  choice: ReadonlySignal<Choice | undefined>,
  fetch: (chosen: Choice, abort: AbortSignal) => Promise<T>,
  changes: ReadonlySignal<unknown> = dataVersion,
): Preview<T> {
  const latest = signal<T>();
  const problem = signal("");
  repeat(async (abort) => {
    await nextFrame();
    const [chosen, version, era] = [choice.peek(), changes.peek(), epoch.peek()];
    const start = performance.now();
    try {
      latest.value = chosen === undefined ? undefined : await fetch(chosen, abort);
    } catch (error) {
      if (error instanceof RpcError && !abort.aborted) latest.value = undefined;
      throw error;
    }
    problem.value = "";
    const [paused, rested] = [after(PAUSE_MS), after(4 * (performance.now() - start))];
    const due = (): boolean => epoch.value !== era || (rested.value && changes.value !== version);
    await until(() => choice.value !== chosen || (paused.value && due()), abort);
  }, problem);
  return { latest, problem };
}

/** A film and a difference have no volume. */
const volumeChoice = steady(() => {
  const shape = grid.value?.shape;
  const [available, past] = [ready.value || moment.value, moment.value?.halfTurn];
  if (!available || !shape || volumeStyle.value === "off") return undefined;
  if (playing.value || moment.value?.minus !== undefined) return undefined;
  const longest = Math.max(shape.slices, shape.rows, shape.columns);
  const binning = Math.ceil(Math.log2(longest / PREVIEW_VOXELS));
  return { binning: Math.min(MAX_BINNING, Math.max(0, binning)), past };
});

const volumes = preview(
  volumeChoice,
  async ({ binning, past }, abort) => {
    const halfTurn = past === undefined ? undefined : BigInt(past);
    const request = { volume: { binning, dataType: DataType.FLOAT32 }, halfTurn };
    const { reconstructVolume } = ReconstructionService.method;
    return { ...(await firstArray(stream(reconstructVolume, request, { abort }))), halfTurn };
  },
  computed(() => moment.value ?? dataVersion.value),
);

/** Never that of another moment than the slices'. */
export const volume: Preview<Received<VolumeHeader>> = {
  latest: computed(() => {
    const latest = volumes.latest.value;
    return volumeChoice.value && latest?.halfTurn === shownHalfTurn.value ? latest : undefined;
  }),
  problem: volumes.problem,
};

const encoding = { dataType: DataType.FLOAT32 };
export const detectorRows = computed(() => status.value?.detector?.rows);

export const frameType = keptChoice("frame", ["projection", "flat", "dark"]);
export const frame: Preview<Picture> = preview(
  computed(() => (detectorRows.value ? frameType.value : undefined)),
  async (name, abort) => {
    const types = { projection: FrameType.PROJECTION, flat: FrameType.FLAT, dark: FrameType.DARK };
    const request = { frameType: types[name], encoding };
    const chunks = stream(AcquisitionService.method.readFrame, request, { abort });
    return toPicture(await firstArray(chunks));
  },
);

/** Of the raw detector. Nothing: the middle one. */
export const chosenRow = keptSignal("sinogram", (text) =>
  parseNumber(text, { whole: true, least: 0 }),
);
export const sinogramRow = computed(() => {
  const rows = detectorRows.value;
  return rows && Math.min(chosenRow.value ?? Math.floor(rows / 2), rows - 1);
});
export const sinogram: Preview<Picture> = preview(sinogramRow, async (row, abort) => {
  const chunks = stream(AcquisitionService.method.readSinogram, { row, encoding }, { abort });
  return toPicture(await firstArray(chunks));
});
