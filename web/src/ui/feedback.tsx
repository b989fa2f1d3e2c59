import { CircleAlert, LoaderCircle, type LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { formatAgo, formatDuration, formatTime } from "../lib/format";
import type { Resource } from "../lib/hooks";
import { keyLabels } from "../lib/keys";
import { since } from "../state/clock";
import { Button } from "./Button";

export type Tone = "grey" | "blue" | "green" | "amber" | "red" | "violet";

interface MessageProps {
  icon: LucideIcon;
  title?: string;
  actions?: ComponentChildren;
  children?: ComponentChildren;
}

export function Callout({
  tone,
  role,
  icon: Icon,
  title,
  actions,
  children,
}: MessageProps & { tone: Tone; role?: "alert" | "status" }) {
  return (
    <div class="callout" data-tone={tone} role={role}>
      <div class="callout-text">
        <Icon />
        <div class="grow">
          {title && <strong>{title}</strong>}
          {children && <p class="plain-text">{children}</p>}
        </div>
      </div>
      {actions && <div class="row wrap">{actions}</div>}
    </div>
  );
}

export function Problem({ children, onRetry }: { children: string; onRetry?(): void }) {
  return (
    <Callout
      tone="red"
      role="alert"
      icon={CircleAlert}
      actions={
        onRetry && (
          <Button compact onClick={onRetry}>
            Try again
          </Button>
        )
      }
    >
      {children}
    </Callout>
  );
}

export function Empty({ icon: Icon, title, actions, children }: MessageProps) {
  return (
    <div class="empty">
      <Icon />
      <h2>{title}</h2>
      <p>{children}</p>
      {actions && <div class="row">{actions}</div>}
    </div>
  );
}

export function Loading() {
  return (
    <div class="loading" role="status" aria-label="Loading">
      <LoaderCircle class="spin" />
    </div>
  );
}

/** Shows a resource's failure, or that it is still on its way, and its value once there is one. */
export function Loaded<T>({ resource, children }: { resource: Resource<T>; children(data: T): ComponentChildren }) {
  const { data, error, loading, reload } = resource;
  return (
    <>
      {error && <Problem onRetry={reload}>{error}</Problem>}
      {data === undefined ? loading && !error && <Loading /> : children(data)}
    </>
  );
}

/** A bar filled by parts of a whole. */
export function Meter({
  label,
  total,
  parts,
}: {
  label: string;
  total: number;
  parts: { value: number; tone?: Tone }[];
}) {
  return (
    <div class="meter" role="img" aria-label={label}>
      {parts.map(
        ({ value, tone }, index) =>
          value > 0 && <span key={index} data-tone={tone} style={{ width: `${(100 * value) / total}%` }} />,
      )}
    </div>
  );
}

export function Keys({ shortcut }: { shortcut: string }) {
  return (
    <span class="keys">
      {keyLabels(shortcut).map((key) => (
        <kbd key={key}>{key}</kbd>
      ))}
    </span>
  );
}

export function Elapsed({ from }: { from: string }) {
  return <span class="numeric">{formatDuration(since(from, "second"))}</span>;
}

export function Ago({ time }: { time: string }) {
  return (
    <time class="numeric" dateTime={time} title={formatTime(time)}>
      {formatAgo(since(time, "minute"))}
    </time>
  );
}
