import { defineConfig } from "vitest/config";

const server = process.env.BELAY_URL ?? "http://127.0.0.1:7420";

export default defineConfig({
  base: "./",
  resolve: {
    // virtua is written for React.
    alias: { "react/jsx-runtime": "preact/jsx-runtime", "react-dom": "preact/compat", react: "preact/compat" },
  },
  build: {
    target: ["chrome123", "firefox125", "safari17.5"],
    assetsInlineLimit: 0,
    cssCodeSplit: false,
    modulePreload: { polyfill: false },
    license: { fileName: "licenses.txt" },
    // virtua says "use client", which means nothing here.
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
  server: { proxy: { "/api": { target: server, ws: true, changeOrigin: false } } },
  test: {
    // Browsers have this, and Node 20 has it behind a flag.
    execArgv: "rawJSON" in JSON ? [] : ["--harmony-json-parse-with-source"],
    include: ["src/**/*.test.ts"],
    isolate: false,
    maxWorkers: 1,
    testTimeout: 60_000,
  },
});
