import type { A2aParts } from "../api/a2a/exchange.js";
import { a2aRoutes } from "../api/a2a/routes.js";
import type { Route } from "../api/admission/admit.js";
import { connectionRoutes } from "../api/connection-routes.js";
import type { McpParts } from "../api/mcp/exchange.js";
import { mcpRoutes } from "../api/mcp/routes.js";
import { type OauthRouteParts, oauthRoutes } from "../api/oauth/routes.js";
import { type ProbeParts, probeRoutes } from "../api/probes.js";
import { type OpenApiParts, openApiRoutes } from "../api/rest/openapi.js";
import { type RestRouteParts, restRoutes } from "../api/rest/routes.js";
import { type AdminServiceParts, adminService } from "../api/rpc/admin.js";
import { type CallbackServiceParts, callbackService } from "../api/rpc/callback.js";
import { type ChannelServiceParts, channelService } from "../api/rpc/channel.js";
import { type ConnectionServiceParts, connectionService } from "../api/rpc/connection.js";
import { type ConsoleServiceParts, consoleService } from "../api/rpc/console.js";
import { type ContextServiceParts, contextService } from "../api/rpc/context.js";
import { type ErasureServiceParts, erasureService } from "../api/rpc/erasure.js";
import { type EventServiceParts, eventService } from "../api/rpc/events.js";
import { type FederationServiceParts, federationService } from "../api/rpc/federation.js";
import { type InvokeServiceParts, invokeService } from "../api/rpc/invoke.js";
import { type RegistryServiceParts, registryService } from "../api/rpc/registry.js";
import { type ReportServiceParts, reportService } from "../api/rpc/report.js";
import { type RouterServiceParts, routerService } from "../api/rpc/router.js";
import { type RpcRouteParts, rpcRoutes } from "../api/rpc/routes.js";
import { consoleRoutes } from "../console/routes.js";
import type { Peers } from "../federation/peers.js";

type ServiceParts = RegistryServiceParts &
  RouterServiceParts &
  InvokeServiceParts &
  CallbackServiceParts &
  ChannelServiceParts &
  ContextServiceParts &
  ErasureServiceParts &
  EventServiceParts &
  AdminServiceParts &
  ReportServiceParts &
  ConnectionServiceParts &
  FederationServiceParts &
  ConsoleServiceParts;

/** Everything that the one port serves. */
export function createRoutes(
  parts: ServiceParts &
    RpcRouteParts &
    RestRouteParts &
    OpenApiParts &
    McpParts &
    A2aParts &
    OauthRouteParts &
    ProbeParts,
  peers: Peers,
  traceUrl: string | undefined,
): Route[] {
  const services = [
    registryService,
    routerService,
    invokeService,
    callbackService,
    channelService,
    contextService,
    eventService,
    adminService,
    erasureService,
    reportService,
    connectionService,
  ];
  const methods = [
    ...services.flatMap((service) => service(parts)),
    ...federationService(parts, peers),
    ...consoleService(parts, traceUrl),
  ];
  return [
    ...restRoutes(parts),
    ...openApiRoutes(parts),
    ...mcpRoutes(parts),
    ...a2aRoutes(parts),
    ...connectionRoutes(parts),
    ...oauthRoutes(parts),
    ...probeRoutes(parts),
    ...consoleRoutes(),
    ...rpcRoutes(parts, methods),
  ];
}
