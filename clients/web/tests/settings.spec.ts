import { expect } from "@playwright/test";
import { test, type Viewer } from "./viewer";

const OFF_CENTRE = "--rows 8 --columns 96 --phantom discs --rotation-axis 41";

/** Just inside the densest disc's edge, which holds 1.6 per field radius of 41.5 pixels. */
async function edgeError(viewer: Viewer, pane: string) {
  let worst = 0;
  for (const x of [-0.01, 0.17]) {
    const [value] = await viewer.probe(pane, [(x * 41.5) / 48, (-0.56 * 41.5) / 48]);
    worst = Math.max(worst, Math.abs(value / (1.6 / 41.5) - 1));
  }
  return worst;
}

test("the slider mends a wrong axis", async ({ lab, viewer }) => {
  await lab.serve();
  await lab.scan(OFF_CENTRE);
  await viewer.openWithPictures();
  const error = () => edgeError(viewer, "Slice Z");
  expect(await error()).toBeGreaterThan(0.3);

  await viewer.page.getByRole("slider", { name: "Axis slider" }).fill("41");

  await expect.poll(error).toBeLessThan(0.1);
  expect((await lab.status()).settings.rotation_axis).toBe(41);
  await viewer.click("Axis higher");
  await expect.poll(async () => (await lab.status()).settings.rotation_axis).toBe(41.25);
});

test("Find mends a wrong axis, or says why it cannot", async ({ lab, viewer }) => {
  await lab.serve();
  await lab.scan(OFF_CENTRE);
  await viewer.openWithPictures();

  await viewer.click("Find");
  await expect(viewer.pane("Rotation axis")).toContainText("Found, confidence");
  await expect.poll(async () => (await lab.status()).settings.rotation_axis).toBeCloseTo(41, 0);

  const { settings_revision: revision } = await lab.status();
  await lab.simulate("--rows 8 --columns 96 --projections 20 --rate 0");
  await expect(viewer.reading("Coverage")).toHaveText(/^2\d%/);
  await viewer.click("Find");
  await expect(viewer.pane("Rotation axis").getByRole("alert")).toContainText(/\w+ \w+/);
  expect((await lab.status()).settings_revision).toBe(revision);
});

test("typing auto has the axis tracked, until it is set by hand", async ({ lab, viewer }) => {
  await lab.serve();
  await lab.scan(OFF_CENTRE);
  await viewer.openWithPictures();

  await viewer.type("Axis column", "auto");
  await expect(viewer.pane("Rotation axis")).toContainText("Tracked");
  await expect.poll(() => edgeError(viewer, "Slice Z")).toBeLessThan(0.1);
  await viewer.type("Axis column", "44");
  await expect(viewer.pane("Rotation axis")).not.toContainText("Tracked");
  expect((await lab.status()).settings.rotation_axis_auto).toBe("manual");
});

test("a sweep shows many axes, and changes nothing until one is used", async ({ lab, viewer }) => {
  await lab.serve();
  await lab.scan(OFF_CENTRE);
  await viewer.openWithPictures();
  const sweep = viewer.pane("Sweep");

  await viewer.click("Sweep");
  await expect(sweep.getByRole("button", { name: /^Axis / })).toHaveCount(25);
  expect(await edgeError(viewer, "Sweep")).toBeGreaterThan(0.3);
  await viewer.click("Axis 41.5");
  await sweep.getByRole("combobox").selectOption("0.5");
  await viewer.click("Axis 41");
  expect(await edgeError(viewer, "Sweep")).toBeLessThan(0.1);
  expect((await lab.status()).settings_revision).toBe(1);

  await viewer.click("Use 41.00");
  await expect(sweep).toHaveCount(0);
  await expect.poll(() => edgeError(viewer, "Slice Z")).toBeLessThan(0.1);
  expect((await lab.status()).settings.rotation_axis).toBe(41);
});

test("every setting has a control that follows the daemon", async ({ lab, viewer }) => {
  await lab.serve();
  await lab.scan();
  await viewer.openWithPictures();
  const { page } = viewer;
  const names = Object.keys((await lab.status()).settings);
  expect(names).toContain("fbp_filter");
  for (const name of names.filter((one) => one !== "rotation_axis")) {
    await expect(page.getByRole("group", { name, exact: true })).toHaveCount(1);
  }

  await page.getByRole("combobox", { name: "fbp filter" }).selectOption("hann");
  await page.getByRole("checkbox", { name: "circle mask" }).click();
  await viewer.type("binning", "1");
  await expect(viewer.pane("Scene")).toContainText("24 × 48 × 48");
  const { settings } = await lab.status();
  expect(settings).toMatchObject({ fbp_filter: "hann", circle_mask: false, binning: 1 });
  await expect(page.getByRole("checkbox", { name: "circle mask" })).not.toBeChecked();
  expect(lab.log).toContain("binning=1 (asked by a viewer at 127.0.0.1)");

  await lab.cli("set --fbp-filter parzen");
  await expect(page.getByRole("combobox", { name: "fbp filter" })).toHaveValue("parzen");
  await viewer.click("Default", page.getByRole("group", { name: "binning", exact: true }));
  await expect(viewer.pane("Scene")).toContainText("48 × 96 × 96");
});

test("a refusal shows at its control, as text", async ({ lab, viewer }) => {
  await lab.serve();
  await lab.scan();
  await viewer.openWithPictures();
  const binning = viewer.page.getByRole("group", { name: "binning", exact: true });

  await viewer.type("binning", "9");
  await expect(binning.getByRole("alert")).toContainText(/binning.*9/);
  await expect(binning.getByRole("textbox")).toHaveValue("0");
  await viewer.type("binning", "<b>2</b>");
  await expect(binning.getByRole("alert")).toHaveText("'<b>2</b>' is not a whole number");
  await viewer.type("Axis column", "500");
  await expect(viewer.pane("Rotation axis").getByRole("alert")).toContainText("rotation-axis");
  expect((await lab.status()).settings_revision).toBe(1);

  await viewer.type("binning", "1");
  await expect(viewer.page.getByRole("alert")).toHaveCount(0);
});
