import type { NewWebhook, Webhook } from "../../api/types";

export type NoticeType = NonNullable<NewWebhook["events"]>[number];

export const NOTICES: Record<NoticeType, string> = {
  "block.needs_input": "Needs an answer",
  "block.done": "Done",
  "block.failed": "Failed",
  "block.interrupted": "Interrupted",
  "block.limited": "Usage limit",
  "batch.done": "Batch done",
  "batch.paused": "Batch paused",
};

export const FORMATS: Record<Webhook["format"], { label: string; example: string; hint: string }> = {
  ntfy: {
    label: "ntfy",
    example: "https://ntfy.sh/a-topic-nobody-can-guess",
    hint: "A topic that the ntfy app on your phone subscribes to.",
  },
  slack: {
    label: "Slack",
    example: "https://hooks.slack.com/services/…",
    hint: "The URL of an incoming webhook.",
  },
  json: {
    label: "Signed JSON",
    example: "https://example.com/belay",
    hint: "Your own program, which can check each signature.",
  },
};

export const noticeLabel = (type: string): string => NOTICES[type as NoticeType] ?? "Test";
