// The daemon's status and clock.

import { AcquisitionService } from "@api/acquisition";
import type { Status, VolumeStatus } from "@api/status";
import type { Timestamp } from "@bufbuild/protobuf/wkt";
import { batch, computed, signal } from "@preact/signals";
import { Code, connected, RpcError, stream } from "../api/bridge";
import { belonging, repeat, session, steady } from "../api/tasks";
import type { Grid } from "./geometry";

const STATUS_MS = 250;

/** The last one received, which stays while the connection is down. */
export const status = signal<Status>();

const heard = belonging<boolean>(session);
/** Whether the status is that of the present. */
export const live = computed(() => heard.value === true);
/** The daemon answers, but will tell this page nothing. */
export const lockedOut = computed(() => heard.value === false);

/** In milliseconds by the daemon's clock, which need not agree with this machine's. */
export const now = signal(0);
let clockOffset = 0;

/** With the fraction, since several half-turns can end within one. */
export function milliseconds(time: Timestamp | undefined): number {
  return time ? Number(time.seconds) * 1e3 + time.nanos / 1e6 : NaN;
}

export function gridOf(volume: VolumeStatus | undefined): Grid | undefined {
  if (!volume?.shape) return undefined;
  const { slices, rows, columns } = volume.shape;
  const factor = 2 ** (status.value?.settings?.binning ?? 0);
  return { shape: { slices, rows, columns }, factor, originRow: volume.originRow };
}

export const liveGrid = steady(() => gridOf(status.value?.volume));

/** When the daemon started, which tells one of its runs from another. */
export const run = computed(() => Math.floor(milliseconds(status.value?.daemon?.startTime)) || 0);

/** Changes with the scan, even where the stream uses a number again, or changes its frames' size. */
export const scanKey = computed(() => {
  const { frames, detector } = status.value ?? {};
  return [run.value, frames?.scans, detector?.rows, detector?.columns].join();
});

/** By the daemon's clock: the present scan had not yet begun then. */
export const beforeScan = signal(0);

export const ready = computed(() => live.value && status.value?.ready === true);
export const dataDir = computed(() => status.value?.daemon?.dataDir ?? "");

/** Changes whenever a reconstruction would. */
export const dataVersion = computed(() => {
  const { frames, settingsRevision, calibration, window } = status.value ?? {};
  return [run.value, frames?.accepted, settingsRevision, calibration?.number, window?.views].join();
});

/** Changes when a picture is not merely older, but of another scan or other settings. */
export const epoch = computed(() => [scanKey.value, status.value?.settingsRevision].join());

/** Why there are no pictures. Empty where there are. */
export const waitingFor = computed(() => {
  if (!connected.value) return "Connecting to the daemon";
  if (lockedOut.value) return "Sign in to see this daemon's data";
  const current = status.value;
  if (!current || current.ready) return "";
  const silent = current.sources.filter((source) => !source.connected);
  if (current.frames?.received || silent.length < current.sources.length) return current.notReady;
  return `Waiting for a detector at ${silent.map((source) => source.endpoint).join(", ")}`;
});

function adopt(next: Status | undefined): void {
  const [last, lastScan] = [status.peek(), scanKey.peek()];
  // Another version of the daemon has another viewer.
  if (last && last.daemon?.version !== next?.daemon?.version) location.reload();
  clockOffset = milliseconds(next?.readTime) - Date.now();
  status.value = next;
  heard.value = true;
  if (scanKey.peek() === lastScan) return;
  beforeScan.value = Math.max(run.peek(), milliseconds(last?.readTime) || 0);
}

repeat(async (abort) => {
  const request = { interval: { nanos: STATUS_MS * 1e6 } };
  const { watchStatus } = AcquisitionService.method;
  try {
    for await (const response of stream(watchStatus, request, { abort })) {
      batch(() => adopt(response.status));
    }
  } catch (error) {
    if (abort.aborted) throw error;
    const refused = error instanceof RpcError && error.code === Code.unauthenticated;
    heard.value = refused ? false : undefined;
    if (refused) status.value = undefined;
    throw error;
  }
});

setInterval(() => (now.value = Date.now() + clockOffset), STATUS_MS);
