// Asks for a token once the daemon has refused a call for the lack of one.

import type { JSX } from "preact";
import { refusal, signIn } from "../api/bridge";
import { sentence } from "./format";
import { IconButton } from "./widgets";

function submit(event: SubmitEvent): void {
  event.preventDefault();
  const token = new FormData(event.target as HTMLFormElement).get("token");
  if (typeof token === "string") signIn(token.trim());
}

export function SignIn(): JSX.Element | null {
  if (!refusal.value) return null;
  return (
    <form class="toast sign-in" aria-label="Sign in" onSubmit={submit}>
      <span class="warn">{sentence(refusal.value)}</span>
      <input type="password" name="token" aria-label="Token" placeholder="Token" />
      <button type="submit">Sign in</button>
      <IconButton icon="close" label="Dismiss" onClick={() => (refusal.value = "")} />
    </form>
  );
}
