/** The slash command or @file that is being typed. */
export interface Trigger {
  sign: "/" | "@";
  query: string;
  /** Where the sign is in the text. */
  start: number;
}

export function triggerAt(text: string, caret: number): Trigger | undefined {
  const before = text.slice(0, caret);
  if (/^\/\S*$/.test(before)) return { sign: "/", query: before.slice(1), start: 0 };
  const query = /(?:^|\s)@(\S*)$/.exec(before.slice(-300))?.[1];
  return query === undefined ? undefined : { sign: "@", query, start: caret - query.length - 1 };
}

/** Puts a choice in place of the word being typed. Returns the new text, and where the caret belongs. */
export function complete(text: string, trigger: Trigger, choice: string): { text: string; caret: number } {
  // A command may be several words, and must stay as it is.
  const word = trigger.sign === "@" && /\s/.test(choice) ? `"${choice}"` : choice;
  const before = `${text.slice(0, trigger.start)}${trigger.sign}${word} `;
  return { text: before + text.slice(trigger.start).replace(/^\S* ?/, ""), caret: before.length };
}
