import { baseName } from "../lib/format";
import type { Token } from "../text/highlight";
import type { Line } from "./patch";
import type { Span } from "./words";

type Highlighter = typeof import("../text/highlight");

/** So many lines are highlighted together, when the first of them comes into view. */
const CHUNK = 400;
/** A longer line is minified or data, and would be thousands of elements. */
const LONGEST_HIGHLIGHTED = 500;

/** The highlighter knows most languages by their files' endings. These are the rest. */
const LANGUAGES: Record<string, string> = { htm: "xml", vue: "xml", svelte: "xml", jsonl: "json", gemfile: "ruby" };

const known = new WeakMap<Line, Token[]>();

export function languageOf(path: string): string {
  const ending = baseName(path).toLowerCase().split(".").at(-1) ?? "";
  return Object.hasOwn(LANGUAGES, ending) ? (LANGUAGES[ending] ?? ending) : ending;
}

/** A line's tokens. Each side of its run is read as one text, so that a comment or a string can span lines. */
export function tokensOf(line: Line, run: Line[], language: string, highlighter: Highlighter): Token[] | undefined {
  if (line.text.length > LONGEST_HIGHLIGHTED) return undefined;
  if (!known.has(line)) {
    const start = run.indexOf(line) - (run.indexOf(line) % CHUNK);
    const side = line.kind === "removed" ? "old" : "new";
    const lines = run
      .slice(start, start + CHUNK)
      .filter((each) => each[side] && each.text.length <= LONGEST_HIGHLIGHTED);
    const tokens = highlighter.highlightLines(lines.map(({ text }) => text).join("\n"), language);
    for (const [index, each] of lines.entries()) {
      if (side === "new" || each.kind === "removed") known.set(each, tokens[index] ?? []);
    }
  }
  return known.get(line);
}

/** Cuts a line's tokens into stretches that are in turn outside and inside the spans. */
export function cutAt(tokens: Token[], spans: Span[]): Token[][] {
  const edges = [0, ...spans.flat(), Number.POSITIVE_INFINITY];
  return edges.slice(1).map((to, index) => {
    const from = edges[index] ?? 0;
    let offset = 0;
    return tokens.flatMap((token) => {
      const text = token.text.slice(Math.max(0, from - offset), Math.max(0, to - offset));
      offset += token.text.length;
      return text ? [{ ...token, text }] : [];
    });
  });
}
