import { Check, type LucideIcon } from "lucide-preact";
import { Fragment } from "preact";
import { useId, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { arrowTarget } from "../lib/keys";
import { Button, type ButtonProps } from "./Button";
import { Keys } from "./feedback";

export interface MenuItem {
  label: string;
  hint?: string;
  icon?: LucideIcon;
  keys?: string;
  /** Makes it an option that is either chosen or not. */
  checked?: boolean;
  danger?: boolean;
  /** Draws a line above it. */
  divided?: boolean;
  /** `again` is true when its key is pressed twice running. */
  run(again?: boolean): unknown;
}

const GAP = 4;
const MARGIN = 8;

interface MenuProps extends ButtonProps {
  label: string;
  items(): MenuItem[];
}

/** A button that opens a menu. Without children it shows only its icon. */
export function Menu({ label, items, children, class: extra = "", ...button }: MenuProps) {
  const id = useId();
  const trigger = useRef<HTMLButtonElement>(null);
  const popover = useRef<HTMLDivElement>(null);
  const [open, setOpen] = useState(false);

  // biome-ignore lint/correctness/useExhaustiveDependencies: an open menu stays as it is, so that no item slides under the pointer.
  const shown = useMemo(() => (open ? items() : []), [open]);

  useLayoutEffect(() => {
    if (!open || !trigger.current || !popover.current) return;
    place(popover.current, trigger.current.getBoundingClientRect());
    popover.current.querySelector("button")?.focus();
  }, [open]);

  function close() {
    popover.current?.hidePopover();
    trigger.current?.focus();
  }

  function onKeyDown(event: KeyboardEvent) {
    event.stopPropagation();
    if (event.key === "Tab") close();
    const options = [...(popover.current?.querySelectorAll("button") ?? [])];
    const target = arrowTarget(event, options.indexOf(event.target as HTMLButtonElement), options.length);
    if (target === undefined) return;
    event.preventDefault();
    options[target]?.focus();
  }

  return (
    <>
      <Button
        ref={trigger}
        variant="quiet"
        class={children ? extra : `icon-only ${extra}`}
        aria-label={label}
        title={label}
        aria-haspopup="menu"
        aria-expanded={open}
        popovertarget={id}
        {...button}
      >
        {children}
      </Button>
      <div
        ref={popover}
        id={id}
        class="menu floating"
        popover="auto"
        role="menu"
        aria-label={label}
        hidden={!open}
        onToggle={(event) => setOpen(event.newState === "open")}
        onKeyDown={onKeyDown}
      >
        {shown.map((item) => (
          <Fragment key={`${item.label} ${item.hint}`}>
            {item.divided && <hr />}
            <Item item={item} onChosen={close} />
          </Fragment>
        ))}
      </div>
    </>
  );
}

function Item({ item, onChosen }: { item: MenuItem; onChosen(): void }) {
  const { label, hint, icon: Icon, keys, checked, danger, run } = item;
  const role =
    checked === undefined
      ? ({ role: "menuitem" } as const)
      : ({ role: "menuitemcheckbox", "aria-checked": checked } as const);
  const choose = () => {
    onChosen();
    run();
  };
  return (
    <button type="button" class={danger ? "option danger" : "option"} onClick={choose} {...role}>
      {Icon && <Icon />}
      <span class="grow">
        {label}
        {hint && <small>{hint}</small>}
      </span>
      {keys && <Keys shortcut={keys} />}
      {checked && <Check />}
    </button>
  );
}

/** Puts a menu under its button, or over it where there is no room, and keeps it on the screen. */
function place(menu: HTMLElement, anchor: DOMRect): void {
  const { offsetWidth: width, offsetHeight: height } = menu;
  const left = anchor.left + width > innerWidth - MARGIN ? anchor.right - width : anchor.left;
  const top = anchor.bottom + GAP + height > innerHeight - MARGIN ? anchor.top - GAP - height : anchor.bottom + GAP;
  menu.style.left = `${Math.max(MARGIN, left)}px`;
  menu.style.top = `${Math.max(MARGIN, top)}px`;
}
