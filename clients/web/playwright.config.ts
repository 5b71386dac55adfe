import { defineConfig } from "@playwright/test";

export default defineConfig({
  testDir: "tests",
  workers: 1,
  timeout: 120_000,
  expect: { timeout: 30_000 },
  forbidOnly: true,
  reporter: "list",
  use: {
    viewport: { width: 1280, height: 720 },
    screenshot: "only-on-failure",
    launchOptions: {
      executablePath: process.env.HALFTURN_CHROMIUM || undefined,
      args: ["--enable-unsafe-swiftshader", "--disable-quic", "--no-proxy-server"],
    },
  },
});
