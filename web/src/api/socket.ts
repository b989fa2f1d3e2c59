import { signal } from "@preact/signals";
import { Feed } from "./feed";
import type { ClientFrame, Delta, ServerFrame } from "./frames";
import { apiUrl, token } from "./http";
import type { Block, BlockEvent } from "./types";

/** Receives one block's stream. */
export interface Subscriber {
  /** The last event received. It is asked again after every reconnection. */
  cursor(): number;
  onEvents(events: BlockEvent[]): void;
  onDelta(delta: Delta): void;
  onError(detail: string): void;
}

interface Listener {
  onOpen(): void;
  onLost(): void;
  onBlocks(changed: Block[], deleted: string[]): void;
}

const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 4000;
/** The server pings a quiet link more often than this. */
const SILENCE_MS = 60_000;

/** The page's one WebSocket. It reconnects by itself and renews its subscriptions. */
class Socket {
  readonly status = signal<"connecting" | "open" | "lost">("connecting");
  private readonly subscribers = new Map<string, Subscriber>();
  private listener?: Listener;
  private link?: WebSocket;
  private timer?: number;
  private heard = false;
  private retryMs = FIRST_RETRY_MS;

  /** Connects, and stays connected until the returned function is called. */
  start(listener: Listener): () => void {
    this.listener = listener;
    this.reconnect();
    addEventListener("online", this.reconnect);
    return () => {
      removeEventListener("online", this.reconnect);
      this.hangUp();
      this.status.value = "connecting";
    };
  }

  /** A block has one subscriber at a time. Returns the function that unsubscribes. */
  subscribe(blockId: string, subscriber: Subscriber): () => void {
    this.subscribers.set(blockId, subscriber);
    this.send({ type: "subscribe", block_id: blockId, after: subscriber.cursor() });
    return () => {
      this.subscribers.delete(blockId);
      this.send({ type: "unsubscribe", block_id: blockId });
    };
  }

  readonly reconnect = (): void => {
    this.hangUp();
    const url = apiUrl("/ws");
    url.searchParams.set("patches", "true");
    url.protocol = url.protocol.replace("http", "ws");
    this.link = new WebSocket(url, ["belay", `belay.token.${base64url(token.peek())}`]);
    const feed = new Feed();
    this.link.onopen = () => this.opened();
    this.link.onmessage = ({ data }) => this.receive(JSON.parse(data), feed);
    this.link.onclose = () => this.lost();
    this.watchSilence();
  };

  private opened(): void {
    this.retryMs = FIRST_RETRY_MS;
    this.status.value = "open";
    for (const [blockId, subscriber] of this.subscribers) {
      this.send({ type: "subscribe", block_id: blockId, after: subscriber.cursor() });
    }
    this.listener?.onOpen();
  }

  private receive(frame: ServerFrame, feed: Feed): void {
    this.heard = true;
    switch (frame.type) {
      case "events":
        this.subscribers.get(frame.block_id)?.onEvents(frame.events);
        break;
      case "delta":
        this.subscribers.get(frame.block_id)?.onDelta(frame);
        break;
      case "blocks":
        this.listener?.onBlocks(feed.apply(frame), frame.deleted ?? []);
        break;
      case "error":
        if (frame.block_id) this.subscribers.get(frame.block_id)?.onError(frame.detail);
        break;
    }
  }

  private lost(): void {
    this.hangUp();
    this.status.value = "lost";
    this.after(this.retryMs, this.reconnect);
    this.retryMs = Math.min(this.retryMs * 2, LONGEST_RETRY_MS);
    this.listener?.onLost();
  }

  // A browser does not notice a dead link by itself, as after a laptop's sleep.
  private watchSilence(): void {
    this.heard = false;
    this.after(SILENCE_MS, () => (this.heard ? this.watchSilence() : this.lost()));
  }

  private after(ms: number, action: () => void): void {
    clearTimeout(this.timer);
    this.timer = window.setTimeout(action, ms);
  }

  private send(frame: ClientFrame): void {
    if (this.link?.readyState === WebSocket.OPEN) this.link.send(JSON.stringify(frame));
  }

  private hangUp(): void {
    clearTimeout(this.timer);
    if (!this.link) return;
    this.link.onopen = this.link.onmessage = this.link.onclose = null;
    this.link.close();
    this.link = undefined;
  }
}

function base64url(text: string): string {
  return btoa(text).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

export const socket = new Socket();
