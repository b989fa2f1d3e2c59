import { useState } from "preact/hooks";
import { useAction } from "../lib/hooks";
import { Button } from "../ui/Button";
import { Problem } from "../ui/feedback";
import { Field, focusOnMount } from "../ui/fields";
import { Logo } from "./Logo";
import { linkSignIn, signInWithToken } from "./signIn";

export function Login() {
  const [candidate, setCandidate] = useState("");
  const { busy, error = linkSignIn.value.error, run } = useAction();

  function submit(event: Event) {
    event.preventDefault();
    void run(() => signInWithToken(candidate.trim()));
  }

  return (
    <main class="login">
      <form class="card stack" onSubmit={submit}>
        <Logo />
        <h1>Sign in to Belay</h1>
        <p class="muted">Open the link that the server printed when it started, or paste its token.</p>
        <Field
          id="token"
          label="Token"
          hint={
            <>
              It is in the file <code>token</code> in the data directory, or in <code>BELAY_TOKEN</code>.
            </>
          }
        >
          <input
            ref={focusOnMount}
            id="token"
            class="input"
            type="password"
            autocomplete="current-password"
            required
            value={candidate}
            onInput={(event) => setCandidate(event.currentTarget.value)}
          />
        </Field>
        {error && <Problem>{error}</Problem>}
        <Button type="submit" variant="primary" disabled={busy}>
          Sign in
        </Button>
      </form>
    </main>
  );
}
