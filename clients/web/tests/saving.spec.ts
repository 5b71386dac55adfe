import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { expect } from "@playwright/test";
import { test, type Viewer } from "./viewer";

/** Other people's readers judge the files. */
function python(script: string, ...paths: string[]) {
  const program = `import sys, h5py, numpy, tifffile\n${script}`;
  const interpreter = process.env.PYTHON ?? "/usr/bin/python3";
  return execFileSync(interpreter, ["-c", program, ...paths], { encoding: "utf8" }).trim();
}

async function downloaded(viewer: Viewer, click: () => Promise<void>) {
  const [download] = await Promise.all([viewer.page.waitForEvent("download"), click()]);
  return download.path();
}

test("saved slices and volumes are those of the command line", async ({ lab, viewer }) => {
  await lab.serve(`--data-dir ${lab.folder}/data --pixel-size 0.65`);
  await lab.scan("--rows 40 --columns 97 --phantom still");
  await viewer.openWithPictures();
  await lab.cli(`volume --output ${lab.folder}/volume.h5`);
  const slices = [];
  for (const axis of "ZYX") {
    const pane = viewer.pane(`Slice ${axis}`);
    slices.push(await downloaded(viewer, () => viewer.click("Save as TIFF", pane)));
  }
  const stack = await downloaded(viewer, () => viewer.click("Download volume"));
  await viewer.click("Save volume");
  await expect(viewer.page.getByText(`Saved ${lab.folder}/data/volume-`)).toBeVisible();
  const [stored] = readdirSync(`${lab.folder}/data`).filter((name) => name.startsWith("volume-"));

  const script = `
truth, stored = (h5py.File(path)["exchange/data"][:] for path in sys.argv[1:3])
wanted = [truth, truth, truth[20], truth[:, 48], truth[:, :, 48]]
for got, want in zip([stored, *map(tifffile.imread, sys.argv[3:])], wanted, strict=True):
    print(got.shape == want.shape and numpy.linalg.norm(got - want) < 0.02 * numpy.linalg.norm(want))`;
  const files = [`${lab.folder}/volume.h5`, `${lab.folder}/data/${stored}`, stack, ...slices];
  expect(python(script, ...files).split("\n")).toEqual(Array(5).fill("True"));

  const scale = `
file = tifffile.TiffFile(sys.argv[1])
pixels, length = file.pages[0].tags["XResolution"].value
print(round(length / pixels, 6), file.imagej_metadata["spacing"], file.imagej_metadata["unit"])`;
  expect(python(scale, stack)).toBe("0.65 0.65 micron");
});

test("Record writes the frames that come while it runs", async ({ lab, viewer }) => {
  await lab.serve(`--data-dir ${lab.folder}/data`);
  await viewer.open();
  await viewer.click("Record");
  await expect(viewer.page.getByText("Recording to")).toBeVisible();
  await lab.scan();
  await viewer.click("Stop · 90");

  const notice = viewer.page.getByText("Recorded 90 projections");
  const path = (await notice.textContent())?.split(": ")[1] ?? "";
  expect(python(`print(h5py.File(sys.argv[1])["exchange/data"].shape)`, path)).toBe("(90, 48, 96)");
});

test("a daemon without a folder says why it cannot record", async ({ lab, viewer }) => {
  await lab.serve();
  await viewer.open();
  await viewer.click("Record");
  await expect(viewer.page.getByRole("alert")).toContainText("--data-dir");
  await expect(viewer.page.getByRole("button", { name: "Save volume" })).toHaveCount(0);
});
