import { signal } from "@preact/signals";
import type { JSX } from "preact";
import { binFactor, shape, voxelSize } from "../model/daemon";
import { type Cut, type Rect, sceneToBlock } from "../model/geometry";
import { downloadSlice } from "../model/saving";
import { removeSlice, selected, type Slice, slices } from "../model/slices";
import { draft, drawing, marks } from "../model/steering";
import { FlatView } from "./flat_view";
import { voxelText } from "./format";
import { IconButton, Placeholder, Slider } from "./widgets";

/** The slice whose pane takes the place of all others and of the scene. */
export const enlarged = signal<Slice>();

function Picture({ slice, cut }: { slice: Slice; cut: Cut }): JSX.Element {
  const { overview, detail } = slice;
  const layers = [overview.painted.value, detail.fits(cut) ? detail.painted.value : undefined];
  const outlines = marks.value.flatMap(({ box, ...rest }) => {
    const rect = cut.outline(box);
    return rect ? [{ rect, ...rest }] : [];
  });
  const onRectangle = (rect: Rect): void => {
    draft.value = sceneToBlock(cut.extrude(rect), cut.shape, binFactor.value) ?? draft.value;
  };
  return (
    <FlatView
      label="Picture"
      bounds={cut.bounds}
      layers={layers.filter((layer) => layer !== undefined)}
      micrometres={voxelSize.value}
      describe={(point) => voxelText(cut.voxelAt(point))}
      outlines={outlines}
      onRectangle={drawing.value ? onRectangle : undefined}
      viewport={slice.viewport}
    />
  );
}

function SlicePane({ slice }: { slice: Slice }): JSX.Element {
  const cut = slice.cut.value;
  const big = enlarged.value === slice;
  const direction = cut?.axis === "Y" ? -1 : 1; // The slider goes the way that the index does.
  const remove = (): void => {
    if (big) enlarged.value = undefined;
    removeSlice(slice);
  };
  return (
    <section
      class={`pane slice ${selected.value === slice ? "selected" : ""} ${big ? "enlarged" : ""}`}
      aria-label={`Slice ${slice.home}`}
      style={{ "--slice": slice.colour }}
      onPointerDown={() => (selected.value = slice)}
    >
      <header>
        <h2>{cut && !cut.axis ? "Oblique" : slice.home}</h2>
        <span class="place">{cut?.label}</span>
        {cut && (
          <Slider
            label="Position"
            min={-cut.reach}
            max={cut.reach}
            step={1}
            value={direction * cut.offset}
            onInput={(offset) => (slice.pose.value = cut.withOffset(direction * offset))}
          />
        )}
        <span class="tools">
          {cut && !cut.axis && (
            <IconButton icon="undo" label="Straighten" onClick={() => slice.straighten()} />
          )}
          {cut && (
            <IconButton icon="save" label="Save as TIFF" onClick={() => void downloadSlice(cut)} />
          )}
          <IconButton
            icon={big ? "shrink" : "enlarge"}
            label={big ? "Shrink" : "Enlarge"}
            onClick={() => (enlarged.value = big ? undefined : slice)}
          />
          <IconButton icon="close" label="Remove" onClick={remove} />
        </span>
      </header>
      {cut && <Picture slice={slice} cut={cut} />}
      {!slice.overview.painted.value && (
        <Placeholder text={shape.value ? slice.overview.problem.value : "No picture yet"} />
      )}
    </section>
  );
}

export function SlicePanes(): JSX.Element {
  return (
    <div class={`slices of-${slices.value.length}`}>
      {slices.value.map((slice) => (
        <SlicePane key={slice.colour} slice={slice} />
      ))}
    </div>
  );
}
