import { SettingType } from "@api/settings";
import { computed, signal, useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { status } from "../model/daemon";
import { refusals, update, values } from "../model/settings";
import { AXIS, commitText } from "./settings_section";
import { Field, IconButton, Refusal, Section, Slider } from "./widgets";

const STEP = 0.25;

const columns = computed(() => status.value?.detector?.columns ?? 0);
const inUse = computed(() => {
  const chosen = values.value[AXIS];
  return typeof chosen === "number" ? chosen : status.value?.volume?.rotationAxis;
});

/** What the user has asked for, until the daemon has answered. */
const asked = signal<number>();

/** Has one update under way at a time, and skips the values that a drag passes meanwhile. */
async function setAxis(column: number): Promise<void> {
  const sending = asked.value !== undefined;
  asked.value = column;
  if (sending) return;
  for (let sent: number | undefined; sent !== asked.value;) {
    sent = asked.value;
    await update(AXIS, sent);
  }
  asked.value = undefined;
}

function AxisSlider({ axis }: { axis: number }): JSX.Element {
  // It spans part of the detector, so as to be fine enough, and moves on when let go at an end.
  const middle = useSignal(Math.round(axis));
  const reach = Math.max(16, Math.round(columns.value / 64));
  if (Math.abs(axis - middle.peek()) > reach) middle.value = Math.round(axis);
  return (
    <div class="row slider">
      <IconButton icon="minus" label="Axis lower" onClick={() => void setAxis(axis - STEP)} />
      <Slider
        label="Axis slider"
        min={middle.value - reach}
        max={middle.value + reach}
        step={STEP}
        value={axis}
        onInput={(column) => void setAxis(column)}
        onRelease={() => {
          if (Math.abs(axis - middle.value) > reach - 1) middle.value = Math.round(axis);
        }}
      />
      <IconButton icon="plus" label="Axis higher" onClick={() => void setAxis(axis + STEP)} />
    </div>
  );
}

export function AxisSection(): JSX.Element {
  const axis = asked.value ?? inUse.value;
  const field = (
    <span class="tools">
      {AXIS in values.value && (
        <IconButton icon="undo" label="Default" onClick={() => void update(AXIS)} />
      )}
      <Field
        label="Axis column"
        value={axis?.toFixed(2) ?? ""}
        placeholder="middle"
        onCommit={(text) => commitText(AXIS, SettingType.NUMBER, text)}
      />
    </span>
  );
  return (
    <Section title="Rotation axis" actions={field}>
      {axis !== undefined && <AxisSlider axis={axis} />}
      <Refusal text={refusals.value[AXIS]} />
    </Section>
  );
}
