// Which series the timeline draws. Each choice has one unit, and so one axis.

import { computed } from "@preact/signals";
import { milliseconds } from "./daemon";
import { keptSignal } from "./link";
import { monitorNames, seriesOf, valueNames } from "./steering";

const STATISTICS = ["mean", "spread", "shift", "strain"] as const;
/** Before a published value's name, which may be that of a statistic. */
const VALUE = "value:";

export const chosenCurve = keptSignal("statistic", String);

export const curveOptions = computed(() => [
  ...(valueNames.value ?? []).map((name) => VALUE + name),
  ...STATISTICS,
]);

/** Until one is chosen, and while that one is gone, the first. */
export const curveChoice = computed(
  () => curveOptions.value.find((one) => one === chosenCurve.value) ?? curveOptions.value[0] ?? "",
);

export function curveText(option: string): string {
  return option.startsWith(VALUE) ? option.slice(VALUE.length) : `monitors' ${option}`;
}

/** A published value's, or one for each monitor. */
export const curves = computed(() => {
  const statistic = STATISTICS.find((one) => one === curveChoice.value) ?? "value";
  const names = statistic === "value" ? [curveText(curveChoice.value)] : monitorNames.value;
  return (names ?? []).map((name) => {
    const { units, samples } = seriesOf(name);
    const points = samples.flatMap(({ time, [statistic]: value }) =>
      value === undefined ? [] : [{ time: milliseconds(time), value }],
    );
    return {
      name,
      units: statistic === "shift" ? "px" : statistic === "strain" ? "" : units,
      // A program may publish its half-turns in any order.
      points: points.sort((a, b) => a.time - b.time),
    };
  });
});
