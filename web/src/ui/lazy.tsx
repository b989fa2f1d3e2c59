import { signal } from "@preact/signals";
import type { FunctionComponent } from "preact";
import { Loading, Problem } from "./feedback";

/** A component whose code is fetched when it is first shown. */
export function lazy<Props extends object>(load: () => Promise<FunctionComponent<Props>>): FunctionComponent<Props> {
  const loaded = signal<FunctionComponent<Props>>();
  let started = false;

  // A browser does not fetch a module again once that has failed, and an upgrade renames them all.
  const Failed = () => <Problem onRetry={() => location.reload()}>This part of the page could not be loaded.</Problem>;

  return (props) => {
    if (!started) {
      started = true;
      void load()
        .catch(() => Failed)
        .then((component) => {
          loaded.value = component;
        });
    }
    const Component = loaded.value;
    return Component ? <Component {...props} /> : <Loading />;
  };
}
