import { expect, test } from "vitest";
import { parseExactly } from "./browser";

test("numbers that are parsed and sent on stay as they were written", () => {
  const text = '{"id":12345678901234567890,"price":1.50,"list":[1e3,2,"3"]}';
  expect(JSON.stringify(parseExactly(text))).toBe(text);
});
