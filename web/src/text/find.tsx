import { type ComponentChildren, createContext } from "preact";

/** What a search looked for, inside the row that it found. */
export const Sought = createContext<RegExp | undefined>(undefined);

/** Takes accents and width off Latin letters, as the server's search does, and moves no character. */
function fold(text: string): string {
  return text.replace(/[\u00c0-\u024f\u1e00-\u1eff\uff10-\uff5a]/g, (letter) => letter.normalize("NFKD").charAt(0));
}

/** Matches each word or quoted phrase of a query. Only letters and digits reach the pattern. */
export function patternOf(query: string): RegExp | undefined {
  const terms = (fold(query).match(/"[^"]+"\*?|\S+/g) ?? []).flatMap((term) => {
    const words = term.match(/[\p{L}\p{N}]+/gu)?.join("[^\\p{L}\\p{N}]+");
    if (!words) return [];
    // Scripts without spaces have no edges to their words.
    const start = /^[a-z\d]/i.test(words) ? "(?<![a-z\\d])" : "";
    const end = /[a-z\d]$/i.test(words) && !term.endsWith("*") ? "(?![a-z\\d])" : "";
    return start + words + end;
  });
  return terms.length > 0 ? new RegExp(terms.join("|"), "giu") : undefined;
}

/** Where the first match is, or -1. */
export function placeOf(text: string, pattern: RegExp | undefined): number {
  return pattern ? fold(text).search(pattern) : -1;
}

export function marked(text: string, pattern: RegExp | undefined): ComponentChildren {
  if (!pattern) return text;
  const parts: ComponentChildren[] = [];
  let done = 0;
  for (const { index, 0: match } of fold(text).matchAll(pattern)) {
    parts.push(text.slice(done, index), <mark>{text.slice(index, index + match.length)}</mark>);
    done = index + match.length;
  }
  return [...parts, text.slice(done)];
}
