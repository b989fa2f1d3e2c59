import { stored } from "../lib/storage";
import { type Complaint, complaintOf, sentenceOf } from "../lib/wording";
import { setClock } from "../state/clock";

/** The server's token. It is sent as a header: a cookie would reach every other server on this host. */
export const token = stored("token", "");

/** A refusal by the server, or a failure to reach it (status 0). */
class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    detail: string,
    readonly files: string[] = [],
    readonly complaint = complaintOf(detail),
  ) {
    super(sentenceOf(complaint));
  }
}

export type Query = Record<string, string | number | boolean | undefined>;

interface Options {
  query?: Query;
  /** A Blob goes as it is, and anything else as JSON. */
  body?: unknown;
  /** Stands in for the stored token. */
  bearer?: string;
}

/** Resolves a route against the page, so that any base path works. Blob URLs, which have the prefix, are routes too. */
export function apiUrl(route: string, query: Query = {}): URL {
  const url = new URL(`api/v1${route.replace(/^\/api\/v1/, "")}`, document.baseURI);
  for (const [name, value] of Object.entries(query)) {
    if (value !== undefined && value !== "") url.searchParams.set(name, String(value));
  }
  return url;
}

export async function send(method: string, route: string, { query, body, bearer }: Options = {}): Promise<Response> {
  const sentToken = bearer ?? token.peek();
  const response = await fetch(apiUrl(route, query), {
    method,
    headers: { Authorization: `Bearer ${sentToken}` },
    body: body instanceof Blob ? body : JSON.stringify(body),
    cache: "no-store",
  }).catch(() => {
    throw new ApiError(0, "unreachable", "The server cannot be reached.");
  });
  setClock(response.headers.get("Date"));
  if (response.ok) return response;

  if (response.status === 401 && sentToken === token.peek()) token.value = "";
  const problem: { code?: string; detail?: string; files?: string[] } = await response.json().catch(() => ({}));
  const detail = problem.detail ?? `The server answered ${response.status} ${response.statusText}.`;
  throw new ApiError(response.status, problem.code ?? "unknown", detail, problem.files);
}

export async function json<T>(method: string, route: string, options?: Options): Promise<T> {
  return (await send(method, route, options)).json();
}

export function hasCode(error: unknown, code: string): boolean {
  return error instanceof ApiError && error.code === code;
}

export function hasStatus(error: unknown, status: number): boolean {
  return error instanceof ApiError && error.status === status;
}

/** The files that a refusal is about. */
export function filesIn(error: unknown): string[] {
  return error instanceof ApiError ? error.files : [];
}

/** What an error says, and which field it is about if any. */
export function complaintIn(error: unknown): Complaint {
  return error instanceof ApiError ? error.complaint : { text: messageOf(error) };
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
