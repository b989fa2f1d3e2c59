import type { BlockEvent } from "../api/types";
import { fieldsOf } from "../transcript/tools";

// A request's input is whatever the agent wrote, so nothing about its shape is taken on trust.

export interface Question {
  question: string;
  multiple: boolean;
  options: { label: string; description: string }[];
}

const listOf = (value: unknown) => (Array.isArray(value) ? value.map(fieldsOf) : []);

export function questionsOf({ input }: BlockEvent): Question[] {
  return listOf(fieldsOf(input).questions).map(({ question, multiSelect, options }) => ({
    question: String(question ?? ""),
    multiple: multiSelect === true,
    options: listOf(options).map(({ label, description }) => ({
      label: String(label),
      description: String(description ?? ""),
    })),
  }));
}

export function planOf({ input }: BlockEvent): string {
  return String(fieldsOf(input).plan ?? "");
}
