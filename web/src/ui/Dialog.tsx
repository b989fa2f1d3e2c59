import { X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { useAction } from "../lib/hooks";
import type { Form } from "../state/drafts";
import { closeModal } from "../state/focus";
import { closeDialog } from "../state/overlay";
import { Button, IconButton } from "./Button";
import { Problem } from "./feedback";

interface ModalProps {
  label: string;
  class?: string;
  /** Whether a click outside closes it. A form does not allow that, nor does what is shown only once. */
  light?: boolean;
  children: ComponentChildren;
}

/** A bare modal dialog. Show it with `openDialog`. */
export function Modal({ label, class: extra = "", light, children }: ModalProps) {
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const shown = element.current;
    const opener = document.activeElement;
    shown?.showModal();
    return () => closeModal(shown, opener);
  }, []);

  return (
    <dialog
      ref={element}
      class={`dialog floating ${extra}`}
      aria-label={label}
      onCancel={(event) => event.target === event.currentTarget && closeDialog()}
      onMouseDown={(event) => light && event.target === event.currentTarget && closeDialog()}
    >
      {children}
    </dialog>
  );
}

function Title({ children }: { children: string }) {
  return (
    <header>
      <h2 class="grow truncate">{children}</h2>
      <IconButton icon={X} label="Close" onClick={closeDialog} />
    </header>
  );
}

interface DialogProps extends Pick<ModalProps, "light" | "children"> {
  title: string;
  wide?: boolean;
}

export function Dialog({ title, wide, light = true, children }: DialogProps) {
  return (
    <Modal label={title} class={wide ? "wide" : ""} light={light}>
      <Title>{title}</Title>
      <div class="dialog-body" tabIndex={0}>
        {children}
      </div>
    </Modal>
  );
}

interface FormDialogProps {
  title: string;
  submitLabel: string;
  danger?: boolean;
  /** The dialog closes when this succeeds, unless it returns false. If it fails, the dialog says why. */
  onSubmit(): Promise<unknown>;
  /** What has been typed. Success and Cancel discard it, and any other way out keeps it. */
  form?: Pick<Form<unknown>, "restored" | "discard">;
  children: ComponentChildren;
}

export function FormDialog({ title, submitLabel, danger, onSubmit, form, children }: FormDialogProps) {
  const { busy, error, run } = useAction();

  function finish() {
    closeDialog();
    form?.discard();
  }

  function submit(event: Event) {
    event.preventDefault();
    void run(async () => (await onSubmit()) !== false && finish());
  }

  return (
    <Modal label={title}>
      <Title>{title}</Title>
      <form onSubmit={submit}>
        <div class="dialog-body">{children}</div>
        {error && (
          <div class="dialog-problem">
            <Problem>{error}</Problem>
          </div>
        )}
        <footer class="dialog-actions">
          {form?.restored && <span class="grow small muted">Kept from before. Cancel discards it.</span>}
          <Button onClick={finish}>Cancel</Button>
          <Button type="submit" variant={danger ? "danger" : "primary"} disabled={busy}>
            {submitLabel}
          </Button>
        </footer>
      </form>
    </Modal>
  );
}
