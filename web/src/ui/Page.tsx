import { PanelLeft } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { inbox } from "../state/inbox";
import { drawerOpen } from "../state/overlay";
import { useScrollOfVisit } from "../state/visits";
import { Button, IconButton } from "./Button";

interface PageProps {
  title: string;
  actions?: ComponentChildren;
  children: ComponentChildren;
}

export function Page({ title, actions, children }: PageProps) {
  const scroller = useScrollOfVisit();
  return (
    <>
      <header class="bar">
        <DrawerButton />
        <h1 class="grow truncate">{title}</h1>
        {actions}
      </header>
      <div ref={scroller} class="page" tabIndex={0}>
        <div class="page-body">{children}</div>
      </div>
    </>
  );
}

export function Section({ title, note, actions, children }: PageProps & { note?: ComponentChildren }) {
  return (
    <section class="section" aria-label={title}>
      <header>
        <h2 class="truncate">{title}</h2>
        <span class="grow truncate small muted">{note}</span>
        {actions}
      </header>
      {children}
    </section>
  );
}

export function ShowMore({ onClick }: { onClick?(): unknown }) {
  return onClick ? <Button onClick={onClick}>Show more</Button> : null;
}

/** Opens the sidebar on a narrow screen, and is marked while something needs the person. */
export function DrawerButton() {
  const open = () => {
    drawerOpen.value = true;
  };
  return (
    <IconButton
      class="drawer-button"
      icon={PanelLeft}
      label="Open the sidebar"
      data-marked={inbox.value.length > 0}
      onClick={open}
    />
  );
}
