import { expect } from "@playwright/test";
import { test, Viewer } from "./viewer";

test("a pane shows true attenuation, the right way round", async ({ lab, viewer }) => {
  await lab.serve("--pixel-size 10");
  await lab.scan("--rows 8 --columns 96 --phantom discs");
  await viewer.openWithPictures();

  // The phantom's discs, whose attenuation is given per radius of the field: 48 pixels of 10 µm.
  for (const [x, y, attenuation] of [
    [-0.3, 0.22, 0.6],
    [0.46, 0.1, 1.0],
    [0.08, -0.56, 1.6],
  ]) {
    const [value, slice, row, column] = await viewer.probe("Slice Z", [x, y]);
    expect(value / (attenuation / 0.48)).toBeCloseTo(1, 1);
    expect(slice).toBe(4);
    expect(Math.abs(row - (47.5 - 48 * y))).toBeLessThanOrEqual(1);
    expect(Math.abs(column - (47.5 + 48 * x))).toBeLessThanOrEqual(1);
  }
  await expect(viewer.pane("Slice Z").locator("output")).toContainText("1/mm");

  const bar = viewer.pane("Slice Z").locator(".scale-bar");
  const [barBox, paneBox] = [
    await bar.boundingBox(),
    await viewer.picture("Slice Z").boundingBox(),
  ];
  const micrometres = (960 * Number(barBox?.width)) / Number(paneBox?.height);
  await expect(bar).toHaveText(`${Math.round(micrometres)} µm`);
});

test("dragging a slice in 3D changes its pixels, for this viewer alone", async ({
  lab,
  viewer,
  context,
}) => {
  await lab.serve();
  await lab.scan();
  const other = new Viewer(await context.newPage(), lab);
  await other.openWithPictures();
  await viewer.openWithPictures();
  const [mine, theirs] = [await viewer.pixels("Slice Z"), await other.pixels("Slice Z")];
  const scene = await viewer.pixels("Scene");
  await expect(viewer.pane("Slice Z")).toContainText("slice 24");

  await viewer.drag("Scene", [0.1, -0.25], [0.1, -0.05]);

  expect(await viewer.index("Slice Z")).toBeLessThan(16);
  await expect.poll(() => viewer.changed("Slice Z", mine)).toBeGreaterThan(0.01);
  await expect.poll(() => viewer.changed("Scene", scene)).toBeGreaterThan(0.03);
  await expect(other.pane("Slice Z")).toContainText("slice 24");
  expect(await other.changed("Slice Z", theirs)).toBe(0);
});

test("slices are rotated, added and removed", async ({ lab, viewer }) => {
  await lab.serve();
  await lab.scan();
  await viewer.openWithPictures();
  const watched = async () => (await lab.status()).usage.watched_slices;
  const before = await viewer.pixels("Slice Z");

  await viewer.click("Rotate");
  await viewer.drag("Scene", [0.1, -0.25], [0.1, -0.55]);
  await expect(viewer.pane("Slice Z")).toContainText(/Oblique.*tilt [23]\d°/);
  await expect.poll(() => viewer.changed("Slice Z", before)).toBeGreaterThan(0.02);
  await viewer.click("Straighten");
  await expect.poll(() => viewer.changed("Slice Z", before)).toBeLessThan(0.001);

  await viewer.click("Add a slice across Y");
  await expect(viewer.pane("Slice Y")).toHaveCount(2);
  await expect.poll(watched).toBe(4);
  await viewer.click("Remove", viewer.pane("Slice X"));
  await viewer.click("Remove", viewer.pane("Slice Z"));
  await expect.poll(watched).toBe(2);
  await viewer.page.close();
  await expect.poll(watched).toBe(0);
});

test("an oblique slice holds the values of the places that it names", async ({ lab, viewer }) => {
  await lab.serve();
  await lab.scan("--rows 48 --columns 96 --phantom discs");
  await viewer.openWithPictures();
  await viewer.click("Rotate");
  await viewer.drag("Scene", [0.1, -0.25], [0.3, -0.55]);
  await expect(viewer.pane("Slice Z")).toContainText("Oblique");

  // The widest disc: an upright cylinder of radius 0.4 and attenuation 0.6, in radii of the field.
  await expect(async () => {
    const slices = new Set<number>();
    for (let step = -8; step <= 2; ++step) {
      const [value, slice, row, column] = await viewer.probe("Slice Z", [0.07 * step, 0.2]);
      const distance = Math.hypot((column - 47.5) / 48 + 0.3, (47.5 - row) / 48 - 0.22);
      if (Math.abs(distance - 0.4) < 0.05) continue;
      expect(48 * value).toBeCloseTo(distance < 0.4 ? 0.6 : 0, 1);
      if (distance < 0.4) slices.add(slice);
    }
    expect(slices.size).toBeGreaterThan(4);
  }).toPass();
});

test("zooming in reconstructs that part at full resolution", async ({ lab, viewer }) => {
  await lab.serve();
  await lab.scan("--rows 2 --columns 1100 --phantom still");
  await viewer.openWithPictures();
  await viewer.point("Slice Z", [0.3, 0.2]);
  await viewer.page.mouse.wheel(0, -2000);

  // The overview has one value for three columns.
  const neighbours = async () => {
    const seen = new Map<number, number>();
    for (let step = 0; step < 8; ++step) {
      const [value, , , column] = await viewer.probe("Slice Z", [0.1 * step, 0]);
      seen.set(column, value);
    }
    const columns = [...seen.keys()];
    return [Math.max(...columns) - Math.min(...columns), new Set(seen.values()).size];
  };
  await expect.poll(async () => (await neighbours())[1]).toBeGreaterThanOrEqual(6);
  expect((await neighbours())[0]).toBeLessThanOrEqual(8);
  await viewer.click("Fit the picture");
  expect(Math.abs((await viewer.probe("Slice Z", [-0.9, 0]))[3] - 55)).toBeLessThan(6);
});

test("contrast, colours and the volume change the pictures", async ({ lab, viewer }) => {
  await lab.serve();
  await lab.scan();
  await viewer.openWithPictures();
  const before = await viewer.pixels("Slice Z");

  await viewer.type("High", "1000");
  await expect(viewer.page.getByRole("button", { name: "Manual" })).toHaveAttribute(
    "aria-pressed",
    "true",
  );
  await expect.poll(async () => (await viewer.pixels("Slice Z"))[60 * 160 + 80]).toBe(0);
  expect(before[60 * 160 + 80]).toBeGreaterThan(40);
  await viewer.click("Auto");
  await expect.poll(() => viewer.changed("Slice Z", before)).toBeLessThan(0.001);
  await viewer.page.getByRole("combobox", { name: "Colours" }).selectOption("inverted");
  await expect.poll(() => viewer.changed("Slice Z", before)).toBeGreaterThan(0.2);

  // With no slices, all that the scene shows beside its box is the volume.
  for (const axis of "XYZ") await viewer.click("Remove", viewer.pane(`Slice ${axis}`));
  const lit = async () => (await viewer.pixels("Scene")).filter((level) => level > 70).length;
  await viewer.click("Off");
  await expect.poll(lit).toBeLessThan(100);
  await viewer.click("Edges");
  await expect.poll(lit).toBeGreaterThan(400);
});

test("the raw frame and the sinogram show counts", async ({ lab, viewer }) => {
  await lab.serve();
  await lab.scan("--rows 48 --columns 96 --vignetting 0 --dark-counts 123 --flat-counts 5000");
  await viewer.openWithPictures();
  const centre = async (pane: string) => (await viewer.probe(pane, [0, 0]))[0];

  await expect.poll(() => centre("Sinogram")).toBeLessThan(4000);
  await expect.poll(() => centre("Frame")).toBeLessThan(4000);
  expect(await centre("Frame")).toBeGreaterThan(1500);
  await viewer.page.getByRole("combobox", { name: "Type of frame" }).selectOption("dark");
  await expect.poll(() => centre("Frame")).toBe(123);
});
