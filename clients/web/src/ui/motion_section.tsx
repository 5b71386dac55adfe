import type { JSX } from "preact";
import {
  arrowScale,
  arrowStyle,
  chosenCube,
  compareWith,
  cube,
  cubeLimits,
  field,
  measuringMotion,
  motionAbsence,
  motionProblem,
  since,
  strainKind,
  strainMap,
} from "../model/motion";
import { parseNumber } from "../model/numbers";
import { grid, held, voxelSize } from "../model/time";
import { ColourBar } from "./colour_bar";
import { Field } from "./field";
import { length, percent } from "./format";
import { bound, Section, Segments, Trouble } from "./widgets";

function commitSince(text: string): void {
  const limits = { least: held.value?.first ?? 0, most: held.value?.last };
  compareWith(
    text && text !== "previous" ? parseNumber(text, { whole: true, ...limits }) : undefined,
  );
}

function commitCube(text: string): void {
  if (!grid.value) throw new Error("there is no volume yet");
  const rules = { whole: true, ...cubeLimits(grid.value.shape) };
  chosenCube.value = text && text !== "auto" ? parseNumber(text, rules) : undefined;
}

function Options(): JSX.Element {
  return (
    <>
      <label class="row" title="The half-turn that the one shown is compared with">
        <span>Since half-turn</span>
        <Field
          label="Since half-turn"
          value={String(since.value ?? "")}
          placeholder="previous"
          onCommit={commitSince}
        />
      </label>
      <label class="row" title="A cube should hold several grains or pores">
        <span>
          Cubes' edge <span class="unit">voxels</span>
        </span>
        <Field
          label="Cubes' edge"
          value={chosenCube.value === undefined ? "" : String(cube.value ?? chosenCube.value)}
          placeholder={`auto ${cube.value ?? ""}`}
          onCommit={commitCube}
        />
      </label>
    </>
  );
}

export function MotionSection(): JSX.Element {
  const [shown, scale, map] = [field.value, arrowScale.value, strainMap.value];
  const state = motionAbsence.value ? (
    <span class="warn">{motionAbsence.value}</span>
  ) : (
    shown && <span class="unit">{`half-turn ${shown.before} to ${shown.after}`}</span>
  );
  return (
    <Section title="Motion" actions={state}>
      <div class="row">
        <span>Moves</span>
        <Segments label="Moves" {...bound(arrowStyle)} />
      </div>
      {scale && (
        <p class="note legend">
          {`95% are within ${length(Number(scale.typical.toPrecision(2)), voxelSize.value)}`}
          {scale.gain > 1 && `, drawn ${scale.gain} times as long`}
        </p>
      )}
      <div class="row">
        <span>Strain</span>
        <Segments label="Strain" {...bound(strainKind)} />
      </div>
      {map && (
        <div class="row ends" role="img" aria-label="Colours of strain">
          {percent(map.range.low)}
          <ColourBar palette={map.palette} />
          {percent(map.range.high)}
        </div>
      )}
      {measuringMotion.value && <Options />}
      <Trouble text={motionProblem.value} />
    </Section>
  );
}
