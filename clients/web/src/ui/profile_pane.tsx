// The values along the ruler.

import { ticks } from "d3-array";
import type { JSX } from "preact";
import { notice } from "../model/notice";
import { profile, profileProblem, removeRuler, ruler } from "../model/ruler";
import { download, placeName } from "../model/saving";
import { voxelSize } from "../model/time";
import { Axes, Plot } from "./chart";
import { length } from "./format";
import { useEscape } from "./input";
import { IconButton, Placeholder, useSize } from "./widgets";

function saveProfile(): void {
  if (!profile.value || !ruler.value) return;
  const { points, units } = profile.value;
  const rows = points.map(({ distance, voxel, value }) =>
    [distance * (voxelSize.value || 1), voxel.slice, voxel.row, voxel.column, value]
      .map((number) => Number(number.toPrecision(7)))
      .join(),
  );
  const head = `distance (${voxelSize.value ? "um" : "voxels"}),slice,row,column,value (${units})`;
  const table = new Blob([[head, ...rows, ""].join("\n")], { type: "text/csv" });
  notice.value = { text: download(`profile-${placeName(ruler.value.cut)}`, "csv", table) };
}

export function ProfilePane(): JSX.Element {
  const [frame, size] = useSize<HTMLDivElement>();
  useEscape(true, removeRuler);
  const { points = [], units = "" } = profile.value ?? {};
  const unit = voxelSize.value || 1;
  const end = (ruler.value?.length ?? 0) * unit;
  const plot = new Plot(
    size,
    10,
    [0, end || 1],
    points.map(({ value }) => value),
  );
  const marks = ticks(0, end, size.width / 90).map((place) => ({
    place,
    label: length(place / unit, voxelSize.value),
  }));
  const hint = "Drag a line in a flat pane, or press Enter in one and use the arrows";
  return (
    <section class="pane profile" aria-label="Profile">
      <header>
        <h2>Profile</h2>
        <span class="place">
          {ruler.value && `${length(ruler.value.length, voxelSize.value)} long · ${units}`}
        </span>
        <span class="tools">
          {points.length > 0 && (
            <IconButton icon="save" label="Save as CSV" onClick={saveProfile} />
          )}
          <IconButton icon="close" label="Put the ruler away" onClick={removeRuler} />
        </span>
      </header>
      <div class="flat" ref={frame}>
        {points.length > 0 && size.width > 0 && (
          <svg class="chart">
            <Axes plot={plot} marks={marks} />
            <polyline
              aria-label="Values along the line"
              points={points
                .map(({ distance, value }) => `${plot.x(distance * unit)},${plot.y(value)}`)
                .join(" ")}
            />
          </svg>
        )}
      </div>
      <Placeholder text={ruler.value?.length ? profileProblem.value : hint} />
    </section>
  );
}
