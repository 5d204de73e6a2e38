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

/** Puts the tenant back into the address, because an authorization server returns to an address without one. */
export function returnToTenant(): void {
  if (!location.hash.startsWith("#/connections?answer=")) return;
  history.replaceState(null, "", (sessionStorage.getItem(BEGUN_IN) ?? "") + location.hash);
}

/**
 * Gives the connected credential's name, or `undefined` if this tab did not begin the authorization. Without that
 * check, another site could sign this tab in with its own token and send it to an upstream that no longer asks for
 * consent. The person's account would then be connected to that site's agent without a single click.
 */
export async function finishAuthorization(query: string): Promise<string | undefined> {
  const state = new URLSearchParams(query).get("state");
  const isOwn = Boolean(state) && state === sessionStorage.getItem(BEGUN);
  sessionStorage.removeItem(BEGUN);
  if (isOwn) return (await send(ConnectionService.method.finishConnection, { query })).credential;
  // Reach refuses an answer that has no code, and after that nobody can finish this authorization.
  const withoutCode = new URLSearchParams({ state: state ?? "" }).toString();
  await send(ConnectionService.method.finishConnection, { query: withoutCode }).catch(() => {});
  return undefined;
}
