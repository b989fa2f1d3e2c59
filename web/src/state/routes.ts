export type PaneView = "chat" | "changes" | "subagents";

/** What a block's changes are measured from: where it began or its base. A number is that turn alone. */
export type DiffSource = "start" | "base" | number;

export interface Pane {
  id: string;
  view: PaneView;
  /** Which changes it shows, if not the block's usual ones. */
  source?: DiffSource;
  /** The event to show first, in place of the newest. */
  seq?: number;
  /** The search that found that event. */
  query?: string;
}

export type Route =
  | { page: "overview" | "batches" | "usage" | "workers" | "notifications" | "import" | "archive" }
  | { page: "panes"; panes: Pane[] }
  | { page: "batch"; id: string }
  | { page: "search"; query: string };

export const MAX_PANES = 4;

const PANE = /^([^:@]+)(?::(changes|subagents)(?:\.(start|base|[1-9]\d*))?)?(?:@(\d+))?$/;

/** Reads a URL fragment. Panes are written `#/b/ID,ID:changes,ID:changes.SOURCE,ID@SEQ`. Anything unknown is the overview. */
export function parseRoute(hash: string): Route {
  const [path = "", search] = hash.replace(/^#\/?/, "").split("?");
  const [page, rest] = path.split("/");
  const query = new URLSearchParams(search).get("q") ?? "";
  switch (page) {
    case "b": {
      const panes = parsePanes(rest ?? "").map((pane) => (pane.seq && query ? { ...pane, query } : pane));
      return panes.length > 0 ? { page: "panes", panes } : { page: "overview" };
    }
    case "batches":
      return rest ? { page: "batch", id: decode(rest) } : { page };
    case "search":
      return { page, query };
    case "usage":
    case "workers":
    case "notifications":
    case "import":
    case "archive":
      return { page };
    default:
      return { page: "overview" };
  }
}

export function hrefOf(route: Route): string {
  switch (route.page) {
    case "overview":
      return "#/";
    case "panes":
      return `#/b/${route.panes.map(formatPane).join(",")}${formatQuery(route.panes.find((pane) => pane.query)?.query)}`;
    case "batch":
      return `#/batches/${encodeURIComponent(route.id)}`;
    case "search":
      return `#/search${formatQuery(route.query)}`;
    default:
      return `#/${route.page}`;
  }
}

export function blockHref(id: string, found?: Pick<Pane, "seq" | "query">): string {
  return hrefOf({ page: "panes", panes: [{ id, view: "chat", ...found }] });
}

function parsePanes(list: string): Pane[] {
  const panes = new Map<string, Pane>();
  for (const part of list.split(",")) {
    const [, name, view = "chat", from, seq] = PANE.exec(part) ?? [];
    const source = (Number(from) || from) as DiffSource | undefined;
    if (name) panes.set(name, { id: decode(name), view: view as PaneView, source, seq: seq ? Number(seq) : undefined });
  }
  return [...panes.values()].slice(0, MAX_PANES);
}

function formatPane({ id, view, source, seq }: Pane): string {
  return `${encodeURIComponent(id)}${view === "chat" ? "" : `:${view}`}${source ? `.${source}` : ""}${seq ? `@${seq}` : ""}`;
}

function formatQuery(q: string | undefined): string {
  return q ? `?${new URLSearchParams({ q })}` : "";
}

function decode(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}
