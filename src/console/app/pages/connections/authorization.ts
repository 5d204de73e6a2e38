import { ConnectionService, type ConnectionTarget } from "@gen/connection_pb";
import { send } from "../../lib/api";

const BEGUN = "reach.connection";
const BEGUN_IN = "reach.connection.tenant";

/** Sends this tab to the upstream's authorization server, and gives that server's host. */
export async function leaveForAuthorization(target: Omit<ConnectionTarget, "$typeName">): Promise<string> {
  const url = new URL((await send(ConnectionService.method.startConnection, { target })).authorizationUrl);
  sessionStorage.setItem(BEGUN, url.searchParams.get("state") ?? "");
  sessionStorage.setItem(BEGUN_IN, location.search);
  location.assign(url);
  return url.host;
}

/** The way back from an authorization server names no tenant, and the operator may have left from any. */
export function returnToTenant(): void {
  if (!location.hash.startsWith("#/connections?answer=")) return;
  history.replaceState(null, "", (sessionStorage.getItem(BEGUN_IN) ?? "") + location.hash);
}

/**
 * Gives the connected credential's name, or `undefined` if this tab did not begin the authorization. Another site could
 * sign a tab in with its own token and lead it through an upstream that no longer asks, without a single click.
 */
export async function finishAuthorization(query: string): Promise<string | undefined> {
  const state = new URLSearchParams(query).get("state");
  const isOwn = Boolean(state) && state === sessionStorage.getItem(BEGUN);
  sessionStorage.removeItem(BEGUN);
  if (isOwn) return (await send(ConnectionService.method.finishConnection, { query })).credential;
  // Without its code the answer is refused, which spends the authorization.
  const withoutCode = new URLSearchParams({ state: state ?? "" }).toString();
  await send(ConnectionService.method.finishConnection, { query: withoutCode }).catch(() => {});
  return undefined;
}
