import { api } from "../../api/client";
import type { Webhook } from "../../api/types";
import { useForm } from "../../state/drafts";
import { openDialog } from "../../state/overlay";
import { CopyButton } from "../../ui/Button";
import { Dialog, FormDialog } from "../../ui/Dialog";
import { Choice, MoreFields, SelectField, TextField } from "../../ui/fields";
import { FORMATS, NOTICES, type NoticeType } from "./words";

const FORMAT_OPTIONS = Object.entries(FORMATS).map(([value, { label }]) => ({
  value: value as Webhook["format"],
  label,
}));
const TYPES = Object.keys(NOTICES) as NoticeType[];

export function AddWebhook({ onAdded }: { onAdded(): void }) {
  const form = useForm("webhook", { format: "ntfy" as Webhook["format"], url: "", events: TYPES, names: false });
  const { format, url, events, names } = form.fields;

  async function add() {
    const some = events.length < TYPES.length ? events : undefined;
    const added = await api.addWebhook({ url: url.trim(), format, events: some, names });
    onAdded();
    if (format !== "json") return true;
    form.discard();
    openDialog(<Secret secret={added.secret} />);
    return false;
  }

  const choose = (type: NoticeType, wanted: boolean) =>
    form.change({ events: TYPES.filter((each) => (each === type ? wanted : events.includes(each))) });

  return (
    <FormDialog title="Add a webhook" submitLabel="Add" unready={events.length === 0} onSubmit={add} form={form}>
      <SelectField
        label="Send to"
        options={FORMAT_OPTIONS}
        value={format}
        onChange={(format) => form.change({ format })}
      />
      <TextField
        label="URL"
        hint={`${FORMATS[format].hint} It is not shown again.`}
        placeholder={FORMATS[format].example}
        required
        autofocus
        value={url}
        onChange={(url) => form.change({ url })}
      />
      <Choice
        label="Send names that were made from prompts"
        hint="Otherwise only a name that you gave is sent."
        value={names}
        onChange={(names) => form.change({ names })}
      />
      <MoreFields label="Events" filled={events.length < TYPES.length}>
        {TYPES.map((type) => (
          <Choice key={type} label={NOTICES[type]} value={events.includes(type)} onChange={(on) => choose(type, on)} />
        ))}
      </MoreFields>
    </FormDialog>
  );
}

function Secret({ secret }: { secret: string }) {
  return (
    <Dialog title="The webhook's secret" light={false}>
      <p>Give this to a Standard Webhooks library, to check the signatures. It is not shown again.</p>
      <div class="command-line">
        <code class="grow plain-text">{secret}</code>
        <CopyButton text={secret} label="Copy secret" />
      </div>
    </Dialog>
  );
}
