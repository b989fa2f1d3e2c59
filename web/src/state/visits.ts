import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useAction, useResource } from "../lib/hooks";
import { load, save } from "../lib/storage";
import { visit } from "./navigation";

// How a page was left, so that Back, Forward and a reload show it so again. A page is mounted anew for each visit.

const keyOf = (name: string) => `visit:${visit.peek()}:${name}`;

/** Like useState, for a filter or anything else that says what a page shows. The value must be JSON. */
export function useVisit<T>(name: string, initial: T): [T, (value: T) => void] {
  const [key] = useState(() => keyOf(name));
  const [value, setValue] = useState(() => load<T>(key, "tab") ?? initial);
  return [
    value,
    (next) => {
      setValue(next);
      save(key, next, "tab");
    },
  ];
}

/** Puts a scroller back where it was, as soon as its content is long enough, unless the reader scrolls first. */
export function useScrollOfVisit() {
  const scroller = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element) return undefined;
    const key = keyOf("scroll");
    let wanted = load<number>(key, "tab");
    const arrive = () => {
      wanted = undefined;
    };

    const growth = new ResizeObserver(() => {
      if (wanted === undefined) return;
      element.scrollTop = wanted;
      if (element.scrollTop >= wanted - 1) arrive();
    });
    for (const content of element.children) growth.observe(content);
    for (const type of ["wheel", "pointerdown", "keydown"]) element.addEventListener(type, arrive, { passive: true });
    element.addEventListener("scroll", () => wanted === undefined && save(key, element.scrollTop, "tab"));
    return () => growth.disconnect();
  }, []);
  return scroller;
}

interface List<T> {
  items: T[];
  next?: string | null;
}

/** A list that grows a page at a time. A new `filter` starts it again, and a change of `inputs` reads it afresh. */
export function usePages<T>(
  loadPage: (cursor?: string) => Promise<List<T>> | undefined,
  filter: string,
  inputs: unknown[] = [],
) {
  const [reach, setReach] = useVisit("rows", { filter, rows: 0 });

  async function extend(list: List<T>, rows: number): Promise<List<T>> {
    const page = list.next && list.items.length < rows ? await loadPage(list.next) : undefined;
    return page ? extend({ items: [...list.items, ...page.items], next: page.next }, rows) : list;
  }

  const first = useResource(
    () => loadPage()?.then((page) => extend(page, reach.filter === filter ? reach.rows : 0)),
    inputs,
    filter,
  );
  const [grown, setGrown] = useState<List<T> & { from: unknown }>();
  const { run, error } = useAction();
  const list = grown && grown.from === first.data ? grown : first.data;

  async function grow(shown: List<T>) {
    const longer = await extend(shown, shown.items.length + 1);
    setGrown({ ...longer, from: first.data });
    setReach({ filter, rows: longer.items.length });
  }
  const more = list?.next ? () => run(() => grow(list)) : undefined;
  return { ...first, data: list?.items, error: first.error ?? error, more };
}
