import { Check, Copy, type LucideIcon } from "lucide-preact";
import type { ComponentProps } from "preact";
import { useEffect, useState } from "preact/hooks";
import { copyText } from "../lib/browser";
import { attempt } from "../state/toasts";

export interface ButtonProps extends Omit<ComponentProps<"button">, "class"> {
  variant?: "outlined" | "primary" | "quiet" | "danger";
  compact?: boolean;
  icon?: LucideIcon;
  class?: string;
}

export function Button({ variant, compact, icon: Icon, class: extra, children, ...rest }: ButtonProps) {
  const classes = ["button", variant, compact && "compact", extra].filter(Boolean).join(" ");
  return (
    <button type="button" class={classes} {...rest}>
      {Icon && <Icon />}
      {children}
    </button>
  );
}

export function IconButton({ label, class: extra = "", ...rest }: ButtonProps & { icon: LucideIcon; label: string }) {
  return <Button variant="quiet" class={`icon-only ${extra}`} aria-label={label} title={label} {...rest} />;
}

/** `text` may be a function, for a text that has to be fetched. */
export function CopyButton({ text, label = "Copy" }: { text: string | (() => Promise<string>); label?: string }) {
  const [copied, setCopied] = useState(false);
  useEffect(() => {
    if (!copied) return undefined;
    const timer = setTimeout(() => setCopied(false), 1500);
    return () => clearTimeout(timer);
  }, [copied]);

  async function copy() {
    await copyText(typeof text === "string" ? text : await text());
    setCopied(true);
  }
  return (
    <IconButton
      compact
      class="copy"
      icon={copied ? Check : Copy}
      label={copied ? "Copied" : label}
      onClick={() => attempt("copy", copy())}
    />
  );
}

/** A shell command, ready to copy. */
export function CommandLine({ command }: { command: string }) {
  return (
    <div class="command-line">
      <code class="grow plain-text">{command}</code>
      <CopyButton text={command} label="Copy command" />
    </div>
  );
}
