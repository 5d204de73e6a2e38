import { AdminService } from "@gen/admin_pb";
import { ConsoleService } from "@gen/console_pb";
import { forgetToken, send } from "./api";
import { type Session, session } from "./session";

const BEGUN = "reach.issuer";
const ISSUER_ANSWER = "#issuer=";
/** Signing out has a short deadline, because the person is about to walk away. */
const SIGN_OUT_MS = 8_000;

export const isConsentPage = (): boolean => location.hash.startsWith("#/authorize?");

/** Sends this tab through the issuer, and back to the page that it shows now. */
export async function signInAtIssuer(issuer: string): Promise<void> {
  const { publicUrl } = await send(ConsoleService.method.listIssuers, {}, { token: "" });
  // The issuer returns to the public URL, and session storage cannot be read across origins, so move there first.
  if (publicUrl && new URL(publicUrl).origin !== location.origin)
    return location.replace(`${publicUrl}/${location.search}${location.hash}`);
  const request = { issuer, consoleUrl: location.origin };
  const { url, verifier } = await send(ConsoleService.method.beginIssuerSignIn, request, { token: "" });
  sessionStorage.setItem(BEGUN, JSON.stringify({ ...request, verifier, page: location.search + location.hash }));
  // The consent page leaves for the issuer by itself, so Back must not lead to it.
  location[isConsentPage() ? "replace" : "assign"](url);
}

/** Completes a sign-in whose secret is in the fragment, which is first taken out of the address. */
export async function finishSignIn(): Promise<Session | undefined> {
  const fragment = new URLSearchParams(location.hash.slice(1));
  if (location.hash.startsWith("#code=")) {
    history.replaceState(null, "", `#${fragment.get("page") ?? "/"}`);
    return send(ConsoleService.method.signIn, { code: fragment.get("code") ?? "" }, { token: "" }).then(
      ({ token }) => ({ token }),
      () => ({ ended: "code" }),
    );
  }
  if (!location.hash.startsWith(ISSUER_ANSWER)) return undefined;
  const { page, ...begun } = JSON.parse(sessionStorage.getItem(BEGUN) ?? "{}");
  sessionStorage.removeItem(BEGUN);
  history.replaceState(null, "", page || "#/");
  if (!begun.verifier) return session.get().token ? undefined : { ended: "elsewhere" };
  return send(
    ConsoleService.method.finishIssuerSignIn,
    { ...begun, answer: fragment.get("issuer") },
    { token: "" },
  ).then(
    ({ token }) => ({ token, forConsent: isConsentPage() ? "own" : undefined }),
    (failure) => ({ failure }),
  );
}

export function endOwnSignIn(): Promise<unknown> {
  return send(
    AdminService.method.endSignIns,
    { signIns: { case: "current", value: true } },
    { ownTenant: true, deadlineMs: SIGN_OUT_MS },
  );
}

export async function signOut(): Promise<void> {
  try {
    await endOwnSignIn();
    forgetToken();
  } catch {
    // A token that the server refused has been forgotten already.
    if (session.get().token) forgetToken("unreached");
  }
}

/** A client opens the consent page in a new tab, which borrows the sign-in of an open console. */
const tabs = new BroadcastChannel("reach.sign-in");
let borrowing = false;

tabs.addEventListener("message", ({ data }: MessageEvent<{ token?: string }>) => {
  const { token, forConsent } = session.get();
  if (!data.token && token && !forConsent) tabs.postMessage({ token });
  if (data.token && !token && borrowing) session.set({ token: data.token, forConsent: "lent" });
});

/** Asks other tabs for their sign-in, now and whenever this tab gets the focus. Returns a function that stops this. */
export function borrowSignIn(): () => void {
  const ask = (): void => tabs.postMessage({});
  borrowing = true;
  ask();
  addEventListener("focus", ask);
  return () => {
    borrowing = false;
    removeEventListener("focus", ask);
  };
}
