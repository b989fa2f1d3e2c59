import { Plus, Trash2, Webhook as WebhookIcon } from "lucide-preact";
import { api } from "../../api/client";
import type { Delivery, Webhook } from "../../api/types";
import { formatTime, plural } from "../../lib/format";
import { useAction, usePolling, useResource } from "../../lib/hooks";
import { openDialog } from "../../state/overlay";
import { blockHref, hrefOf } from "../../state/routes";
import { attempt } from "../../state/toasts";
import { useVisit } from "../../state/visits";
import { Button, IconButton } from "../../ui/Button";
import { FormDialog } from "../../ui/Dialog";
import { Ago, Empty, Loaded, type Tone } from "../../ui/feedback";
import { Page, Section, ShowMore } from "../../ui/Page";
import { AddWebhook } from "./AddWebhook";
import { FORMATS, noticeLabel } from "./words";

const REFRESH_MS = 3000;
const FIRST_ROWS = 5;
const MOST_ROWS = 200;

export function NotificationsPage() {
  const list = useResource(api.webhooks, []);
  usePolling(list, REFRESH_MS);
  const add = (
    <Button icon={Plus} onClick={() => openDialog(<AddWebhook onAdded={list.reload} />)}>
      Add a webhook
    </Button>
  );
  return (
    <Page title="Notifications" actions={add}>
      <Loaded resource={list}>
        {({ webhooks }) =>
          webhooks.length === 0 ? (
            <Empty icon={WebhookIcon} title="Hear from your agents while you are away">
              Belay can tell your phone, Slack or a program when work ends or needs you. It sends no prompt and no
              answer.
            </Empty>
          ) : (
            webhooks.map((webhook) => <Receiver key={webhook.id} webhook={webhook} onRemoved={list.reload} />)
          )
        }
      </Loaded>
    </Page>
  );
}

function Receiver({ webhook, onRemoved }: { webhook: Webhook; onRemoved(): void }) {
  const { id, host, format, events, names, created_at } = webhook;
  const [rows, setRows] = useVisit(id, FIRST_ROWS);
  const recent = useResource(() => api.deliveries(id, rows), [id, rows]);
  usePolling(recent, REFRESH_MS);
  const { busy, run } = useAction();
  const test = () => run(() => attempt("send a test", api.testWebhook(id)).then(recent.reload));

  const wanted = events.length > 0 ? events.map(noticeLabel).join(", ") : "Every event";
  const note = [FORMATS[format].label, wanted, names && "With names from prompts", `Added ${formatTime(created_at)}`]
    .filter(Boolean)
    .join(" · ");
  const actions = (
    <>
      <Button compact disabled={busy} onClick={test}>
        Send a test
      </Button>
      <IconButton compact icon={Trash2} label={`Remove ${host}`} onClick={() => confirmRemoval(webhook, onRemoved)} />
    </>
  );
  return (
    <Section title={host} note={note} actions={actions}>
      <Loaded resource={recent}>
        {({ deliveries, next_cursor }) => (
          <>
            <ul class="card list">
              {deliveries.length === 0 && <li class="list-row muted">Nothing has been sent yet.</li>}
              {deliveries.map((delivery) => (
                <DeliveryRow key={delivery.id} delivery={delivery} />
              ))}
            </ul>
            <ShowMore onClick={next_cursor && rows < MOST_ROWS ? () => setRows(MOST_ROWS) : undefined} />
          </>
        )}
      </Loaded>
    </Section>
  );
}

const STATES: Record<Delivery["state"], { label: string; tone: Tone }> = {
  pending: { label: "Waiting", tone: "amber" },
  delivered: { label: "Delivered", tone: "green" },
  failed: { label: "Not delivered", tone: "red" },
};

function DeliveryRow({ delivery }: { delivery: Delivery }) {
  const { type, timestamp, data, state, error, attempts, next_attempt_at: next } = delivery;
  const href = data.block_id ? blockHref(data.block_id) : data.batch_id && hrefOf({ page: "batch", id: data.batch_id });
  const title = [noticeLabel(type), data.name || data.project].filter(Boolean).join(": ");
  return (
    <li class="list-row">
      <div class="grow">
        <p class="truncate">{href ? <a href={href}>{title}</a> : title}</p>
        {error && (
          <p class="small muted plain-text">
            {attempts > 0 ? `After ${plural(attempts, "attempt")}` : "Not tried"}: {error}.
            {next && ` The next is at ${formatTime(next)}.`}
          </p>
        )}
      </div>
      <span class="tag" data-tone={STATES[state].tone}>
        {STATES[state].label}
      </span>
      <span class="small muted">
        <Ago time={timestamp} />
      </span>
    </li>
  );
}

function confirmRemoval({ id, host }: Webhook, onRemoved: () => void): void {
  openDialog(
    <FormDialog
      title={`Remove ${host}?`}
      submitLabel="Remove"
      danger
      onSubmit={() => api.removeWebhook(id).then(onRemoved)}
    >
      <p>Its URL, its secret and its deliveries go. What is still waiting is not sent.</p>
    </FormDialog>,
  );
}
