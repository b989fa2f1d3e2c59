import { ArrowUp, ChevronDown, Clock, Paperclip, Square } from "lucide-preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { api } from "../api/client";
import type { Block, SendMode } from "../api/types";
import { cancelItem } from "../blocks/commands";
import { askToStop } from "../blocks/confirmations";
import { isBusy, isInTurn } from "../blocks/status";
import { useResource } from "../lib/hooks";
import { hasModifier } from "../lib/keys";
import { hasTouchScreen } from "../state/display";
import { focusPane } from "../state/focus";
import { capabilitiesOf } from "../state/server";
import { toast } from "../state/toasts";
import { isImageType } from "../transcript/Attachments";
import { Button, IconButton } from "../ui/Button";
import { Menu, type MenuItem } from "../ui/Menu";
import { DraftFiles } from "./DraftFiles";
import { MessageInput } from "./MessageInput";
import { Outbox } from "./outbox";
import { openSendLater } from "./SendLater";
import { EffortMenu, ModelMenu, PermissionMenu, Spend } from "./Settings";

export function Composer({ block, onSend }: { block: Block; onSend(): void }) {
  const draft = useMemo(() => new Outbox(block.id), [block.id]);
  const element = useRef<HTMLFieldSetElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  const can = capabilitiesOf(block.agent);
  const inTurn = isInTurn(block);
  const cancel = cancelItem(block);
  // An agent tells its commands and models once it has started.
  const menu = useResource(() => api.menu(block.id), [block.id, inTurn]).data;

  function send(mode: SendMode) {
    if (!draft.blank) onSend();
    void draft.send(mode);
  }

  const sendLater = () => openSendLater({ block, onChoose: (time) => void draft.send("queue", time) });

  function onEnter(event: KeyboardEvent) {
    if (!inTurn || !hasModifier(event)) send("queue");
    else if (event.shiftKey) send("now");
    else send(can?.steer ? "steer" : "queue");
  }

  // What is typed next is meant for the message. Anywhere else its letters would be shortcuts.
  function backToText() {
    if (!hasTouchScreen) focusPane(block.id, "composer");
  }

  function onClick({ detail, target }: MouseEvent) {
    const opensMenu = (target as Element).closest("[popovertarget]");
    if (detail > 0 && !opensMenu) backToText();
  }

  function takeFiles(event: Event, list: FileList | null | undefined) {
    const files = [...(list ?? [])];
    if (files.length === 0) return;
    event.preventDefault();
    backToText();
    const taken = can?.images === false ? files.filter(({ type }) => !isImageType(type)) : files;
    if (taken.length < files.length) toast({ title: `${block.agent} does not take images`, failed: true });
    if (taken.length > 0) void draft.attach(taken);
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
    { label: "Send later…", divided: true, run: sendLater },
  ];

  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents: the keyboard stays on the control that it used.
    <fieldset
      class="composer"
      aria-label="Composer"
      onClick={onClick}
      onPaste={(event) => takeFiles(event, event.clipboardData?.files)}
      ref={element}
    >
      <DraftFiles files={draft.message.files} onRemove={(files) => draft.detach(files)} />
      <MessageInput
        blockId={block.id}
        text={draft.message.text}
        placeholder={inTurn ? "Queue a message" : `Message ${block.agent}`}
        commands={(can?.slash_commands && menu?.commands) || []}
        onChange={(text) => draft.write(text)}
        onEnter={onEnter}
      />
      <div class="composer-tools">
        <IconButton compact icon={Paperclip} label="Attach files" onClick={() => picker.current?.click()} />
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={(event) => {
            takeFiles(event, event.currentTarget.files);
            event.currentTarget.value = "";
          }}
        />
        {can && <PermissionMenu block={block} />}
        {can?.model && <ModelMenu block={block} menu={menu} />}
        {block.effort && can?.effort && <EffortMenu block={block} />}
        <Spend block={block} />
        {isBusy(block) && (
          <IconButton
            compact
            variant="outlined"
            class="halt"
            icon={Square}
            label={cancel?.label ?? "Stop the agent"}
            onClick={() => (cancel ? cancel.run() : askToStop(block))}
          />
        )}
        {!inTurn && !draft.blank && <IconButton compact icon={Clock} label="Schedule for later" onClick={sendLater} />}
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
