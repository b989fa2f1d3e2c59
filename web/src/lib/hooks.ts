import { computed } from "@preact/signals";
import { useCallback, useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { messageOf } from "../api/http";
import { socket } from "../api/socket";

export interface Resource<T> {
  /** The latest value. Like the error, it stays while the next is loading. */
  data?: T;
  error?: string;
  loading: boolean;
  reload(): void;
}

/**
 * Loads a value, and again whenever one of `inputs` or the `question` changes. A reply that has been overtaken is dropped.
 * A failure leaves the last value in view, unless that answered another question, such as another filter.
 */
export function useResource<T>(load: () => Promise<T> | undefined, inputs: unknown[], question = ""): Resource<T> {
  const [state, setState] = useState<Omit<Resource<T>, "reload">>({ loading: true });
  const answered = useRef(question);
  const [reloads, setReloads] = useState(0);
  const reload = useCallback(() => setReloads((count) => count + 1), []);

  // biome-ignore lint/correctness/useExhaustiveDependencies: the caller names what `load` depends on.
  useEffect(() => {
    let current = true;
    const loading = load();
    setState((last) => (loading ? { ...last, loading: true } : { loading: false }));
    loading?.then(
      (data) => {
        if (!current) return;
        answered.current = question;
        setState({ data, loading: false });
      },
      (error) => {
        if (!current) return;
        const stands = answered.current === question;
        setState(({ data }) => ({ data: stands ? data : undefined, error: messageOf(error), loading: false }));
      },
    );
    return () => {
      current = false;
    };
  }, [...inputs, question, reloads]);

  // What failed while the server was away is asked for again once it is back.
  const failed = state.error !== undefined;
  useEffect(() => {
    if (!failed || socket.status.peek() === "open") return undefined;
    return socket.status.subscribe((status) => status === "open" && reload());
  }, [failed, reload]);

  return { ...state, reload };
}

/** Reloads a resource some time after each reply, while `active`. */
export function usePolling({ loading, reload }: Resource<unknown>, ms: number, active = true): void {
  useEffect(() => {
    if (loading || !active) return undefined;
    const timer = setTimeout(reload, ms);
    return () => clearTimeout(timer);
  }, [loading, reload, ms, active]);
}

export function useDebounced<T>(value: T, ms: number): T {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), ms);
    return () => clearTimeout(timer);
  }, [value, ms]);
  return settled;
}

/** Reads signals through `select`, rendering again only when its result changes. */
export function useSelector<T>(select: () => T, inputs: unknown[]): T {
  // biome-ignore lint/correctness/useExhaustiveDependencies: the caller names what `select` depends on.
  return useMemo(() => computed(select), inputs).value;
}

/** Whether an element has more than it shows. */
export function useOverflow(element: { current: HTMLElement | null }): boolean {
  const [overflows, setOverflows] = useState(false);
  useEffect(() => {
    const box = element.current;
    if (!box) return undefined;
    const resizes = new ResizeObserver(() => setOverflows(box.scrollHeight > box.clientHeight + 1));
    for (const watched of [box, ...box.children]) resizes.observe(watched);
    return () => resizes.disconnect();
  }, [element]);
  return overflows;
}

/** An element's width in pixels, from before its first paint. */
export function useWidth(element: { current: HTMLElement | null }): number {
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const box = element.current;
    if (!box) return undefined;
    setWidth(box.clientWidth);
    const resizes = new ResizeObserver(() => setWidth(box.clientWidth));
    resizes.observe(box);
    return () => resizes.disconnect();
  }, [element]);
  return width;
}

/** Runs one action at a time, and keeps its failure for display. */
export function useAction() {
  const [state, setState] = useState<{ busy: boolean; error?: string }>({ busy: false });
  const running = useRef(false);

  async function run(action: () => Promise<unknown>): Promise<void> {
    if (running.current) return;
    running.current = true;
    setState({ busy: true });
    const error = await action().then(() => undefined, messageOf);
    running.current = false;
    setState({ busy: false, error });
  }
  return { ...state, run };
}

/** A form's values, and a function that changes some of them. */
export function useFields<T extends object>(initial: T): [T, (change: Partial<T>) => void] {
  const [fields, setFields] = useState(initial);
  return [fields, (change) => setFields((current) => ({ ...current, ...change }))];
}
