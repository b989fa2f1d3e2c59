import { defineConfig } from "vitest/config";

const server = process.env.BELAY_URL ?? "http://127.0.0.1:7420";

export default defineConfig({
  base: "./",
  resolve: {
    // virtua is written for React.
    alias: { "react-dom": "preact/compat", react: "preact/compat" },
  },
  build: {
    assetsInlineLimit: 0,
    modulePreload: { polyfill: false },
    cssCodeSplit: false,
  },
  server: { proxy: { "/api": { target: server, ws: true, changeOrigin: false } } },
  test: { include: ["src/**/*.test.{ts,tsx}"] },
});
