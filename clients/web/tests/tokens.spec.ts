import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { test } from "./viewer";

const [READ, CONTROL] = ["read-0123456789abcdef", "control-0123456789abcdef"];

test("it asks for a token, and for a better one to change things", async ({ lab, viewer }) => {
  const tokens = join(lab.folder, "tokens");
  writeFileSync(tokens, `read wall ${READ}\ncontrol staff ${CONTROL}\n`);
  await lab.serve(`--tokens ${tokens}`);
  await viewer.open();
  const form = viewer.page.getByRole("form", { name: "Sign in" });
  async function signIn(token: string) {
    await form.getByLabel("Token").fill(token);
    await viewer.click("Sign in", form);
  }

  await expect(form).toContainText("needs a token");
  await signIn("mistyped");
  await expect(form).toContainText("does not know that token");
  await signIn(READ);
  await expect(viewer.reading("Source")).toHaveText("No detector");
  await viewer.open();
  await expect(viewer.reading("Source")).toHaveText("No detector");
  await expect(form).toHaveCount(0);

  await viewer.type("pixel size", "3");
  await expect(form).toContainText("may only read");
  await signIn(CONTROL);
  await expect(async () => {
    await viewer.type("pixel size", "4");
    expect(lab.log).toContain("pixel-size=4 (asked by a viewer at 127.0.0.1, token 'staff')");
  }).toPass();
});
