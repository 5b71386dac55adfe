import { expect } from "@playwright/test";
import { test } from "./viewer";

const OFF_CENTRE = "--rows 8 --columns 96 --phantom discs --rotation-axis 41";

test("the slider mends a wrong axis", async ({ lab, viewer }) => {
  await lab.serve();
  await lab.scan(OFF_CENTRE);
  await viewer.openWithPictures();
  // The field's radius is 41.5 pixels. Just inside the densest disc's edge it holds 1.6 per radius.
  const share = 41.5 / 48;
  const error = async () => {
    let worst = 0;
    for (const x of [-0.01, 0.17]) {
      const [value] = await viewer.probe("Slice Z", [x * share, -0.56 * share]);
      worst = Math.max(worst, Math.abs(value / (1.6 / 41.5) - 1));
    }
    return worst;
  };
  expect(await error()).toBeGreaterThan(0.3);

  await viewer.page.getByRole("slider", { name: "Axis slider" }).fill("41");

  await expect.poll(error).toBeLessThan(0.1);
  expect((await lab.status()).settings.rotation_axis).toBe(41);
  await viewer.click("Axis higher");
  await expect.poll(async () => (await lab.status()).settings.rotation_axis).toBe(41.25);
});

test("every setting has a control that follows the daemon", async ({ lab, viewer }) => {
  await lab.serve();
  await lab.scan();
  await viewer.openWithPictures();
  const { page } = viewer;
  const names = Object.keys((await lab.status()).settings);
  expect(names).toContain("fbp_filter");
  for (const name of names.filter((one) => !one.startsWith("rotation_axis"))) {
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
