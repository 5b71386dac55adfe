import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { waitingFor } from "../model/daemon";
import { volumeStyle } from "../model/display";
import { addSlice, MAX_SLICES, slices } from "../model/slices";
import { grid } from "../model/time";
import { Scene, tool } from "../scene/scene";
import { bound, IconButton, Placeholder, Segments } from "./widgets";

const HINTS = {
  move: "Drag a slice to move it · Shift-drag to rotate it · Drag beside it to orbit",
  rotate: "Drag a slice to rotate it · Shift-drag to move it · Drag beside it to orbit",
  orbit: "Drag to orbit · Shift-drag to pan · Scroll to zoom",
};

export function ScenePane(): JSX.Element {
  const canvas = useRef<HTMLCanvasElement>(null);
  const scene = useSignal<Scene>();
  const failure = useSignal("");
  useEffect(() => {
    try {
      if (canvas.current) scene.value = new Scene(canvas.current);
    } catch (error) {
      console.warn(error);
      failure.value = "This browser has no WebGL 2, so there is no 3D scene. All else works.";
      volumeStyle.value = "off";
    }
  }, []);
  const size = grid.value?.shape;
  return (
    <section class="pane scene" aria-label="Scene">
      <header>
        <h2>3D</h2>
        <span class="place">{size && `${size.slices} × ${size.rows} × ${size.columns}`}</span>
        <span class="tools">
          <Segments label="Drag" {...bound(tool)} />
          <div class="segments">
            {(["X", "Y", "Z"] as const).map((axis) => (
              <button
                type="button"
                aria-label={`Add a slice across ${axis}`}
                title={`Add a slice across ${axis}`}
                disabled={slices.value.length >= MAX_SLICES}
                onClick={() => addSlice(axis)}
              >
                +{axis}
              </button>
            ))}
          </div>
          <IconButton
            icon="fit"
            label="Reset the view"
            onClick={() => scene.value?.resetCamera()}
          />
        </span>
      </header>
      <div class="flat">
        <canvas ref={canvas} role="application" tabindex={0} aria-label="Slices and volume in 3D" />
        {size && scene.value && <p class="hint">{HINTS[tool.value]}</p>}
      </div>
      <Placeholder text={waitingFor.value || failure.value} />
    </section>
  );
}
