// The slices, the volume and the boxes in 3D. It draws only when something has changed.

import { computed, effect, signal } from "@preact/signals";
import * as three from "three";
import { OrbitControls } from "three/examples/jsm/controls/OrbitControls.js";
import { steady } from "../api/tasks";
import { contrastFor, palette, volumeOpacity, volumeStyle } from "../model/display";
import { marks } from "../model/events";
import { sizeOf } from "../model/geometry";
import { choiceOf, keptSignal, readNumbers, writeNumbers } from "../model/link";
import { volume } from "../model/previews";
import type { Slice } from "../model/slice";
import { selected, slices } from "../model/slices";
import { grid } from "../model/time";
import { drag } from "../ui/drag";
import { arrows, onKeys, zoomKeys } from "../ui/input";
import { slide, turn } from "./gestures";
import { SliceMesh } from "./slice_mesh";
import { VolumePass } from "./volume_pass";

/** What a plain drag on a slice does. */
export const tool = choiceOf(["move", "rotate", "orbit"]);

/** Where the camera is and what it looks at, in radii of the volume. Nothing: at home. */
const viewpoint = keptSignal("camera", (text) => readNumbers(text, 6), writeNumbers);

const size = steady(() => (grid.value ? sizeOf(grid.value.shape) : new three.Vector3()));
const radius = computed(() => size.value.length() / 2 || 1);

const HOME = new three.Vector3(0.52, -0.7, 0.49).normalize();
const FIELD_DEGREES = 24;
/** Without a graphics card, this much time between frames keeps the rest of the page responsive. */
const SOFTWARE_PAUSE_MS = 120;

function drawsInSoftware(renderer: three.WebGLRenderer): boolean {
  const gl = renderer.getContext();
  const info = gl.getExtension("WEBGL_debug_renderer_info");
  const name = String(gl.getParameter(info?.UNMASKED_RENDERER_WEBGL ?? gl.RENDERER));
  return /swiftshader|llvmpipe|software|basic render/i.test(name);
}

/** It lasts as long as the page. Its constructor throws where there is no WebGL 2. */
export class Scene {
  private readonly renderer: three.WebGLRenderer;
  private readonly software: boolean;
  private readonly root = new three.Scene();
  private readonly camera = new three.PerspectiveCamera(FIELD_DEGREES);
  private readonly orbit: OrbitControls;
  private readonly volume = new VolumePass();
  private readonly meshes = new Map<Slice, SliceMesh>();
  private readonly hovered = signal<Slice>();
  private pending = false;
  private drawnAt = 0;

  constructor(private readonly canvas: HTMLCanvasElement) {
    this.renderer = new three.WebGLRenderer({ canvas, antialias: true, alpha: true });
    this.software = drawsInSoftware(this.renderer);
    this.volume.overlay.renderOrder = -1; // Before the lines, which are transparent too.
    this.root.add(this.volume.overlay);
    this.camera.up.set(0, 0, 1);

    // Listens before the orbit does, so as to take drags that begin on a slice away from it.
    canvas.addEventListener("pointerdown", this.grab);
    canvas.addEventListener("pointermove", (event) => {
      if (!event.buttons) this.hovered.value = this.pick(event)?.slice;
    });
    canvas.addEventListener("pointerleave", () => (this.hovered.value = undefined));
    canvas.addEventListener("webglcontextrestored", this.remarch);
    this.orbit = new OrbitControls(this.camera, canvas);
    this.orbit.addEventListener("change", this.remarch);
    this.orbit.addEventListener("end", this.keepCamera);
    canvas.addEventListener("keydown", this.onKeyDown);
    new ResizeObserver(this.resize).observe(canvas);

    this.follow(this.placeCamera);
    this.follow(this.showBoxes);
    this.follow(this.showSlices);
    this.follow(() => {
      const latest = volume.latest.value;
      this.volume.setVolume(latest, contrastFor(latest?.header.provenance));
    });
    this.follow(() => {
      this.volume.setLook(palette.value, volumeStyle.value === "edges", volumeOpacity.value);
    });
    this.follow(() => {
      this.volume.setCuts(slices.value.flatMap((slice) => slice.cut.value ?? []));
    });
    effect(() => {
      canvas.style.cursor = this.hovered.value ? "grab" : "";
    });
  }

  readonly resetCamera = (): void => {
    viewpoint.value = undefined;
  };

  private readonly placeCamera = (): void => {
    const { camera, orbit } = this;
    const halfField = Math.tan(three.MathUtils.degToRad(FIELD_DEGREES / 2));
    const distance = 0.99 / (halfField * Math.min(1, 0.95 * camera.aspect));
    const numbers = viewpoint.value ?? [...HOME.clone().multiplyScalar(distance), 0, 0, 0];
    camera.position.fromArray(numbers).multiplyScalar(radius.value);
    camera.near = radius.value / 20;
    camera.far = radius.value * distance * 8;
    camera.updateProjectionMatrix();
    orbit.target.fromArray(numbers, 3).multiplyScalar(radius.value);
    orbit.minDistance = radius.value / 2;
    orbit.maxDistance = radius.value * distance * 4;
    orbit.update();
  };

  private readonly keepCamera = (): void => {
    const numbers = [...this.camera.position, ...this.orbit.target];
    viewpoint.value = numbers.map((value) => Number((value / radius.value).toFixed(3)));
  };

  private readonly onKeyDown = (event: KeyboardEvent): void => {
    const { camera, orbit } = this;
    const move = (change: (arm: three.Vector3) => three.Vector3): void => {
      change(camera.position.sub(orbit.target)).add(orbit.target);
      orbit.update();
      this.keepCamera();
    };
    const step = three.MathUtils.degToRad(event.shiftKey ? 15 : 5);
    const across = new three.Vector3(1, 0, 0).applyQuaternion(camera.quaternion);
    const swing = (right: number, down: number): void => {
      const polar = orbit.getPolarAngle();
      const lower = three.MathUtils.clamp(polar + down * step, 0.01, Math.PI - 0.01) - polar;
      move((arm) => arm.applyAxisAngle(across, lower).applyAxisAngle(camera.up, right * step));
    };
    const zoom = (times: number): void => move((arm) => arm.divideScalar(times));
    onKeys(event, { ...arrows(swing), ...zoomKeys(zoom, this.resetCamera) });
  };

  /** Runs `update`, and draws, whenever a signal that it reads has changed. */
  private follow(update: (() => void) | (() => () => void)): () => void {
    return effect(() => {
      this.redraw();
      return update();
    });
  }

  private readonly showBoxes = (): (() => void) => {
    const whole = new three.Box3().setFromCenterAndSize(new three.Vector3(), size.value);
    const helpers = [{ box: whole, colour: "#2f3945" }, ...marks.value].map(({ box, colour }) => {
      const helper = new three.Box3Helper(box, colour);
      Object.assign(helper.material, { transparent: true, depthTest: box === whole });
      return helper;
    });
    this.root.add(...helpers);
    return () => {
      this.root.remove(...helpers);
      for (const helper of helpers) helper.dispose();
    };
  };

  private readonly showSlices = (): (() => void) => {
    const stops = slices.value.flatMap((slice) => {
      const mesh = new SliceMesh(slice.colour);
      this.meshes.set(slice, mesh);
      this.root.add(mesh);
      return [
        this.follow(() => {
          mesh.show(slice.cut.value, slice.overview.painted.value);
        }),
        this.follow(() => {
          mesh.highlight(slice === (this.hovered.value ?? selected.value));
        }),
      ];
    });
    return () => {
      for (const stop of stops) stop();
      for (const mesh of this.meshes.values()) mesh.removeFromParent().dispose();
      this.meshes.clear();
    };
  };

  private pick(event: PointerEvent): { slice: Slice; point: three.Vector3 } | undefined {
    if (tool.value === "orbit") return undefined;
    const { clientWidth, clientHeight } = this.canvas;
    const x = (2 * event.offsetX) / clientWidth - 1;
    const y = 1 - (2 * event.offsetY) / clientHeight;
    const caster = new three.Raycaster();
    caster.setFromCamera(new three.Vector2(x, y), this.camera);
    return [...this.meshes]
      .flatMap(([slice, { face }]) =>
        caster.intersectObject(face).map((hit) => ({ slice, ...hit })),
      )
      .sort((a, b) => a.distance - b.distance)[0];
  }

  private readonly grab = (down: PointerEvent): void => {
    const hit = down.button === 1 ? undefined : this.pick(down);
    const cut = hit?.slice.cut.value;
    if (!hit || !cut) return;
    down.stopImmediatePropagation();
    selected.value = hit.slice;
    const { canvas, camera } = this;
    const turning = (down.shiftKey || down.button === 2) !== (tool.value === "rotate");
    const extent = new three.Vector2(canvas.clientWidth, canvas.clientHeight);
    const gesture = turning ? turn(cut, camera) : slide(cut, hit.point, camera, extent);
    drag(down, (x, y) => (hit.slice.pose.value = gesture(new three.Vector2(x, y))));
  };

  private readonly resize = (): void => {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (!width || !height) return;
    this.renderer.setPixelRatio(this.software ? 1 : devicePixelRatio);
    this.renderer.setSize(width, height, false);
    const fineness = this.software ? 0.6 : 1;
    this.volume.resize(width * fineness, height * fineness);
    this.camera.aspect = width / height;
    this.placeCamera();
    this.redraw();
  };

  private readonly remarch = (): void => {
    this.volume.invalidate();
    this.redraw();
  };

  private redraw(): void {
    if (this.pending) return;
    this.pending = true;
    const draw = (): void => {
      this.pending = false;
      if (!this.canvas.clientWidth) return;
      this.volume.update(this.renderer, this.camera);
      this.renderer.render(this.root, this.camera);
      this.drawnAt = performance.now();
    };
    const pause = this.software ? this.drawnAt + SOFTWARE_PAUSE_MS - performance.now() : 0;
    if (pause > 0) setTimeout(() => requestAnimationFrame(draw), pause);
    else requestAnimationFrame(draw);
  }
}
