import { Columns2, Command, Plus, Settings } from "lucide-preact";
import { memo } from "preact/compat";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Block } from "../api/types";
import { openNewBlock } from "../blocks/NewBlockDialog";
import { BlockName, StatusMark, UnreadMark } from "../blocks/StatusMark";
import { isUnread, nameOf, standsOut, statusOf } from "../blocks/status";
import { baseName } from "../lib/format";
import { hasModifier } from "../lib/keys";
import { projects } from "../state/blocks";
import { goToBlock } from "../state/focus";
import { inbox } from "../state/inbox";
import { panes, route } from "../state/navigation";
import { drawerOpen } from "../state/overlay";
import { blockHref, hrefOf, MAX_PANES } from "../state/routes";
import { shortPath } from "../state/server";
import { Button, IconButton } from "../ui/Button";
import { Keys } from "../ui/feedback";
import { Menu } from "../ui/Menu";
import { PAGES, preferenceCommands } from "./commands";
import { Logo } from "./Logo";
import { openPalette } from "./Palette";

/** Beyond these, a project lists only the blocks that are open or stand out. */
const LISTED_PER_PROJECT = 12;

function closeDrawer(): void {
  drawerOpen.value = false;
}

export function Sidebar() {
  const element = useRef<HTMLElement>(null);
  const asDrawer = drawerOpen.value;
  useLayoutEffect(() => {
    if (asDrawer) element.current?.focus();
  }, [asDrawer]);

  return (
    <>
      <nav ref={element} class="sidebar" aria-label="Belay" tabIndex={-1}>
        <div class="brand">
          <Logo />
          <strong class="grow">Belay</strong>
          <IconButton icon={Command} label="Command palette" onClick={() => openPalette()} />
          <Menu icon={Settings} label="Preferences" items={preferenceCommands} />
        </div>
        <Button class="new-block" icon={Plus} onClick={() => openNewBlock()} aria-label="New block">
          <span class="grow">New block</span>
          <Keys shortcut="n" />
        </Button>
        <div class="sidebar-scroller">
          <PageLinks />
          <Projects />
        </div>
      </nav>
      {asDrawer && <button type="button" class="scrim" aria-label="Close the sidebar" onClick={closeDrawer} />}
    </>
  );
}

function PageLinks() {
  const current = route.value.page === "batch" ? "batches" : route.value.page;
  const waiting = inbox.value.length;
  return (
    <ul>
      {PAGES.map(({ label, icon: Icon, route: target }) => (
        <li key={label}>
          <a
            class="nav-link"
            href={hrefOf(target)}
            aria-current={target.page === current ? "page" : undefined}
            onClick={closeDrawer}
          >
            <Icon />
            <span class="grow">{label}</span>
            {target.page === "overview" && waiting > 0 && <span class="count">{waiting}</span>}
          </a>
        </li>
      ))}
    </ul>
  );
}

function Projects() {
  const open = new Set(panes.value.map(({ id }) => id));
  const canSplit = open.size > 0 && open.size < MAX_PANES;
  return projects.value.map(({ path, members }) => {
    const listed = members.filter(
      (block, index) => index < LISTED_PER_PROJECT || standsOut(block) || open.has(block.id),
    );
    return (
      <div key={path} class="sidebar-project">
        <h2 class="truncate" title={path}>
          {baseName(shortPath(path))}
        </h2>
        <ul>
          {listed.map((block) => (
            <BlockLink key={block.id} block={block} open={open.has(block.id)} canSplit={canSplit} />
          ))}
        </ul>
        {listed.length < members.length && (
          <a class="nav-link small muted" href={hrefOf({ page: "overview" })} onClick={closeDrawer}>
            {members.length - listed.length} more
          </a>
        )}
      </div>
    );
  });
}

const BlockLink = memo(({ block, open, canSplit }: { block: Block; open: boolean; canSplit: boolean }) => {
  function onClick(event: MouseEvent) {
    if (hasModifier(event)) return;
    event.preventDefault();
    closeDrawer();
    goToBlock(block.id, { beside: event.shiftKey });
  }
  return (
    <li class="sidebar-block">
      <a
        class="nav-link"
        href={blockHref(block.id)}
        aria-current={open ? "page" : undefined}
        data-unread={isUnread(block)}
        onClick={onClick}
      >
        <StatusMark status={statusOf(block)} terse />
        <span class="grow">
          <BlockName block={block} />
        </span>
        <UnreadMark block={block} />
      </a>
      {canSplit && !open && (
        <IconButton
          compact
          icon={Columns2}
          label={`Open ${nameOf(block)} beside`}
          tabIndex={-1}
          onClick={() => goToBlock(block.id, { beside: true })}
        />
      )}
    </li>
  );
});
