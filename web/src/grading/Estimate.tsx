import type { ComponentChildren } from "preact";
import type { Tone } from "../ui/feedback";

/** A range of values, and how one is written. */
export interface Scale {
  from: number;
  to: number;
  unit?: string;
  format(value: number): string;
}

interface Props {
  scale: Scale;
  value: number | null;
  interval: number[] | null;
  tone?: Tone;
  title: string;
  children: ComponentChildren;
}

/** A row with a value and its interval, in figures and drawn as a mark on a bar. */
export function Estimate({ scale, value, interval, tone, title, children }: Props) {
  const { from, to, unit = "", format } = scale;
  const [low = from, high = to] = interval ?? [];
  const along = (place: number) => (100 * (place - from)) / (to - from);
  return (
    <li class="estimate">
      <div class="estimate-words">
        <strong class="plain-text">{title}</strong>
        {children}
      </div>
      {value !== null && (
        <>
          <div
            class="estimate-plot"
            role="img"
            aria-label={`${format(value)}${unit}, with a 95% interval from ${format(low)} to ${format(high)}`}
            data-tone={tone}
            data-signed={from < 0}
          >
            <span class="estimate-interval" style={{ left: `${along(low)}%`, right: `${100 - along(high)}%` }} />
            <span class="estimate-value" style={{ left: `${along(value)}%` }} />
          </div>
          <div class="estimate-figures numeric">
            <strong>
              {format(value)}
              {unit}
            </strong>
            <span class="small muted">
              {format(low)} to {format(high)}
            </span>
          </div>
        </>
      )}
    </li>
  );
}

/** The ends and the middle of a scale, over the plots. */
export function Axis({ scale: { from, to, format } }: { scale: Scale }) {
  return (
    <li class="estimate estimate-axis small muted numeric" aria-hidden="true">
      <div>
        {[from, (from + to) / 2, to].map((value) => (
          <span key={value}>{format(value)}</span>
        ))}
      </div>
    </li>
  );
}
