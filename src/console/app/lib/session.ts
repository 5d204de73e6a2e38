import type { WhoAmIResponse } from "@gen/admin_pb";
import { createContext, use } from "react";
import { createStore } from "./store";

export interface Session {
  token?: string;
  /** Why the sign-in page is shown, when the user did not ask for it. */
  ended?: "code" | "token" | "elsewhere" | "unreached";
  /** Why a sign-in at the issuer failed. */
  failure?: unknown;
  /**
   * Set when the token is used only to allow or deny one client, and is not stored. A `lent` token comes from another
   * tab, so this tab must not end its sign-in.
   */
  forConsent?: "own" | "lent";
}

/** Kept for this tab alone, and never in a cookie, so no other site can make a request with it. */
export const session = createStore<Session>(
  { token: sessionStorage.getItem("reach.token") ?? undefined },
  ({ token, forConsent }) =>
    token && !forConsent ? sessionStorage.setItem("reach.token", token) : sessionStorage.removeItem("reach.token"),
);

/** The tenant is always part of the address, so that a shared link leads to the same place. */
export function chosenTenant(): string {
  return new URLSearchParams(location.search).get("tenant") ?? "";
}

export const Me = createContext<WhoAmIResponse | undefined>(undefined);

export function useMe(): WhoAmIResponse {
  return use(Me) as WhoAmIResponse;
}
