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
