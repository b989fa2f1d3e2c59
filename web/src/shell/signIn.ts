import { signal } from "@preact/signals";
import { api } from "../api/client";
import { hasStatus, messageOf, token } from "../api/http";
import { fullKey } from "../lib/storage";
import { navigate } from "../state/navigation";

/** How a sign-in by the link in the address bar stands. */
export const linkSignIn = signal<{ pending?: boolean; error?: string }>({});

const otherTabs = new BroadcastChannel(fullKey("sign-in"));
otherTabs.onmessage = ({ data }: MessageEvent<string>) => {
  token.value = data;
};

function signInEveryTab(accepted: string): void {
  token.value = accepted;
  otherTabs.postMessage(accepted);
}

/** Takes `#code=…` or `#token=…` out of the address bar, and signs in with it. */
export async function signInFromUrl(): Promise<void> {
  const [, kind, secret = ""] = /^#(code|token)=(.+)$/.exec(location.hash) ?? [];
  if (!kind) return;
  navigate({ page: "overview" }, { replace: true });
  linkSignIn.value = { pending: true };
  try {
    await (kind === "code" ? signInWithCode(secret) : signInWithToken(decodeURIComponent(secret)));
    linkSignIn.value = {};
  } catch (error) {
    linkSignIn.value = { error: messageOf(error) };
  }
}

async function signInWithCode(code: string): Promise<void> {
  signInEveryTab((await api.login(code)).token);
}

export async function signInWithToken(candidate: string): Promise<void> {
  const refusal = new Error("That is not this server's token.");
  // Anything else cannot be put in a header.
  if (!/^[ -~]+$/.test(candidate)) throw refusal;
  await api.server(candidate).catch((error) => {
    throw hasStatus(error, 401) ? refusal : error;
  });
  signInEveryTab(candidate);
}
