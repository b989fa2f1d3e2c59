import { expect, test } from "vitest";
import { complete, triggerAt } from "./completion";

test.each(["see /usr", "me@example", "/done already", ""])("%j completes nothing", (text) => {
  expect(triggerAt(text, text.length)).toBeUndefined();
});

test.each([
  ["/co|", "compact", "/compact |"],
  ["/mem|", "memory show", "/memory show |"],
  ["read @re|t and stop", "src/retry.go", "read @src/retry.go |and stop"],
  ["one\n@|", "my notes.md", 'one\n@"my notes.md" |'],
])("%j with %s gives %j", (typed, choice, expected) => {
  const text = typed.replace("|", "");
  const trigger = triggerAt(text, typed.indexOf("|"));
  expect(trigger && complete(text, trigger, choice)).toEqual({
    text: expected.replace("|", ""),
    caret: expected.indexOf("|"),
  });
});
