import { useSignal } from "@preact/signals";
import { least } from "d3-array";
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { setAxis, showSweep, type Sweep } from "../model/axis";
import { voxelSize } from "../model/daemon";
import { contrast, palette } from "../model/display";
import { paint, type Picture, rectOf } from "../model/picture";
import { FlatView } from "./flat_view";
import { voxelText } from "./format";
import { Thumbnail } from "./thumbnail";
import { IconButton, Placeholder, Select, Slider } from "./widgets";

const STEPS = ["0.25", "0.5", "1", "2", "5", "10", "25"];

function axisOf(picture: Picture): number {
  return picture.provenance?.rotationAxis ?? NaN;
}

export function SweepPane({ sweep }: { sweep: Sweep }): JSX.Element {
  const canvas = useMemo(() => document.createElement("canvas"), []);
  const wanted = useSignal(sweep.centre);
  const pictures = sweep.pictures.value;
  const shown = least(pictures, (picture) => Math.abs(axisOf(picture) - wanted.value));
  const column = shown ? axisOf(shown) : wanted.value;
  const look = { range: contrast.value, palette: palette.value };
  const use = (): void => {
    void setAxis(column);
    showSweep(undefined);
  };
  return (
    <section class="pane sweep" aria-label="Sweep">
      <header>
        <h2>Sweep</h2>
        <span class="place">{sweep.cut.label}</span>
        <Slider
          label="Axis in the sweep"
          min={pictures[0] ? axisOf(pictures[0]) : column}
          max={Math.max(column, ...pictures.map(axisOf))}
          step={sweep.step}
          value={column}
          onInput={(value) => (wanted.value = value)}
        />
        <span class="tools">
          <span class="place">step</span>
          <Select
            label="Step"
            options={STEPS}
            value={String(sweep.step)}
            onChange={(step) => showSweep(sweep.around(column, Number(step)))}
          />
          <button type="button" class="primary" disabled={!shown} onClick={use}>
            Use {column.toFixed(2)}
          </button>
          <IconButton icon="close" label="Close the sweep" onClick={() => showSweep(undefined)} />
        </span>
      </header>
      <div class="candidates">
        {shown && (
          <FlatView
            label="Picture"
            bounds={rectOf(shown.patch)}
            layers={[paint(shown, look.range, look.palette, canvas)]}
            micrometres={voxelSize.value}
            describe={(point) => voxelText(sweep.cut.voxelAt(point))}
          />
        )}
        <div class="contact-sheet">
          {pictures.map((picture) => (
            <button
              type="button"
              aria-label={`Axis ${axisOf(picture)}`}
              aria-pressed={picture === shown}
              onClick={() => (wanted.value = axisOf(picture))}
            >
              <Thumbnail caption={axisOf(picture).toFixed(2)} picture={picture} {...look} />
            </button>
          ))}
        </div>
      </div>
      <Placeholder text={sweep.problem.value || (shown ? "" : "Reconstructing")} />
    </section>
  );
}
