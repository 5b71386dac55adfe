// The slices, the volume and the boxes in 3D. It draws only when something has changed.

import { effect, signal } from "@preact/signals";
import * as three from "three";
import { OrbitControls } from "three/examples/jsm/controls/OrbitControls.js";
import { shape } from "../model/daemon";
import { contrast, palette, volumeOpacity, volumeStyle } from "../model/display";
import { sizeOf } from "../model/geometry";
import { volume } from "../model/previews";
import { selected, type Slice, slices } from "../model/slices";
import { marks } from "../model/steering";
import { drag } from "../ui/drag";
import { slide, turn } from "./gestures";
import { SliceMesh } from "./slice_mesh";
import { VolumePass } from "./volume_pass";

export const TOOLS = ["move", "rotate", "orbit"] as const;
/** What a plain drag on a slice does. */
export const tool = signal<(typeof TOOLS)[number]>("move");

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
  private cameraIsHome = true;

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
    this.orbit.addEventListener("start", () => (this.cameraIsHome = false));
    new ResizeObserver(this.resize).observe(canvas);

    this.follow(this.resetCamera);
    this.follow(this.showBoxes);
    this.follow(this.showSlices);
    this.follow(() => {
      this.volume.setVolume(volume.latest.value, contrast.value);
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
    const radius = shape.value ? sizeOf(shape.value).length() / 2 : 1;
    const halfField = Math.tan(three.MathUtils.degToRad(FIELD_DEGREES / 2));
    const distance = (0.99 * radius) / (halfField * Math.min(1, 0.95 * this.camera.aspect));
    this.camera.position.copy(HOME).multiplyScalar(distance);
    this.camera.near = radius / 20;
    this.camera.far = distance * 8;
    this.camera.updateProjectionMatrix();
    this.orbit.target.set(0, 0, 0);
    this.orbit.minDistance = radius / 2;
    this.orbit.maxDistance = distance * 4;
    this.orbit.update();
    this.cameraIsHome = true;
  };

  /** Runs `update`, and draws, whenever a signal that it reads has changed. */
  private follow(update: (() => void) | (() => () => void)): () => void {
    return effect(() => {
      this.redraw();
      return update();
    });
  }

  private readonly showBoxes = (): (() => void) => {
    const size = shape.value ? sizeOf(shape.value) : new three.Vector3();
    const whole = new three.Box3().setFromCenterAndSize(new three.Vector3(), size);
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
    const size = new three.Vector2(canvas.clientWidth, canvas.clientHeight);
    const gesture = turning ? turn(cut, camera) : slide(cut, hit.point, camera, size);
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
    this.camera.updateProjectionMatrix();
    if (this.cameraIsHome) this.resetCamera();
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
