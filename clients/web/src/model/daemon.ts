// The daemon's status and clock.

import { AcquisitionService } from "@api/acquisition";
import type { Status } from "@api/status";
import { type Timestamp, timestampMs } from "@bufbuild/protobuf/wkt";
import { computed, signal } from "@preact/signals";
import { connected, stream } from "../api/bridge";
import { repeat, steady } from "../api/tasks";
import type { Shape } from "./geometry";

const STATUS_MS = 250;

/** The last one received, which stays while the connection is down. */
export const status = signal<Status>();

/** In milliseconds by the daemon's clock, which need not agree with this machine's. */
export const now = signal(0);
let clockOffset = 0;

export function milliseconds(time: Timestamp | undefined): number {
  return time ? timestampMs(time) : NaN;
}

export const shape = steady((): Shape | undefined => {
  const extent = status.value?.volume?.shape;
  return extent && { slices: extent.slices, rows: extent.rows, columns: extent.columns };
});

/** Raw pixels along a voxel's edge. */
export const binFactor = computed(() => 2 ** (status.value?.settings?.binning ?? 0));
/** In micrometres, or 0 where it is not known. */
export const voxelSize = computed(() => status.value?.volume?.voxelSize ?? 0);
export const ready = computed(() => status.value?.ready ?? false);
export const dataDir = computed(() => status.value?.daemon?.dataDir ?? "");

/** Changes whenever a reconstruction would. */
export const dataVersion = computed(() => {
  const { daemon, frames, settingsRevision, calibration, window } = status.value ?? {};
  const started = milliseconds(daemon?.startTime);
  return [started, frames?.accepted, settingsRevision, calibration?.number, window?.views].join();
});

/** Changes when a picture is not merely older, but of another scan or other settings. */
export const epoch = computed(() => [status.value?.scan, status.value?.settingsRevision].join());

/** Why there are no pictures. Empty where there are. */
export const waitingFor = computed(() => {
  if (!connected.value) return "Connecting to the daemon";
  const current = status.value;
  if (!current || current.ready) return "";
  const silent = current.sources.filter((source) => !source.connected);
  if (current.frames?.received || silent.length < current.sources.length) return current.notReady;
  return `Waiting for a detector at ${silent.map((source) => source.endpoint).join(", ")}`;
});

repeat(async (abort) => {
  const request = { interval: { nanos: STATUS_MS * 1e6 } };
  for await (const response of stream(AcquisitionService.method.watchStatus, request, { abort })) {
    const version = status.peek()?.daemon?.version;
    // Another version of the daemon has another viewer.
    if (version && version !== response.status?.daemon?.version) location.reload();
    clockOffset = milliseconds(response.status?.readTime) - Date.now();
    status.value = response.status;
  }
});

setInterval(() => (now.value = Date.now() + clockOffset), STATUS_MS);
