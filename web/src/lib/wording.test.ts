import { expect, test } from "vitest";
import { complaintOf, sentenceOf } from "./wording";

test.each([
  ["attachments: expected array length <= 20", "Attachments: at most 20 are allowed"],
  ["items[0]: cwd: /x does not exist", "Directory: /x does not exist"],
  ["items[4]: timeout: must be positive", "Timeout for each: must be positive (item 5)"],
  ['items[1]: in the arm "pi": checks[0]: there is no "a"', 'Check 1: there is no "a" (item 2)'],
  ['items[0]: in the arm "pi": permission_mode: pi has no plan', "Permissions: pi has no plan (pi)"],
  ['items[0]: checks[1]: files: "../x" is not inside', 'Check 2: "../x" is not inside'],
  ["nothing was pushed: a hook refused", "Nothing was pushed: a hook refused"],
  ["the-fork rejected the push", "the-fork rejected the push"],
  ["constructor: odd", "constructor: odd"],
  ['"A" has spent $2, and its max_cost_usd is $1.', '"A" has spent $2, and its cost cap is $1.'],
  [
    'API Error: 400 {"type":"error","error":{"type":"x","message":"Too long."}} · retry',
    "API Error: 400 Too long. · retry",
  ],
  ['[{"error":{"message":"{\\"error\\":{\\"message\\":\\"No quota.\\"}}"}}]', "No quota."],
  ['bad input {"a":1}', 'bad input {"a":1}'],
  ["\x1b[1;31mred\x1b(B\x1b[m \x1b]8;;http://a\x07link\x1b]8;;\x07", "red link"],
])("%j reads %j", (detail, sentence) => expect(sentenceOf(complaintOf(detail))).toBe(sentence));
