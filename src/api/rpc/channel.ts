import type { MessageInitShape } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { type ChannelSchema, ChannelService } from "../../../gen/reach/v1/channel_pb.js";
import {
  type Channel,
  type ChannelSettings,
  listChannelsWithState,
  removeChannel,
  setChannel,
} from "../../access/approval-notices/channels.js";
import { type TestChannelParts, testChannel } from "../../access/approval-notices/test-channel.js";
import { fitsWildcard } from "../../adapters/wildcard.js";
import type { Catalogue } from "../../registry/catalogue.js";
import { patternHint } from "../../registry/policy-warnings.js";
import { implement, type RpcMethod } from "./service.js";

export type ChannelServiceParts = TestChannelParts & { catalogue: Catalogue };

function patternWarnings(catalogue: Catalogue, { tenant, capabilities }: Channel): string[] {
  const names = catalogue.list(tenant).map(({ name }) => name);
  return capabilities
    .filter((pattern) => !names.some((name) => fitsWildcard(pattern, name)))
    .map((pattern) => `${pattern} matches no capability, so it brings no message.${patternHint(pattern, names)}`);
}

/** It names each field, so that neither the URL nor the secret can slip into an answer. */
function channelMessage(channel: Channel) {
  const { name, kind, url, capabilities, language, omitParams, secret } = channel;
  const facts = { name, kind, host: new URL(url).host, capabilities, language, omitParams, signed: Boolean(secret) };
  return facts satisfies MessageInitShape<typeof ChannelSchema>;
}

export function channelService(parts: ChannelServiceParts): RpcMethod[] {
  return implement(
    ChannelService,
    {
      async setChannel(request, { principal }) {
        const { channel, newSecret } = await setChannel(parts, principal, request as ChannelSettings);
        return {
          channel: channelMessage(channel),
          secret: newSecret,
          consoleUrl: `${parts.publicUrl()}/`,
          warnings: patternWarnings(parts.catalogue, channel),
        };
      },
      async listChannels(_, { principal }) {
        const channels = (await listChannelsWithState(parts, principal)).map(({ channel, state }) => ({
          ...channelMessage(channel),
          failures: state?.failures,
          lastError: state?.lastError ?? "",
          lastSentAt: state?.lastSentAt ? timestampFromMs(state.lastSentAt) : undefined,
        }));
        return { channels };
      },
      async testChannel({ name }, { principal }) {
        return { error: await testChannel(parts, principal, name) };
      },
      async removeChannel({ name }, { principal }) {
        await removeChannel(parts, principal, name);
        return {};
      },
    },
    { setChannel: { kind: "work" }, testChannel: { kind: "work" }, removeChannel: { kind: "cancel" } },
  );
}
