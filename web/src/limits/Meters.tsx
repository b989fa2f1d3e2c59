import { Gauge } from "lucide-preact";
import { api } from "../api/client";
import type { Account, Block, LimitWindow } from "../api/types";
import { formatTime } from "../lib/format";
import { usePolling, useResource } from "../lib/hooks";
import { tickingNow } from "../state/clock";
import { Ago, Meter } from "../ui/feedback";
import { Section } from "../ui/Page";
import { hasReset, isNear, toneOf, windowLabel } from "./windows";

const REFRESH_MS = 30_000;

/** The accounts whose CLIs have reported any window. They are asked for again when `change` differs. */
function useAccounts(change?: unknown): Account[] {
  const resource = useResource(api.limits, [change]);
  usePolling(resource, REFRESH_MS);
  return resource.data?.accounts ?? [];
}

const percent = ({ used }: LimitWindow) => `${Math.floor(used * 100 + 1e-6)}%`;

function Reset({ window }: { window: LimitWindow }) {
  const verb = hasReset(window, tickingNow()) ? "Was reset" : "Resets";
  return (
    <>
      {window.resets_at && `${verb} ${formatTime(window.resets_at)} · `}reported <Ago time={window.reported_at} />
    </>
  );
}

/** Every account's windows, or nothing if no CLI has reported one. */
export function LimitMeters() {
  const accounts = useAccounts();
  const now = tickingNow();
  if (accounts.length === 0) return null;
  return (
    <Section title="Limits" note="As each agent last reported them">
      <ul class="limit-meters">
        {accounts.flatMap(({ agent, worker, limits }) =>
          limits.map((window) => {
            const label = `${agent}${worker && ` on ${worker}`} · ${windowLabel(window.window)}`;
            const used = hasReset(window, now) ? undefined : percent(window);
            return (
              <li key={label}>
                <div class="row">
                  <span class="grow truncate">{label}</span>
                  <strong class="numeric">{used}</strong>
                </div>
                <Meter
                  label={`${label}: ${used ? `${used} used` : "not reported since its reset"}`}
                  total={1}
                  parts={used ? [{ value: window.used, tone: toneOf(window, now) }] : []}
                />
                <span class="small muted">
                  <Reset window={window} />
                </span>
              </li>
            );
          }),
        )}
      </ul>
    </Section>
  );
}

/** One line on the fullest window of a session's account, once that is near its end. */
export function LimitWarning({ block }: { block: Block }) {
  const account = useAccounts(block.settled_at).find(
    ({ agent, worker }) => agent === block.agent && worker === block.worker,
  );
  const now = tickingNow();
  const [window] = (account?.limits ?? []).filter((one) => isNear(one, now)).toSorted((a, b) => b.used - a.used);
  if (!window || block.limited) return null;
  return (
    <p class="limit-warning small" data-tone={toneOf(window, now)}>
      <Gauge />
      <span>
        {windowLabel(window.window)} limit of {block.agent}: {percent(window)} used{" "}
        <span class="muted">
          · <Reset window={window} />
        </span>
      </span>
    </p>
  );
}
