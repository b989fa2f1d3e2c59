import { test as base, expect } from "@playwright/test";
import { App } from "./app";
import { programs } from "./programs";
import { Sandbox } from "./sandbox";
import { Server } from "./server";

interface Fixtures {
  sandbox: Sandbox;
  /** A server that the test starts itself. */
  server: Server;
  /** A running server, with the demo agent, and the scripted CLI as `claude`. */
  belay: Server;
  app: App;
}

export const test = base.extend<Fixtures>({
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern.
  sandbox: async ({}, use) => {
    const sandbox = new Sandbox();
    await use(sandbox);
    await sandbox.close();
  },

  server: ({ sandbox }, use) => use(new Server(sandbox)),

  belay: async ({ sandbox, server }, use) => {
    sandbox.install("claude", programs.scripted);
    await server.start();
    await use(server);
  },

  app: ({ page, server }, use) => use(new App(page, server)),

  // Every test fails on an uncaught error, a breach of the content policy, or a request to another origin.
  context: async ({ context }, use) => {
    const faults: string[] = [];
    context.on("weberror", (error) => faults.push(String(error.error().stack)));
    context.on(
      "console",
      (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()),
    );
    context.on("request", (request) => {
      const { origin, protocol } = new URL(request.url());
      const elsewhere = protocol !== "data:" && origin !== new URL(request.frame().url()).origin;
      if (elsewhere && !request.isNavigationRequest()) faults.push(`requested ${request.url()}`);
    });
    await use(context);
    expect(faults).toEqual([]);
  },
});

export { expect };
