import type { RootContent } from "hast";
import dockerfile from "highlight.js/lib/languages/dockerfile";
import { common, createLowlight } from "lowlight";
import type { ComponentChildren } from "preact";

const lowlight = createLowlight({ ...common, dockerfile });

export function highlight(text: string, language: string): ComponentChildren {
  return lowlight.registered(language) ? lowlight.highlight(language, text).children.map(render) : text;
}

function render(node: RootContent): ComponentChildren {
  if (node.type === "text") return node.value;
  if (node.type !== "element") return null;
  return <span class={[node.properties.className].flat().join(" ")}>{node.children.map(render)}</span>;
}

export interface Token {
  text: string;
  /** The classes that colour it. */
  scope?: string;
}

/** Highlights a text, and returns the tokens of each of its lines. */
export function highlightLines(text: string, language: string): Token[][] {
  const tokens = lowlight.registered(language)
    ? lowlight.highlight(language, text).children.flatMap((node) => flatten(node))
    : [{ text }];
  const lines: Token[][] = [[]];
  for (const { text: whole, scope } of tokens) {
    for (const [index, piece] of whole.split("\n").entries()) {
      if (index > 0) lines.push([]);
      if (piece) lines.at(-1)?.push({ text: piece, scope });
    }
  }
  return lines;
}

function flatten(node: RootContent, scope?: string): Token[] {
  if (node.type === "text") return [{ text: node.value, scope }];
  if (node.type !== "element") return [];
  return node.children.flatMap((child) => flatten(child, [node.properties.className].flat().join(" ")));
}
