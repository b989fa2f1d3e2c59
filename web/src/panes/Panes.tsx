import { SearchX } from "lucide-preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { BlockName, StatusMark } from "../blocks/StatusMark";
import { isBusy, nameOf, statusOf } from "../blocks/status";
import { Outbox } from "../composer/outbox";
import { firstLine } from "../lib/format";
import { usePolling } from "../lib/hooks";
import { useBlock, useTree } from "../state/blocks";
import { hasTouchScreen, onePane } from "../state/display";
import { goToBlock, paneElementId } from "../state/focus";
import { activePane, closePane, focusedId } from "../state/navigation";
import type { Pane } from "../state/routes";
import { Button, CopyButton } from "../ui/Button";
import { Empty, Loaded, Loading } from "../ui/feedback";
import { lazy } from "../ui/lazy";
import { DrawerButton } from "../ui/Page";
import { Conversation } from "./Conversation";
import { PaneHeader } from "./PaneHeader";

const Review = lazy(async () => (await import("../review/Review")).Review);
const SubagentsView = lazy(async () => (await import("../subagents/SubagentsView")).SubagentsView);

export function Panes({ panes }: { panes: Pane[] }) {
  const activeId = activePane.value?.id;
  const shown = panes.filter(({ id }) => !onePane.value || id === activeId);
  return (
    <>
      <h1 class="visually-hidden">Conversations</h1>
      {shown.length < panes.length && (
        <fieldset class="segmented pane-tabs" aria-label="Panes">
          {panes.map(({ id }) => (
            <PaneTab key={id} id={id} active={id === activeId} />
          ))}
        </fieldset>
      )}
      <div class="panes" data-count={shown.length}>
        {shown.map((pane) => (
          <PaneFrame key={pane.id} pane={pane} active={pane.id === activeId} count={panes.length} />
        ))}
      </div>
    </>
  );
}

function PaneTab({ id, active }: { id: string; active: boolean }) {
  const block = useBlock(id);
  return (
    <button type="button" class="row" aria-pressed={active} onClick={() => goToBlock(id)}>
      {block && <StatusMark status={statusOf(block)} terse />}
      {block ? <BlockName block={block} /> : "Block"}
    </button>
  );
}

function PaneFrame({ pane, active, count }: { pane: Pane; active: boolean; count: number }) {
  const block = useBlock(pane.id);
  const tree = useTree(pane.id);
  // The socket tells nothing of a batch's items.
  usePolling(tree, 1000, Boolean(block?.batch_id && isBusy(block)));

  const element = useRef<HTMLElement>(null);
  const ready = block !== undefined;
  // biome-ignore lint/correctness/useExhaustiveDependencies: only a pane that has just opened takes the keyboard.
  useLayoutEffect(() => {
    if (active && !hasTouchScreen) element.current?.querySelector("textarea")?.focus();
  }, [ready]);

  return (
    <section
      ref={element}
      id={paneElementId(pane.id)}
      class="pane"
      aria-label={block ? nameOf(block) : "Block"}
      data-active={active}
      tabIndex={-1}
      onFocusIn={() => {
        focusedId.value = pane.id;
      }}
    >
      {block ? (
        <>
          <PaneHeader block={block} pane={pane} count={count} />
          {pane.view === "chat" && <Conversation key={pane.seq} block={block} pane={pane} />}
          {pane.view === "changes" && <Review block={block} source={pane.source} />}
          {pane.view === "subagents" && <SubagentsView lead={block} />}
        </>
      ) : (
        <>
          <header class="bar">
            <DrawerButton />
          </header>
          <Loaded resource={tree}>{() => (tree.loading ? <Loading /> : <Missing id={pane.id} />)}</Loaded>
        </>
      )}
    </section>
  );
}

function Missing({ id }: { id: string }) {
  const outbox = useMemo(() => new Outbox(id), [id]);
  const { text } = outbox.message;
  function close() {
    outbox.discard();
    closePane(id);
  }
  const actions = (
    <>
      {text && <CopyButton text={text} label="Copy your message" />}
      <Button onClick={close}>Close the pane</Button>
    </>
  );
  return (
    <Empty icon={SearchX} title="This block does not exist" actions={actions}>
      It may have been deleted.{text && ` You had not sent “${firstLine(text)}”.`}
    </Empty>
  );
}
