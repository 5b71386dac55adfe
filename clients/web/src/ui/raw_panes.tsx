import { FrameType } from "@api/acquisition";
import { useComputed } from "@preact/signals";
import type { ComponentChildren, JSX } from "preact";
import { useMemo } from "preact/hooks";
import { status } from "../model/daemon";
import type { Point } from "../model/geometry";
import { paint, PALETTES, type Picture, rangeOf, rectOf, sample } from "../model/picture";
import {
  chosenRow,
  frame,
  frameType,
  type Preview,
  sinogram,
  sinogramRow,
} from "../model/previews";
import { FlatView } from "./flat_view";
import { Field, Placeholder, Select } from "./widgets";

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
      {painted ? (
        <FlatView
          label="Picture"
          bounds={rectOf(painted.picture.patch)}
          layers={[painted]}
          stretch={stretch}
          micrometres={pixelSize}
          describe={describe}
        />
      ) : (
        <Placeholder text={preview.problem.value || "No frames yet"} />
      )}
    </section>
  );
}

const FRAME_TYPES = {
  projection: FrameType.PROJECTION,
  flat: FrameType.FLAT,
  dark: FrameType.DARK,
};
const FRAME_NAMES = ["projection", "flat", "dark"] as const;

export function FramePane(): JSX.Element {
  return (
    <RawPane title="Frame" preview={frame} rowName="row">
      <Select
        label="Type of frame"
        options={FRAME_NAMES}
        value={FRAME_NAMES.find((name) => FRAME_TYPES[name] === frameType.value) ?? "projection"}
        onChange={(name) => (frameType.value = FRAME_TYPES[name])}
      />
    </RawPane>
  );
}

export function SinogramPane(): JSX.Element {
  return (
    <RawPane title="Sinogram" preview={sinogram} rowName="view" stretch>
      <span class="place">row</span>
      <Field
        label="Detector row"
        value={String(sinogramRow.value ?? "")}
        onCommit={(text) => (chosenRow.value = /^\d+$/.test(text) ? Number(text) : undefined)}
      />
    </RawPane>
  );
}
