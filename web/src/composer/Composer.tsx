import { ArrowUp, ChevronDown, ImageOff, ImagePlus, Square, X } from "lucide-preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { api } from "../api/client";
import type { Block, SendMode } from "../api/types";
import { cancelTurn } from "../blocks/actions";
import { askToStop } from "../blocks/confirmations";
import { isBusy, isInTurn } from "../blocks/status";
import { useResource } from "../lib/hooks";
import { hasModifier } from "../lib/keys";
import { capabilitiesOf } from "../state/server";
import { toast } from "../state/toasts";
import { IMAGE_TYPES } from "../transcript/Attachments";
import { Button, IconButton } from "../ui/Button";
import { Callout } from "../ui/feedback";
import { Menu, type MenuItem } from "../ui/Menu";
import { type ImageRef, imageOf } from "./images";
import { MessageInput } from "./MessageInput";
import { Outbox } from "./outbox";
import { ModelMenu, PermissionMenu, Spend } from "./Settings";

export function Composer({ block, onSend }: { block: Block; onSend(): void }) {
  const draft = useMemo(() => new Outbox(block.id), [block.id]);
  const element = useRef<HTMLFieldSetElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const can = capabilitiesOf(block.agent);
  const inTurn = isInTurn(block);
  // An agent tells its commands and models once it has started.
  const menu = useResource(() => api.menu(block.id), [block.id, inTurn]).data;

  function send(mode: SendMode) {
    if (!draft.blank) onSend();
    void draft.send(mode);
  }

  function onEnter(event: KeyboardEvent) {
    if (!inTurn || !hasModifier(event)) send("queue");
    else if (event.shiftKey) send("now");
    else send(can?.steer ? "steer" : "queue");
  }

  function takeFiles(event: Event, list: FileList | null | undefined) {
    const files = [...(list ?? [])];
    if (files.length === 0) return;
    event.preventDefault();
    if (can?.images) void draft.attach(files);
    else toast({ title: `${block.agent} does not take images`, failed: true });
  }

  // A file dropped anywhere in the pane is meant for it. The browser would otherwise leave the page to show the file.
  useLayoutEffect(() => {
    const pane = element.current?.closest("section");
    const listening = new AbortController();
    const { signal } = listening;
    pane?.addEventListener(
      "dragover",
      (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault(),
      { signal },
    );
    pane?.addEventListener("drop", (event) => takeFiles(event, event.dataTransfer?.files), { signal });
    return () => listening.abort();
  });

  const sendModes = (): MenuItem[] => [
    { label: "Queue", hint: "After this turn", keys: "enter", run: () => send("queue") },
    ...(can?.steer ? [{ label: "Steer", hint: "Into this turn", keys: "mod+enter", run: () => send("steer") }] : []),
    { label: "Cancel and send", hint: "In place of this turn", keys: "mod+shift+enter", run: () => send("now") },
  ];

  return (
    <fieldset
      class="composer"
      aria-label="Composer"
      onPaste={(event) => takeFiles(event, event.clipboardData?.files)}
      ref={element}
    >
      <DraftImages images={draft.message.images} onRemove={(images) => draft.detach(images)} />
      <MessageInput
        blockId={block.id}
        text={draft.message.text}
        placeholder={inTurn ? "Queue a message" : `Message ${block.agent}`}
        commands={(can?.slash_commands && menu?.commands) || []}
        onChange={(text) => draft.write(text)}
        onEnter={onEnter}
      />
      <div class="composer-tools">
        {can?.images && (
          <IconButton compact icon={ImagePlus} label="Attach images" onClick={() => picker.current?.click()} />
        )}
        <input
          ref={picker}
          type="file"
          accept={IMAGE_TYPES.join()}
          multiple
          hidden
          onChange={(event) => {
            takeFiles(event, event.currentTarget.files);
            event.currentTarget.value = "";
          }}
        />
        {can && <PermissionMenu block={block} />}
        {can?.model && <ModelMenu block={block} models={menu?.models ?? []} />}
        <Spend block={block} />
        {isBusy(block) && (
          <IconButton
            compact
            variant="outlined"
            class="halt"
            icon={Square}
            label={inTurn ? "Cancel the turn" : "Stop the agent"}
            onClick={() => (inTurn ? cancelTurn : askToStop)(block)}
          />
        )}
        {inTurn && !draft.blank ? (
          <span class="split-button">
            <Button compact variant="primary" onClick={() => send("queue")}>
              Queue
            </Button>
            <Menu compact variant="primary" icon={ChevronDown} label="Other ways to send" items={sendModes} />
          </span>
        ) : (
          <IconButton
            compact
            variant="primary"
            icon={ArrowUp}
            label="Send"
            disabled={draft.blank}
            onClick={() => send("queue")}
          />
        )}
      </div>
    </fieldset>
  );
}

function DraftImages({ images, onRemove }: { images: ImageRef[]; onRemove(images: ImageRef[]): void }) {
  if (images.length === 0) return null;
  const lost = images.filter((ref) => !imageOf(ref));
  return (
    <ul class="draft-images">
      {images.map((ref) => {
        const image = imageOf(ref);
        return (
          image && (
            <li key={ref.id}>
              <img src={`data:${image.media_type};base64,${image.data}`} alt={ref.name} />
              <IconButton
                compact
                variant="outlined"
                icon={X}
                label={`Remove ${ref.name}`}
                onClick={() => onRemove([ref])}
              />
            </li>
          )
        );
      })}
      {lost.length > 0 && (
        <li class="lost-images">
          <Callout
            tone="amber"
            role="status"
            icon={ImageOff}
            actions={<Button onClick={() => onRemove(lost)}>Dismiss</Button>}
          >
            The browser could not keep {lost.map(({ name }) => name).join(", ")}. Attach what you need again.
          </Callout>
        </li>
      )}
    </ul>
  );
}
