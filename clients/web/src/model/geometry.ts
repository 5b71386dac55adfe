// The scene's frame is in voxels from the volume's centre: x along columns, y against rows, and z
// against slices, so that the detector's first row is on top and nothing is mirrored.

import { Box3, MathUtils, Vector3 } from "three";

export interface Shape {
  slices: number;
  rows: number;
  columns: number;
}

export interface Voxel {
  slice: number;
  row: number;
  column: number;
}

export interface Block {
  first: Voxel;
  shape: Shape;
}

/** A point in a flat picture: `u` to the right and `v` downwards. */
export interface Point {
  u: number;
  v: number;
}

export interface Rect extends Point {
  width: number;
  height: number;
}

/** Square pixels of edge `step`, the first of them with its corner at (u, v). */
export interface Patch extends Point {
  step: number;
  rows: number;
  columns: number;
}

/** Where a slice lies, whatever the crop and binning. */
export interface Pose {
  /** A point of the plane, as a share of the volume's size along each axis. */
  anchor: Vector3;
  /** Unit vectors along the picture's edges. */
  right: Vector3;
  down: Vector3;
}

export type AxisName = "X" | "Y" | "Z";

/** Seen as the API's planes across these axes are. */
export function axisPose(axis: AxisName, anchor = new Vector3()): Pose {
  return {
    anchor,
    right: axis === "X" ? new Vector3(0, -1, 0) : new Vector3(1, 0, 0),
    down: axis === "Z" ? new Vector3(0, -1, 0) : new Vector3(0, 0, -1),
  };
}

export function sizeOf(shape: Shape): Vector3 {
  return new Vector3(shape.columns, shape.rows, shape.slices);
}

function stepOf({ x, y, z }: Vector3): Voxel {
  return { slice: -z, row: -y, column: x };
}

export function toVoxel(point: Vector3, shape: Shape): Voxel {
  return {
    slice: (shape.slices - 1) / 2 - point.z,
    row: (shape.rows - 1) / 2 - point.y,
    column: (shape.columns - 1) / 2 + point.x,
  };
}

/** `factor` is how many of the given voxels lie along one of the volume's. */
export function toScene({ slice, row, column }: Voxel, shape: Shape, factor = 1): Vector3 {
  return new Vector3(
    (column + 0.5) / factor - shape.columns / 2,
    shape.rows / 2 - (row + 0.5) / factor,
    shape.slices / 2 - (slice + 0.5) / factor,
  );
}

export function blockToScene({ first, shape: edges }: Block, shape: Shape, factor: number): Box3 {
  const corner = (share: number): Vector3 => {
    const slice = first.slice - 0.5 + share * edges.slices;
    const row = first.row - 0.5 + share * edges.rows;
    const column = first.column - 0.5 + share * edges.columns;
    return toScene({ slice, row, column }, shape, factor);
  };
  return new Box3().setFromPoints([corner(0), corner(1)]);
}

/** The part of `box` within the volume, in whole voxels, or nothing where that is empty. */
export function sceneToBlock(box: Box3, shape: Shape, factor: number): Block | undefined {
  const size = sizeOf(shape);
  const corner = ({ x, y, z }: Vector3): Vector3 =>
    new Vector3(x, -y, -z)
      .addScaledVector(size, 0.5)
      .clamp(new Vector3(), size)
      .multiplyScalar(factor)
      .round();
  const { min, max } = new Box3().setFromPoints([corner(box.min), corner(box.max)]);
  const edges = max.sub(min);
  if (edges.x * edges.y * edges.z === 0) return undefined;
  return {
    first: { slice: min.z, row: min.y, column: min.x },
    shape: { slices: edges.z, rows: edges.y, columns: edges.x },
  };
}

/** How long a box of this size is when seen along a unit vector. */
function lengthAlong({ x, y, z }: Vector3, size: Vector3): number {
  return Math.abs(x) * size.x + Math.abs(y) * size.y + Math.abs(z) * size.z;
}

/** A pose in a volume of a certain shape. (u, v) count from the point nearest to its centre. */
export class Cut {
  /** Points away from who looks at the picture. */
  readonly normal: Vector3;
  /** Nothing where the plane is oblique. */
  readonly axis?: AxisName;
  /** From the volume's centre, along the normal. An axis plane runs through voxel centres. */
  readonly offset: number;
  /** The greatest offset, either way. */
  readonly reach: number;
  /** Holds the volume's part of the plane, at any offset. */
  readonly bounds: Rect;

  constructor(
    readonly pose: Pose,
    readonly shape: Shape,
  ) {
    const size = sizeOf(shape);
    this.normal = pose.right.clone().cross(pose.down);
    this.axis = (["X", "Y", "Z"] as const).find(
      (_, index) => Math.abs(this.normal.getComponent(index)) > 1 - 1e-9,
    );
    this.reach = (lengthAlong(this.normal, size) - 1) / 2;
    const offset = pose.anchor.clone().multiply(size).dot(this.normal);
    const within = MathUtils.clamp(offset, -this.reach, this.reach);
    // Halfway between two voxels it takes the higher index, as the API's middle planes do.
    const sign = this.axis === "X" ? this.normal.x : -this.normal.y - this.normal.z;
    this.offset = this.axis ? sign * (Math.round(sign * within + this.reach) - this.reach) : within;
    const width = Math.ceil(lengthAlong(pose.right, size) - 1e-6);
    const height = Math.ceil(lengthAlong(pose.down, size) - 1e-6);
    this.bounds = { u: -width / 2, v: -height / 2, width, height };
  }

  pointAt({ u, v }: Point): Vector3 {
    return this.normal
      .clone()
      .multiplyScalar(this.offset)
      .addScaledVector(this.pose.right, u)
      .addScaledVector(this.pose.down, v);
  }

  voxelAt(point: Point): Voxel {
    return toVoxel(this.pointAt(point), this.shape);
  }

  /** The pose moved along its normal, no further than the volume goes. */
  withOffset(offset: number): Pose {
    const size = sizeOf(this.shape);
    const point = this.pose.anchor.clone().multiply(size);
    const move = MathUtils.clamp(offset, -this.reach, this.reach) - point.dot(this.normal);
    return { ...this.pose, anchor: point.addScaledVector(this.normal, move).divide(size) };
  }

  /** The pixels that cover the plane's part of `rect`. With a step of 1 they are the voxels. */
  patch(rect: Rect, step: number): Patch | undefined {
    const { bounds } = this;
    const cover = (start: number, length: number, edge: number): [number, number] => {
      const first = Math.max(0, Math.floor(start / step));
      return [first * step, Math.ceil(Math.min(start + length, edge) / step) - first];
    };
    const [u, columns] = cover(rect.u - bounds.u, rect.width, bounds.width);
    const [v, rows] = cover(rect.v - bounds.v, rect.height, bounds.height);
    if (rows < 1 || columns < 1) return undefined;
    return { u: bounds.u + u, v: bounds.v + v, step, rows, columns };
  }

  /** As the API's Plane. */
  plane({ u, v, step, rows, columns }: Patch): PlaneSpec {
    return {
      origin: this.voxelAt({ u: u + step / 2, v: v + step / 2 }),
      rowStep: stepOf(this.pose.down.clone().multiplyScalar(step)),
      columnStep: stepOf(this.pose.right.clone().multiplyScalar(step)),
      rows,
      columns,
    };
  }

  /** Where a box shows in the picture, or nothing where the plane misses it. */
  outline(box: Box3): Rect | undefined {
    const centre = box.getCenter(new Vector3());
    const size = box.getSize(new Vector3());
    const distance = Math.abs(centre.dot(this.normal) - this.offset);
    if (distance > lengthAlong(this.normal, size) / 2) return undefined;
    const { right, down } = this.pose;
    const [width, height] = [lengthAlong(right, size), lengthAlong(down, size)];
    return { u: centre.dot(right) - width / 2, v: centre.dot(down) - height / 2, width, height };
  }

  /** The box around a rectangle that reaches as deep as its shorter edge is long. */
  extrude({ u, v, width, height }: Rect): Box3 {
    const { right, down } = this.pose;
    const absolute = ({ x, y, z }: Vector3): Vector3 =>
      new Vector3(Math.abs(x), Math.abs(y), Math.abs(z));
    const size = absolute(right)
      .multiplyScalar(width)
      .addScaledVector(absolute(down), height)
      .addScaledVector(absolute(this.normal), Math.min(width, height));
    const centre = this.pointAt({ u: u + width / 2, v: v + height / 2 });
    return new Box3().setFromCenterAndSize(centre, size);
  }

  /** Such as "slice 48". */
  get label(): string {
    if (!this.axis) {
      const tilt = MathUtils.radToDeg(Math.acos(Math.abs(this.normal.z)));
      return `tilt ${tilt.toFixed(0)}°, offset ${this.offset.toFixed(0)}`;
    }
    const name = ({ X: "column", Y: "row", Z: "slice" } as const)[this.axis];
    return `${name} ${Math.round(this.voxelAt({ u: 0, v: 0 })[name])}`;
  }
}

export interface PlaneSpec {
  origin: Voxel;
  rowStep: Voxel;
  columnStep: Voxel;
  rows: number;
  columns: number;
}
