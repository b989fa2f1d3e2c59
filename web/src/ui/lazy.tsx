import { signal } from "@preact/signals";
import { Fragment, type FunctionComponent } from "preact";
import { Modal } from "./Dialog";
import { Loading, Problem } from "./feedback";

type Loader<Props> = () => Promise<FunctionComponent<Props>>;

/** A component whose code is fetched when it is first shown. `Frame` holds what stands in for it. */
export function lazy<Props extends object>(
  load: Loader<Props>,
  Frame: FunctionComponent = Fragment,
): FunctionComponent<Props> {
  const loaded = signal<FunctionComponent<Props>>();
  let started = false;

  // A browser does not fetch a module again once that has failed, and an upgrade renames them all.
  const Failed = () => (
    <Frame>
      <Problem onRetry={() => location.reload()}>This part of the page could not be loaded.</Problem>
    </Frame>
  );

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
    return Component ? (
      <Component {...props} />
    ) : (
      <Frame>
        <Loading />
      </Frame>
    );
  };
}

/** A lazy dialog. It is modal while it loads, so that no key meant for it reaches the page. */
export function lazyDialog<Props extends object>(load: Loader<Props>): FunctionComponent<Props> {
  return lazy(load, ({ children }) => (
    <Modal label="Loading" light>
      {children}
    </Modal>
  ));
}
