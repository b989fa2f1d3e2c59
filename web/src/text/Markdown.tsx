import MarkdownIt, { type Token } from "markdown-it";
import { type ComponentChildren, createContext, h } from "preact";
import { memo } from "preact/compat";
import { useContext, useMemo } from "preact/hooks";
import { Code } from "./Code";
import { marked, Sought } from "./find";

// Tokens become elements directly, never HTML, so nothing that an agent writes can be markup.
const parser = new MarkdownIt({ html: false, linkify: true });
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false });
parser.validateLink = (url) => /^(https?:|mailto:)/i.test(url) || isFileLink(url);

// A list item that begins with [ ] or [x] is a task.
parser.core.ruler.push("tasks", ({ tokens }) => {
  for (const [index, { content, children }] of tokens.entries()) {
    const [item, first] = [tokens[index - 2], children?.[0]];
    const [box, mark] = /^\[([ xX])\] /.exec(content) ?? [];
    if (item?.type !== "list_item_open" || !box || !first?.content.startsWith(box)) continue;
    item.attrSet("task", mark === " " ? "open" : "done");
    first.content = first.content.slice(box.length);
  }
});

/** Agents link to files by path. Those are shown, but lead nowhere. */
function isFileLink(url: string): boolean {
  return url.startsWith("file:") || !/^[a-z][a-z\d+-]*:/i.test(url);
}

interface Section {
  /** The Markdown that it was made from. */
  source: string;
  tokens: Token[];
}

interface MarkdownProps {
  text: string;
  /** Gets the whole, where `text` is only the part that begins at `firstLine`. */
  whole?(): Promise<string>;
  firstLine?: number;
}

const Source = createContext<Omit<MarkdownProps, "text">>({});

export const Markdown = memo(({ text, whole, firstLine }: MarkdownProps) => (
  <Source.Provider value={useMemo(() => ({ whole, firstLine }), [whole, firstLine])}>
    <div class="markdown">
      {sectionsOf(text).map((section, index) => (
        <SectionView key={index} {...section} />
      ))}
    </div>
  </Source.Provider>
));

// While text streams in, only its last section is rendered again.
const SectionView = memo(
  ({ tokens }: Section) => <>{render(tokens, useContext(Sought))}</>,
  (before, after) => before.source === after.source,
);

function sectionsOf(text: string): Section[] {
  const lines = text.split(/\r\n?|\n/);
  const sections: Section[] = [];
  for (const token of parser.parse(text, {})) {
    if (token.level === 0 && token.map) sections.push({ source: lines.slice(...token.map).join("\n"), tokens: [] });
    sections.at(-1)?.tokens.push(token);
  }
  return sections;
}

function render(tokens: Token[], sought: RegExp | undefined): ComponentChildren[] {
  const open: { token: Token; siblings: ComponentChildren[] }[] = [];
  let nodes: ComponentChildren[] = [];
  for (const token of tokens) {
    if (token.nesting === 1) {
      open.push({ token, siblings: nodes });
      nodes = [];
      continue;
    }
    const parent = token.nesting === -1 ? open.pop() : undefined;
    const node = parent ? container(parent.token, nodes) : leaf(token, sought);
    nodes = parent?.siblings ?? nodes;
    nodes.push(node);
  }
  return nodes;
}

const attribute = (token: Token, name: string) => String(token.attrGet(name) ?? "");

function container(token: Token, children: ComponentChildren[]): ComponentChildren {
  if (token.hidden) return children;
  switch (token.type) {
    case "link_open":
      return link(attribute(token, "href"), children);
    case "heading_open":
      // The page's own headings take the first two levels.
      return h("h3", { class: token.tag }, children);
    case "table_open":
      return (
        <div class="markdown-table" tabIndex={0}>
          <table>{children}</table>
        </div>
      );
    case "list_item_open":
      return listItem(attribute(token, "task"), children);
    case "ordered_list_open":
      return <ol start={Number(attribute(token, "start") || 1)}>{children}</ol>;
    default:
      return h(token.tag, { "data-align": attribute(token, "style").split(":")[1] }, children);
  }
}

function listItem(task: string, children: ComponentChildren[]): ComponentChildren {
  if (!task) return <li>{children}</li>;
  return (
    <li class="task">
      <input type="checkbox" disabled checked={task === "done"} aria-label="Done" />
      {children}
    </li>
  );
}

function leaf(token: Token, sought: RegExp | undefined): ComponentChildren {
  switch (token.type) {
    case "inline":
      return render(token.children ?? [], sought);
    case "fence":
    case "code_block":
      return <CodeBlock token={token} />;
    case "code_inline":
      return <code>{marked(token.content, sought)}</code>;
    case "softbreak":
    case "hardbreak":
      return <br />;
    case "hr":
      return <hr />;
    case "image":
      // Fetching it would tell its host that it was read, and whatever the agent put in its URL.
      return link(attribute(token, "src"), `Image: ${token.content || attribute(token, "src")}`);
    default:
      return marked(token.content, sought);
  }
}

const codeOf = (token: Token) => token.content.replace(/\n$/, "");

function CodeBlock({ token }: { token: Token }) {
  const { whole, firstLine = 0 } = useContext(Source);
  // The part that is shown may end inside this block.
  const wholeCode = (markdown: string) => {
    const line = firstLine + (token.map?.[0] ?? 0);
    const same = parser.parse(markdown, {}).find(({ type, map }) => type === token.type && map?.[0] === line);
    return codeOf(same ?? token);
  };
  return (
    <Code
      text={codeOf(token)}
      language={token.info.trim().split(/\s/)[0]}
      whole={whole && (() => whole().then(wholeCode))}
    />
  );
}

function link(url: string, children: ComponentChildren): ComponentChildren {
  if (isFileLink(url))
    return (
      <span class="file-link" title={url}>
        {children}
      </span>
    );
  return (
    <a class="link" href={url} title={url} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}
