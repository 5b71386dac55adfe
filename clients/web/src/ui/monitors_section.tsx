import type { MonitorStatus } from "@api/steering";
import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { messageOf } from "../api/tasks";
import type { Block } from "../model/geometry";
import {
  colourOf,
  createMonitor,
  deleteMonitor,
  draft,
  drawing,
  monitorNames,
  monitors,
} from "../model/steering";
import { Field, IconButton, Refusal, Section } from "./widgets";

const DIMENSIONS = [
  ["slice", "slices"],
  ["row", "rows"],
  ["column", "columns"],
] as const;

function stopDrawing(): void {
  drawing.value = false;
  draft.value = undefined;
}

function freeName(): string {
  let number = 1;
  while (monitorNames.value?.includes(`roi-${number}`)) ++number;
  return `roi-${number}`;
}

/** Each as START:END, with the end exclusive, as `halfturn monitor add --box` takes them. */
function Ranges({ box }: { box: Block }): JSX.Element {
  return (
    <div class="ranges">
      {DIMENSIONS.map(([start, length]) => (
        <label>
          <span class="unit">{length}</span>
          <Field
            label={`Box ${length}`}
            value={`${box.first[start]}:${box.first[start] + box.shape[length]}`}
            onCommit={(text) => {
              const [, from = 0, to = 0] = /^(\d{1,6}):(\d{1,6})$/.exec(text)?.map(Number) ?? [];
              if (to <= from) return;
              const first = { ...box.first, [start]: from };
              draft.value = { first, shape: { ...box.shape, [length]: to - from } };
            }}
          />
        </label>
      ))}
    </div>
  );
}

function NewMonitor(): JSX.Element {
  const name = useSignal(freeName());
  const threshold = useSignal("");
  const record = useSignal(false);
  const refusal = useSignal("");
  function submit(): void {
    createMonitor({
      name: name.value,
      box: draft.value,
      threshold: threshold.value ? Number(threshold.value) : undefined,
      record: record.value,
    }).then(stopDrawing, (error: unknown) => (refusal.value = messageOf(error)));
  }
  return (
    <div class="new-monitor">
      {draft.value ? (
        <Ranges box={draft.value} />
      ) : (
        <p class="note">Drag a box in a flat pane. Without one, the whole volume is watched.</p>
      )}
      <label class="row">
        <span>Name</span>
        <Field label="Name" value={name.value} onCommit={(text) => (name.value = text)} />
      </label>
      <label class="row" title="How many times the local noise a change must reach">
        <span>
          Threshold <span class="unit">× noise</span>
        </span>
        <Field
          label="Threshold"
          value={threshold.value}
          placeholder="auto"
          onCommit={(text) => (threshold.value = text)}
        />
      </label>
      <label class="row">
        <span>Record its events</span>
        <input type="checkbox" onChange={(event) => (record.value = event.currentTarget.checked)} />
      </label>
      <Refusal text={refusal.value} />
      <div class="row buttons">
        <button type="button" onClick={stopDrawing}>
          Cancel
        </button>
        <button type="button" class="primary" onClick={submit}>
          Create
        </button>
      </div>
    </div>
  );
}

function Monitor({ status }: { status: MonitorStatus }): JSX.Element {
  const name = status.monitor?.name ?? "";
  const refusal = useSignal("");
  const remove = (): void => {
    deleteMonitor(name).catch((error: unknown) => (refusal.value = messageOf(error)));
  };
  const tone = { armed: "good", failed: "bad" }[status.state] ?? "unit";
  return (
    <li>
      <div class="row" title={`${status.comparisons} comparisons, ${status.skipped} skipped`}>
        <span class="swatched" style={{ "--swatch": colourOf(name) }}>
          {name}
        </span>
        <span class="unit">{`${status.events} event${status.events === 1n ? "" : "s"}`}</span>
        <span class={tone}>{status.state}</span>
        <IconButton icon="close" label={`Remove ${name}`} onClick={remove} />
      </div>
      <Refusal text={refusal.value || status.error} />
    </li>
  );
}

export function MonitorsSection(): JSX.Element | null {
  if (!monitors.value) return null;
  const add = (
    <button type="button" disabled={drawing.value} onClick={() => (drawing.value = true)}>
      Draw a box
    </button>
  );
  return (
    <Section title="Monitors" actions={add}>
      <ul>
        {monitors.value.map((status) => (
          <Monitor key={status.monitor?.name} status={status} />
        ))}
      </ul>
      {drawing.value && <NewMonitor />}
    </Section>
  );
}
