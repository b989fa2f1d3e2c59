import { X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { complaintIn } from "../api/http";
import { useAction } from "../lib/hooks";
import { hasModifier, isComposing } from "../lib/keys";
import { type Complaint, sentenceOf } from "../lib/wording";
import type { Form } from "../state/drafts";
import { closeModal, returnPoint } from "../state/focus";
import { closeDialog, dialog } from "../state/overlay";
import { Button, IconButton } from "./Button";
import { Problem } from "./feedback";
import { Complaints } from "./fields";

interface ModalProps {
  label: string;
  class?: string;
  /** Whether a click outside, or Back, closes it. A form does not allow that, nor does what is shown only once. */
  light?: boolean;
  children: ComponentChildren;
}

/** A bare modal dialog. Show it with `openDialog`. */
export function Modal({ label, class: extra = "", light, children }: ModalProps) {
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const shown = element.current;
    const opener = returnPoint();
    shown?.showModal();
    return () => closeModal(shown, opener);
  }, []);

  useLayoutEffect(() => {
    if (!light) return undefined;
    const openedAt = location.hash;
    const closeIfLeft = () => location.hash !== openedAt && closeDialog();
    addEventListener("hashchange", closeIfLeft);
    return () => removeEventListener("hashchange", closeIfLeft);
  }, [light]);

  return (
    <dialog
      ref={element}
      class={`dialog floating ${extra}`}
      aria-label={label}
      onCancel={(event) => event.target === event.currentTarget && closeDialog()}
      onKeyDown={submitOnControlEnter}
      onMouseDown={(event) => light && event.target === event.currentTarget && closeDialog()}
    >
      {children}
    </dialog>
  );
}

function submitOnControlEnter(event: KeyboardEvent): void {
  const form = (event.currentTarget as Element).querySelector<HTMLFormElement>(":scope > form");
  if (!form || event.key !== "Enter" || !hasModifier(event) || isComposing(event)) return;
  event.preventDefault();
  form.requestSubmit();
}

function Title({ children }: { children: string }) {
  return (
    <header>
      <h2 class="grow plain-text">{children}</h2>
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
      {/* With the keyboard on Close, a second Enter would dismiss what is shown only once. */}
      <div class="dialog-body" tabIndex={0} autofocus={!light}>
        {children}
      </div>
    </Modal>
  );
}

/** Unfolds the field with a label, and gives the keyboard to its control, which it returns. */
function enterField(form: HTMLElement | null, label?: string): HTMLElement | null | undefined {
  const control = form?.querySelector<HTMLElement>(`[data-label="${label}"] :is(input, select, textarea)`);
  control?.closest("details")?.setAttribute("open", "");
  control?.focus();
  return control;
}

interface FormDialogProps {
  title: string;
  submitLabel: string;
  danger?: boolean;
  /** Holds the submit button back until the dialog can say what it will do. */
  unready?: boolean;
  /**
   * The dialog closes when this succeeds, unless it returns false. If it fails, the dialog says why.
   * `close` closes it sooner, and leaves alone any dialog that has taken its place.
   */
  onSubmit(close: () => void): Promise<unknown>;
  /** What has been typed. Success and Cancel discard it, and any other way out keeps it. */
  form?: Pick<Form<unknown>, "restored" | "discard">;
  /** The label of the field that the person came for. */
  startAt?: string;
  children: ComponentChildren;
}

export function FormDialog({
  title,
  submitLabel,
  danger,
  unready,
  onSubmit,
  form,
  startAt,
  children,
}: FormDialogProps) {
  const { busy, run } = useAction();
  const [shownAs] = useState(() => dialog.peek());
  const body = useRef<HTMLDivElement>(null);
  const [complaint, setComplaint] = useState<Complaint & { placed: boolean }>();

  // A value that is only offered gives way to the first key. One that was typed before does not.
  // biome-ignore lint/correctness/useExhaustiveDependencies: this is for the dialog as it opens.
  useLayoutEffect(() => {
    const offered = form?.restored ? undefined : body.current?.querySelector("[autofocus]");
    const control = enterField(body.current, startAt) ?? offered;
    if (control instanceof HTMLInputElement || control instanceof HTMLTextAreaElement) control.select();
  }, [startAt]);

  // It goes beside its field, if this form has that field.
  function complain(error: unknown) {
    const found = complaintIn(error);
    setComplaint({ ...found, placed: Boolean(enterField(body.current, found.label)) });
  }

  function close() {
    if (dialog.peek() === shownAs) closeDialog();
  }

  function finish() {
    close();
    form?.discard();
  }

  function submit(event: Event) {
    event.preventDefault();
    if (unready) return;
    setComplaint(undefined);
    void run(() => onSubmit(close).then((outcome) => outcome !== false && finish(), complain));
  }

  return (
    <Modal label={title}>
      <Title>{title}</Title>
      <form onSubmit={submit} onInput={() => setComplaint(undefined)}>
        <div ref={body} class="dialog-body">
          <Complaints.Provider value={complaint}>{children}</Complaints.Provider>
        </div>
        {complaint && !complaint.placed && (
          <div class="dialog-problem">
            <Problem>{sentenceOf(complaint)}</Problem>
          </div>
        )}
        <footer class="dialog-actions">
          {form?.restored && <span class="grow small muted">Kept from before. Cancel discards it.</span>}
          <Button disabled={busy} onClick={finish}>
            Cancel
          </Button>
          <Button type="submit" variant={danger ? "danger" : "primary"} disabled={busy || unready}>
            {submitLabel}
          </Button>
        </footer>
      </form>
    </Modal>
  );
}
