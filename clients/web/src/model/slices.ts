// This viewer's slices, each kept live by calls of its own.

import { DataType, type ImageHeader } from "@api/common";
import { ReconstructionService } from "@api/reconstruction";
import { computed, effect, type ReadonlySignal, type Signal, signal } from "@preact/signals";
import type { Vector3 } from "three";
import { Assembler } from "../api/arrays";
import { stream } from "../api/bridge";
import { abortWhen, nextFrame, repeat, steady, until } from "../api/tasks";
import { milliseconds, now, shape } from "./daemon";
import { contrast, palette, samples } from "./display";
import {
  type AxisName,
  axisPose,
  Cut,
  type Patch,
  type PlaneSpec,
  type Pose,
  type Rect,
  sizeOf,
} from "./geometry";
import { paint, type Painted, type Picture, sample, toPicture } from "./picture";
import { volume } from "./previews";

/** The longest edge of a slice's picture in the scene. Panes ask for what more they can show. */
const OVERVIEW_PIXELS = 512;
const COLOURS = ["#6cb2ff", "#63d6a0", "#ff8f87", "#c9a2ff", "#f2d06b", "#ff9fd4"];
export const MAX_SLICES = COLOURS.length;

interface Wanted {
  patch: Patch;
  plane: PlaneSpec;
}

/** Watches whichever plane is wanted. */
class Feed {
  readonly problem = signal("");
  readonly picture = signal<Picture>();
  readonly painted: ReadonlySignal<Painted | undefined>;
  readonly stop: () => void;
  private readonly shown = signal<Wanted>();
  private readonly wanted: ReadonlySignal<Wanted | undefined>;

  constructor(
    private readonly intervalMs: number,
    choose: () => Wanted | undefined,
  ) {
    const canvas = document.createElement("canvas");
    this.wanted = steady(choose);
    this.painted = computed(() => {
      const picture = this.picture.value;
      return picture && paint(picture, contrast.value, palette.value, canvas);
    });
    this.stop = repeat((abort) => this.watch(abort), this.problem);
  }

  /** Whether the picture lies in this plane, and not in one that the slice has left. */
  fits(cut: Cut): boolean {
    const shown = this.shown.value;
    return !!shown && JSON.stringify(cut.plane(shown.patch)) === JSON.stringify(shown.plane);
  }

  private async watch(abort: AbortSignal): Promise<void> {
    const wanted = this.wanted.peek();
    if (!wanted) {
      this.picture.value = this.shown.value = undefined;
      return until(() => this.wanted.value !== undefined, abort);
    }
    // A plane is given up only once it has been answered, so a drag shows as many as there is time
    // for, and never has more than one under way.
    const answered = signal(false);
    const moved = abortWhen(() => this.wanted.value !== wanted && answered.value, abort);
    const request = {
      slice: {
        place: { case: "plane" as const, value: wanted.plane },
        encoding: { dataType: DataType.FLOAT32 },
      },
      minInterval: { nanos: this.intervalMs * 1e6 },
    };
    const assembler = new Assembler<ImageHeader>();
    const { watchSlice } = ReconstructionService.method;
    try {
      for await (const response of stream(watchSlice, request, { abort: moved.signal })) {
        const image = assembler.add(response);
        if (!image && !response.notReady) continue;
        this.problem.value = response.notReady;
        this.picture.value = image && toPicture(image, wanted.patch);
        this.shown.value = wanted;
        answered.value = true;
        await nextFrame();
      }
    } catch (error) {
      if (!moved.signal.aborted) this.picture.value = undefined; // Makes room for the refusal.
      throw error;
    } finally {
      moved.abort();
    }
  }
}

/** The part of a slice that its pane shows. */
export interface Viewport {
  rect: Rect;
  voxelsPerPixel: number;
}

function overviewStep({ bounds }: Cut): number {
  return Math.ceil(Math.max(bounds.width, bounds.height) / OVERVIEW_PIXELS);
}

function want(cut: Cut, rect: Rect, step: number): Wanted | undefined {
  const patch = cut.patch(rect, step);
  return patch && { patch, plane: cut.plane(patch) };
}

export class Slice {
  readonly pose: Signal<Pose>;
  readonly viewport = signal<Viewport>();
  readonly cut = computed(() => shape.value && new Cut(this.pose.value, shape.value));
  /** The whole plane. */
  readonly overview: Feed;
  /** The viewport, where that shows more than the overview has. */
  readonly detail: Feed;

  constructor(
    readonly colour: string,
    /** The axis that it began across, and returns to. */
    readonly home: AxisName,
    pose: Pose,
  ) {
    this.pose = signal(pose);
    this.overview = new Feed(100, () => {
      const cut = this.cut.value;
      return cut && want(cut, cut.bounds, overviewStep(cut));
    });
    this.detail = new Feed(250, () => {
      const [cut, viewport] = [this.cut.value, this.viewport.value];
      if (!cut || !viewport || !this.overview.fits(cut)) return undefined;
      const step = Math.max(1, Math.round(viewport.voxelsPerPixel));
      return step < overviewStep(cut) ? want(cut, viewport.rect, step) : undefined;
    });
  }

  straighten(): void {
    this.pose.value = axisPose(this.home, this.pose.value.anchor.clone().clampScalar(-0.5, 0.5));
  }
}

export const slices = signal<Slice[]>([]);
export const selected = signal<Slice>();

export function addSlice(axis: AxisName): void {
  const colour = COLOURS.find((one) => slices.value.every((slice) => slice.colour !== one));
  if (!colour) return;
  const pose = axisPose(axis);
  // Beside the others across this axis, not on top of them.
  const twins = slices.value.filter((slice) => slice.home === axis).length;
  pose.anchor.setComponent("XYZ".indexOf(axis), [0, 0.2, -0.2, 0.35, -0.35][twins] ?? 0.1);
  selected.value = new Slice(colour, axis, pose);
  slices.value = [...slices.value, selected.value];
}

export function removeSlice(slice: Slice): void {
  slice.overview.stop();
  slice.detail.stop();
  slices.value = slices.value.filter((other) => other !== slice);
  if (selected.value === slice) selected.value = slices.value[0];
}

/** Makes every slice pass through a point of the scene. */
export function moveSlicesTo(point: Vector3): void {
  if (!shape.value) return;
  const anchor = point.clone().divide(sizeOf(shape.value));
  for (const slice of slices.value) slice.pose.value = { ...slice.pose.value, anchor };
}

/** What the contrast and the age go by: the slices, or where there are none, the volume. */
export const pictures = computed((): Omit<Picture, "patch">[] => {
  if (slices.value.length)
    return slices.value.flatMap(({ overview }) => overview.picture.value ?? []);
  const latest = volume.latest.value;
  return latest ? [{ ...latest, provenance: latest.header.provenance }] : [];
});

/** In seconds, since the newest frame in the stalest slice was received. */
export const pictureAge = computed(() => {
  const times = pictures.value.map((picture) => milliseconds(picture.provenance?.lastFrameTime));
  return times.length ? Math.max(0, now.value - Math.min(...times)) / 1000 : undefined;
});

for (const axis of ["Z", "Y", "X"] as const) addSlice(axis);
selected.value = slices.value[0];

// Sampling at most this often keeps sorting out of the way of drawing.
const SAMPLE_MS = 300;
let sampling = false;
effect(() => {
  if (pictures.value.length === 0 || sampling) return;
  const take = (): void => {
    samples.value = sample(pictures.peek().map((picture) => picture.values));
  };
  if (samples.peek().length === 0) take();
  sampling = true;
  setTimeout(() => {
    sampling = false;
    take();
  }, SAMPLE_MS);
});
