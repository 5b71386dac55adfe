// Recordings and files.

import { DataType } from "@api/common";
import { JobState, ReconstructionService } from "@api/reconstruction";
import { type Recording, RecordingService } from "@api/recording";
import { effect, signal } from "@preact/signals";
import { firstArray } from "../api/arrays";
import { call, stream } from "../api/bridge";
import { messageOf, repeat, sleep } from "../api/tasks";
import { shape } from "./daemon";
import type { Cut } from "./geometry";
import { tiff } from "./tiff";

const MAX_DOWNLOAD_BYTES = 2 ** 30;
const NOTICE_MS = 15_000;

/** The last thing that was saved, or failed to be. */
export interface Notice {
  text: string;
  failed?: boolean;
  /** While it is under way: from 0 to 1, and how to give it up. */
  progress?: number;
  cancel?: () => void;
}

export const notice = signal<Notice>();

// Good news goes by itself.
effect(() => {
  if (!notice.value || notice.value.failed || notice.value.cancel) return undefined;
  const timer = setTimeout(() => (notice.value = undefined), NOTICE_MS);
  return () => clearTimeout(timer);
});

/** Those that are running. Nothing where the daemon does not offer recording. */
export const recordings = signal<Recording[]>();

type Progress = (share: number) => void;

/** `work` returns what to tell the user. */
async function report(
  text: string,
  work: (progress: Progress, abort: AbortSignal) => Promise<string>,
): Promise<void> {
  const controller = new AbortController();
  const cancel = (): void => {
    controller.abort();
  };
  const progress: Progress = (share) => (notice.value = { text, progress: share, cancel });
  try {
    progress(0);
    notice.value = { text: await work(progress, controller.signal) };
  } catch (error) {
    const failure = { text: `${text} failed: ${messageOf(error)}`, failed: true };
    notice.value = controller.signal.aborted ? undefined : failure;
  }
}

function stampedName(kind: string, extension: string): string {
  return `${kind}-${new Date().toISOString().replace(/[-:]|\.\d+/g, "")}.${extension}`;
}

function download(kind: string, content: Blob): string {
  const link = document.createElement("a");
  link.download = stampedName(kind, "tiff");
  link.href = URL.createObjectURL(content);
  link.click();
  setTimeout(() => {
    URL.revokeObjectURL(link.href);
  }, 60_000);
  return `Downloaded ${link.download}`;
}

/** At full resolution, whatever its pane shows. */
export function downloadSlice(cut: Cut): Promise<void> {
  return report("Saving the slice", async (progress, abort) => {
    const patch = cut.patch(cut.bounds, 1);
    const place = patch && { case: "plane" as const, value: cut.plane(patch) };
    const slice = { place, encoding: { dataType: DataType.FLOAT32 } };
    const chunks = stream(ReconstructionService.method.reconstructSlice, { slice }, { abort });
    const image = await firstArray(chunks, progress);
    const voxelUm = image.header.provenance?.voxelSize ?? 0;
    return download("slice", tiff(image.values, image.shape, voxelUm));
  });
}

export function downloadVolume(): Promise<void> {
  return report("Saving the volume", async (progress, abort) => {
    const { slices = 0, rows = 0, columns = 0 } = shape.value ?? {};
    const bytes = 4 * slices * rows * columns;
    if (bytes > MAX_DOWNLOAD_BYTES) {
      const size = (bytes / MAX_DOWNLOAD_BYTES).toFixed(1);
      throw new Error(`it is ${size} GiB, and a browser takes 1: save it on the daemon's machine`);
    }
    const request = { volume: { dataType: DataType.FLOAT32 } };
    const { reconstructVolume } = ReconstructionService.method;
    const chunks = stream(reconstructVolume, request, { abort, credit: 8 });
    const volume = await firstArray(chunks, progress);
    const voxelUm = volume.header.provenance?.voxelSize ?? 0;
    return download("volume", tiff(volume.values, volume.shape, voxelUm));
  });
}

/** As HDF5, in the daemon's folder. */
export function storeVolume(): Promise<void> {
  return report("Saving the volume", async (progress, abort) => {
    const { createJob, watchJob, cancelJob } = ReconstructionService.method;
    const work = { case: "volume" as const, value: {} };
    let { job } = await call(createJob, { output: stampedName("volume", "h5"), work });
    const id = job?.id;
    try {
      for await ({ job } of stream(watchJob, { id }, { abort })) progress(job?.progress ?? 0);
    } finally {
      if (abort.aborted) await call(cancelJob, { id });
    }
    if (job?.state !== JobState.SUCCEEDED) throw new Error(job?.error);
    return `Saved ${job.outputPath}`;
  });
}

async function listRecordings(abort?: AbortSignal): Promise<void> {
  const all = (await call(RecordingService.method.listRecordings, {}, abort)).recordings;
  for (const { name, state, error } of all) {
    if (state === "failed" && recordings.peek()?.some((running) => running.name === name)) {
      notice.value = { text: `Recording ${name} failed: ${error}`, failed: true };
    }
  }
  recordings.value = all.filter(({ state }) => state === "recording");
}

export function startRecording(): Promise<void> {
  return report("Recording", async () => {
    const { path } = await call(RecordingService.method.startRecording, {});
    await listRecordings();
    return `Recording to ${path}`;
  });
}

export function stopRecording(name: string): Promise<void> {
  return report("Recording", async () => {
    const [stopped] = (await call(RecordingService.method.stopRecording, { name })).recordings;
    await listRecordings();
    if (!stopped || stopped.error) throw new Error(stopped?.error);
    const dropped = stopped.droppedFrames ? `, and dropped ${stopped.droppedFrames}` : "";
    return `Recorded ${stopped.frames} projections${dropped}: ${stopped.paths.join(", ") || "no file"}`;
  });
}

repeat(async (abort) => {
  await listRecordings(abort);
  await sleep(1000);
});
