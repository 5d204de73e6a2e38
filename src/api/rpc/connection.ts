import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { ConnectionService } from "../../../gen/reach/v1/connection_pb.js";
import { connectUrl } from "../../access/connections/addresses.js";
import {
  type ConnectParts,
  deleteConnection,
  finishConnection,
  listConnections,
  mayConnect,
  setKey,
  startConnection,
  type Target,
} from "../../access/connections/connect.js";
import { ownerIdOf } from "../../access/connections/owner.js";
import {
  listUpstreamTools,
  type PersonalUpstreamParts,
  visibleCredentials,
} from "../../registry/personal-upstreams.js";
import { implement, type RpcMethod } from "./service.js";

export type ConnectionServiceParts = ConnectParts & PersonalUpstreamParts & { publicUrl: () => string };

export function connectionService(parts: ConnectionServiceParts): RpcMethod[] {
  return implement(
    ConnectionService,
    {
      async listConnections({ wholeTenant }, { principal }) {
        const connections = await listConnections(parts, principal, wholeTenant);
        const connected = connections.map(({ credential }) => credential);
        return {
          credentials: visibleCredentials(parts, principal, connected).map(
            ({ name, binding, setting: { type, description, url_prefixes: urlPrefixes } }) => ({
              ...{ name, binding, type, description, urlPrefixes },
              connectUrl: connectUrl(parts.publicUrl(), principal, name),
            }),
          ),
          connections: connections.map((one) => ({
            id: one.id,
            credential: one.credential,
            agent: one.agent,
            displayName: one.displayName,
            usable: parts.connections.isUsable(one),
            connectedAt: timestampFromMs(one.createdAt),
          })),
          owner: ownerIdOf(principal),
          mayConnect: mayConnect(parts, principal),
        };
      },
      async startConnection({ target }, { principal }) {
        return { authorizationUrl: await startConnection(parts, principal, target as Target) };
      },
      async finishConnection({ query }, { principal }) {
        return { credential: await finishConnection(parts, principal, query) };
      },
      async setConnectionKey({ target, key }, { principal }) {
        await setKey(parts, principal, target as Target, key);
        return {};
      },
      async deleteConnection({ id }, { principal }) {
        await deleteConnection(parts, principal, id);
        return {};
      },
      async listUpstreamTools(request, { principal }) {
        return { toolsJson: await listUpstreamTools(parts, principal, request) };
      },
    },
    {
      startConnection: { kind: "work" },
      finishConnection: { kind: "work" },
      setConnectionKey: { kind: "work" },
      deleteConnection: { kind: "cancel" },
      listUpstreamTools: { kind: "report" },
    },
  );
}
