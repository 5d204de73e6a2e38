import { randomBytes } from "node:crypto";
import type { AddressGuard } from "../../adapters/address-guard.js";
import { Refusal } from "../../base/errors.js";
import type { Directory } from "../../stores/directory.js";
import type { ChannelState, NoticeStore } from "../../stores/ledger/ledger.js";
import type { SealedDirectory } from "../../stores/sealing/sealed-directory.js";
import { CHANNEL_SECRETS } from "../../stores/sealing/secrets.js";
import type { Audit } from "../audit.js";
import { matchesAny, type Principal, requireAdmin } from "../principal.js";
import { checkName } from "../tokens.js";

/** A place where a tenant's approvers are told of requests. */
export interface Channel {
  /** Names its records in the Ledger. It changes with the URL, so that the new receiver is told of everything. */
  id: string;
  tenant: string;
  name: string;
  kind: "webhook" | "slack" | "feishu";
  url: string;
  secret?: string;
  /** The `hosts` of the admin who gave the URL. Every connection is checked against them. */
  hosts: string[];
  /** Patterns. With none, it is told of every capability. */
  capabilities: string[];
  language: "en" | "zh";
  omitParams: boolean;
}

/** Empty texts are unset. */
export type ChannelSettings = Pick<Channel, "name" | "kind" | "url" | "capabilities" | "omitParams"> & {
  secret: string;
  language: Channel["language"] | "";
};

export interface ChannelParts {
  directory: SealedDirectory;
  ledger: NoticeStore;
  guard: AddressGuard;
  audit: Audit;
}

const MAX_CHANNELS = 10;
const WEBHOOK_SECRET = /^whsec_(?:[A-Za-z\d+/]{4}){8,21}(?:[A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?$/;

export function wants({ capabilities }: Channel, capability: string): boolean {
  return capabilities.length === 0 || matchesAny(capabilities, capability);
}

/** Gives a reader of every tenant's current channels. A tenant's channels are one sealed entry of the Directory. */
export function followChannels(directory: Pick<Directory, "watch">, onChange: () => void): () => Channel[] {
  const byKey = new Map<string, Channel[]>();
  directory.watch((changes) => {
    for (const { key, entry } of changes) {
      if (!key.startsWith(CHANNEL_SECRETS)) continue;
      if (entry) byKey.set(key, JSON.parse(entry.value));
      else byKey.delete(key);
      onChange();
    }
  });
  return () => [...byKey.values()].flat();
}

async function listChannels({ directory }: ChannelParts, principal: Principal): Promise<Channel[]> {
  requireAdmin(principal, "manage approval channels");
  await directory.catchUp();
  return JSON.parse(directory.getSecret(CHANNEL_SECRETS + principal.tenant)?.value ?? "[]");
}

export async function listChannelsWithState(
  parts: ChannelParts,
  principal: Principal,
): Promise<{ channel: Channel; state?: ChannelState }[]> {
  const channels = await listChannels(parts, principal);
  const states = await parts.ledger.listChannelStates({ tenant: principal.tenant });
  return channels.map((channel) => ({ channel, state: states.find(({ id }) => id === channel.id) }));
}

export async function getChannel(parts: ChannelParts, principal: Principal, name: string): Promise<Channel> {
  const channel = (await listChannels(parts, principal)).find((one) => one.name === name);
  if (!channel) throw new Refusal("not_found", "No channel has that name. `reach channels` lists them.");
  return channel;
}

/** `newSecret` is present if Reach made the signing secret just now. */
export async function setChannel(
  parts: ChannelParts,
  principal: Principal,
  settings: ChannelSettings,
): Promise<{ channel: Channel; newSecret?: string }> {
  const { name, kind, capabilities, omitParams } = settings;
  const earlier = (await listChannels(parts, principal)).find((one) => one.name === name);
  checkName("A channel's name", name);
  const url = settings.url.trim() || earlier?.url || "";
  checkUrl(url);
  if (settings.url) await parts.guard.check(url, principal.hosts);
  const kept = earlier?.url === url && earlier.kind === kind ? earlier : undefined;
  const secret = settings.secret.trim() || kept?.secret;
  checkSecret(kind, secret);
  const newSecret = kind === "webhook" && !secret ? `whsec_${randomBytes(32).toString("base64")}` : undefined;
  const channel: Channel = {
    ...{ name, kind, url, capabilities, omitParams },
    id: kept?.id ?? `chn_${randomBytes(12).toString("hex")}`,
    tenant: principal.tenant,
    secret: secret ?? newSecret,
    hosts: !settings.url && earlier ? earlier.hosts : principal.hosts,
    language: settings.language || (kind === "feishu" ? "zh" : "en"),
  };
  const basis = `${kind}, for ${capabilities.join(", ") || "every capability"}`;
  await replaceChannel(parts, principal, { name, channel, action: "channel.set", basis });
  return { channel, newSecret };
}

export async function removeChannel(parts: ChannelParts, principal: Principal, name: string): Promise<void> {
  await getChannel(parts, principal, name);
  await replaceChannel(parts, principal, { name, action: "channel.remove" });
}

async function replaceChannel(
  { directory, ledger, audit }: ChannelParts,
  principal: Principal,
  { name, channel, ...audited }: { name: string; channel?: Channel; action: string; basis?: string },
): Promise<void> {
  const key = CHANNEL_SECRETS + principal.tenant;
  for (;;) {
    const entry = directory.getSecret(key);
    const before: Channel[] = JSON.parse(entry?.value ?? "[]");
    const after = before.filter((one) => one.name !== name).concat(channel ?? []);
    if (after.length > MAX_CHANNELS)
      throw new Refusal("too_large", `A tenant can have ${MAX_CHANNELS} channels. Remove one first.`);
    const value = JSON.stringify(after.sort((a, b) => a.name.localeCompare(b.name)));
    const change = after.length > 0 ? { put: [{ key, value }] } : { delete: [key] };
    if (!(await directory.write({ expect: [{ key, revision: entry?.revision ?? 0 }], ...change }))) continue;
    await audit(principal, { ...audited, subject: name });
    const replaced = before.find((one) => one.name === name && one.id !== channel?.id);
    // A leaked URL must be removable while the Ledger is away. Records that are left behind are never used.
    if (replaced) await ledger.deleteChannelState(replaced).catch(() => {});
    return;
  }
}

/** Its messages never quote the URL, which is a secret. */
function checkUrl(text: string): void {
  const url = URL.canParse(text) && !/\s/.test(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol))
    throw new Refusal("invalid_request", "A channel needs one URL that starts with https:// or http://.");
  if (url.username || url.password)
    throw new Refusal("invalid_request", "A channel's URL cannot hold a user name or a password before its host.");
}

function checkSecret(kind: Channel["kind"], secret: string | undefined): void {
  if (secret === undefined) return;
  if (kind === "slack") throw new Refusal("invalid_request", "Slack takes no signing secret. Its URL is the secret.");
  if (kind === "webhook" && !WEBHOOK_SECRET.test(secret)) {
    const message = "A webhook's secret is whsec_ and then 24 to 64 bytes in base64. Give none, and Reach makes one.";
    throw new Refusal("invalid_request", message);
  }
}
