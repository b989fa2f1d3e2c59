import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { defineConfig } from "@playwright/test";

/** $CHROMIUM, or else a Chromium on PATH, or else Playwright's own. */
function chromium(): string | undefined {
  const directories = (process.env.PATH ?? "").split(delimiter);
  const names = ["chromium", "chromium-browser", "google-chrome"];
  return (
    process.env.CHROMIUM ??
    names.flatMap((name) => directories.map((directory) => join(directory, name))).find(existsSync)
  );
}

export default defineConfig({
  globalSetup: "./e2e/support/programs.ts",
  forbidOnly: true,
  fullyParallel: true,
  workers: 2,
  timeout: 180_000,
  expect: { timeout: 30_000 },
  reporter: "list",
  use: {
    viewport: { width: 1360, height: 860 },
    actionTimeout: 30_000,
    screenshot: "only-on-failure",
    // Spinners would keep a software renderer busy.
    reducedMotion: "reduce",
    launchOptions: {
      executablePath: chromium(),
      args: [
        "--disable-gpu",
        "--disable-quic",
        // No name is looked up. The one that is mapped gives a page on plain HTTP that is not localhost.
        "--host-resolver-rules=MAP belay.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
      ],
    },
  },
  projects: [
    { name: "e2e", testDir: "e2e", testMatch: "*.spec.ts" },
    { name: "bench", testDir: "e2e", testMatch: "*.bench.ts", workers: 1, timeout: 20 * 60_000 },
  ],
});
