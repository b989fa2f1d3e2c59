import { expect, test } from "vitest";
import { hrefOf, parseRoute } from "./routes";

test.each([
  "#/",
  "#/usage",
  "#/batches",
  "#/b/one@41,two?q=a+b",
  "#/batches/a%2Fb",
  "#/search?q=a%3F+%23b",
  "#/b/one,two:changes,three@41,a%2Cb:subagents",
])("%s is read and written back", (hash) => expect(hrefOf(parseRoute(hash))).toBe(hash));

test.each([
  ["", "#/"],
  ["#/nonsense", "#/"],
  ["#/b/", "#/"],
  ["#/b/a,a,,b:nonsense", "#/b/a"],
  ["#/b/1,2,3,4,5", "#/b/1,2,3,4"],
  ["#/b/%", "#/b/%25"],
])("%s is taken as %s", (hash, taken) => expect(hrefOf(parseRoute(hash))).toBe(taken));
