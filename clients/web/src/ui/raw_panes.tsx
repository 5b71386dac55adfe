import { useComputed } from "@preact/signals";
import type { ComponentChildren, JSX } from "preact";
import { useMemo } from "preact/hooks";
import { status } from "../model/daemon";
import type { Point } from "../model/geometry";
import { parseNumber } from "../model/numbers";
import { paint, PALETTES, type Picture, rangeOf, rectOf, sample } from "../model/picture";
import {
  chosenRow,
  detectorRows,
  frame,
  frameType,
  type Preview,
  sinogram,
  sinogramRow,
} from "../model/previews";
import { visit } from "../model/time";
import { Field } from "./field";
import { FlatView, pixelReadout } from "./flat_view";
import { bound, Placeholder, Select } from "./widgets";

interface Props {
  title: string;
  preview: Preview<Picture>;
  /** What the picture's rows are. */
  rowName: string;
  stretch?: boolean;
  children: ComponentChildren;
}

function RawPane({ title, preview, rowName, stretch, children }: Props): JSX.Element {
  const canvas = useMemo(() => document.createElement("canvas"), []);
  const pixelSize = useComputed(() => status.value?.settings?.pixelSize).value;
  const painted = useComputed(() => {
    const picture = preview.latest.value;
    return picture && paint(picture, rangeOf(sample([picture.values])), PALETTES.grey, canvas);
  }).value;
  const describe = ({ u, v }: Point): string =>
    `${rowName} ${Math.round(v)}, column ${Math.round(u)}`;
  return (
    <section class="pane raw" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <span class="tools">{children}</span>
      </header>
      <div class="tags">{visit.value && <span>Live</span>}</div>
      {painted ? (
        <FlatView
          bounds={rectOf(painted.picture.patch)}
          layers={[painted]}
          stretch={stretch}
          micrometres={pixelSize}
          readout={pixelReadout(painted.picture, describe)}
        />
      ) : (
        <Placeholder text={preview.problem.value || "No frames yet"} />
      )}
    </section>
  );
}

export function FramePane(): JSX.Element {
  return (
    <RawPane title="Frame" preview={frame} rowName="row">
      <Select label="Type of frame" {...bound(frameType)} />
    </RawPane>
  );
}

export function SinogramPane(): JSX.Element {
  const choose = (text: string): void => {
    const rules = { whole: true, least: 0, most: (detectorRows.value ?? Infinity) - 1 };
    chosenRow.value = text ? parseNumber(text, rules) : undefined;
  };
  return (
    <RawPane title="Sinogram" preview={sinogram} rowName="view" stretch>
      <span class="place">row</span>
      <Field label="Detector row" value={String(sinogramRow.value ?? "")} onCommit={choose} />
    </RawPane>
  );
}
