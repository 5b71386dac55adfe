// Monitors, their series and their events.

import { type Event, type MonitorStatus, type Sample, SteeringService } from "@api/steering";
import { computed, signal } from "@preact/signals";
import type { Box3 } from "three";
import { call, stream } from "../api/bridge";
import { repeat, sleep, steady } from "../api/tasks";
import { binFactor, shape } from "./daemon";
import { type Block, blockToScene, toScene } from "./geometry";
import { moveSlicesTo } from "./slices";

const { method } = SteeringService;
const KEPT_EVENTS = 200;
const KEPT_SAMPLES = 4096;
const COLOURS = ["#f5b352", "#e58bd8", "#a8d469", "#5cc8d7", "#ff8a65", "#9fa8ff"];
const NO_MONITOR_COLOUR = "#8793a1";

/** Nothing where the daemon does not offer them. */
export const monitors = signal<MonitorStatus[]>();
/** Oldest first. */
export const events = signal<Event[]>([]);
/** By monitor, oldest first. */
export const series = signal<ReadonlyMap<string, Sample[]>>(new Map());

export const monitorNames = steady(() => monitors.value?.map((one) => one.monitor?.name ?? ""));

export function colourOf(monitor: string): string {
  return COLOURS[(monitorNames.value ?? []).indexOf(monitor) % COLOURS.length] ?? NO_MONITOR_COLOUR;
}

/** Whether a drag in a pane draws a box. */
export const drawing = signal(false);
/** The box of a monitor that is not made yet, in unbinned voxels. */
export const draft = signal<Block>();

const chosenEvent = signal<Event>();

/** The one that the user has picked, or else the latest that has pictures. */
export const shownEvent = computed(
  () => chosenEvent.value ?? events.value.findLast((event) => event.pictures),
);

export function chooseEvent(event: Event): void {
  chosenEvent.value = event;
  if (event.centroid && shape.value) {
    moveSlicesTo(toScene(event.centroid, shape.value, binFactor.value));
  }
}

export interface Mark {
  name: string;
  colour: string;
  box: Box3;
}

/** The boxes to draw: the monitors', the draft's, and that of the event that was picked. */
export const marks = steady((): Mark[] => {
  const volume = shape.value;
  if (!volume) return [];
  const mark = (name: string, colour: string, block?: Partial<Block>): Mark[] => {
    if (!block?.shape) return [];
    const first = block.first ?? { slice: 0, row: 0, column: 0 };
    const box = blockToScene({ first, shape: block.shape }, volume, binFactor.value);
    return [{ name, colour, box }];
  };
  const event = chosenEvent.value;
  return [
    ...(monitors.value ?? []).flatMap(({ monitor }) =>
      monitor?.region.case === "box"
        ? mark(monitor.name, colourOf(monitor.name), monitor.region.value)
        : [],
    ),
    ...mark("", "#ffffff", draft.value),
    ...mark("", "#ff6b6b", event?.regions[0]?.box),
  ];
});

/** Lets go of the event that was picked, and shows the latest again. */
export function followEvents(): void {
  chosenEvent.value = undefined;
}

export const followingEvents = computed(() => !chosenEvent.value);

async function listMonitors(abort?: AbortSignal): Promise<void> {
  monitors.value = (await call(method.listMonitors, {}, abort)).monitors;
}

interface NewMonitor {
  name: string;
  /** Nothing: the whole volume. */
  box?: Block;
  threshold?: number;
  record: boolean;
}

export async function createMonitor({ name, box, threshold, record }: NewMonitor): Promise<void> {
  const region = box && { case: "box" as const, value: box };
  const monitor = { name, region, threshold, capture: record ? {} : undefined };
  await call(method.createMonitor, { monitor });
  await listMonitors();
}

export async function deleteMonitor(name: string): Promise<void> {
  await call(method.deleteMonitor, { name });
  await listMonitors();
}

repeat(async (abort) => {
  await listMonitors(abort);
  const names = monitorNames.peek() ?? [];
  if ([...series.peek().keys()].some((name) => !names.includes(name))) {
    series.value = new Map([...series.peek()].filter(([name]) => names.includes(name)));
  }
  await sleep(1000);
});

repeat(async (abort) => {
  const { nextNumber } = await call(method.watchEvents, {}, abort);
  const fromNumber = nextNumber > KEPT_EVENTS ? nextNumber - BigInt(KEPT_EVENTS) : 0n;
  events.value = [];
  for await (const { event } of stream(method.watchEvents, { fromNumber }, { abort, credit: 32 })) {
    if (event) events.value = [...events.peek().slice(1 - KEPT_EVENTS), event];
  }
});

repeat(async (abort) => {
  series.value = new Map();
  for await (const { sample } of stream(method.watchSeries, {}, { abort, credit: 256 })) {
    if (!sample) continue;
    const kept =
      series
        .peek()
        .get(sample.monitor)
        ?.slice(1 - KEPT_SAMPLES) ?? [];
    series.value = new Map(series.peek()).set(sample.monitor, [...kept, sample]);
  }
});
