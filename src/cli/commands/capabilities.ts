import type { Command } from "commander";
import {
  type Capability,
  CapabilitySchema,
  DeleteResponseSchema,
  type Offer,
  SetEnabledResponseSchema,
} from "../../../gen/reach/v1/registry_pb.js";
import { messageJson } from "../../base/message-json.js";
import type { CapabilityFilter } from "../../sdk/catalogue.js";
import { addClientCommand, type ClientFlags, connect } from "../connect.js";
import { notEmpty } from "../flags.js";
import { neutralise, note, plural, print, printJson, printLines } from "../output.js";
import { listCapabilities, remarkOnExport } from "../remarks.js";
import { printFacts, printTable, timeText } from "../table.js";
import { printChanges } from "./apply.js";
import { addReviewCommands } from "./review.js";

interface SelectorFlags extends ClientFlags {
  agent?: string;
  offerVersion?: string;
  instance?: string;
}

export function addCapabilityCommands(program: Command): void {
  addClientCommand(program, "capabilities", "list the capabilities that you may call or provide, or show one", [
    "reach capabilities --domain orders",
    "reach capabilities parcel.track",
  ])
    .argument("[name]", "show this one, with its offers and instances")
    .option("--domain <domain>", "list only this domain")
    .option("--name-contains <text>", "list only the names that contain this text")
    .action((name: string | undefined, flags: ClientFlags) => (name === undefined ? list(flags) : show(name, flags)));

  addSelecting(program, "delete", "delete a capability, an agent's offers of it, or an instance").action(remove);
  addSelecting(program, "disable", "take a capability, an offer or an instance out of use").action(setEnabled(false));
  addSelecting(program, "enable", "put it back in use").action(setEnabled(true));
  addReviewCommands(program);

  addClientCommand(
    program,
    "export",
    "print the declarations that you manage, as YAML that apply takes; without disabled state, accepted examples or tokens, which backup keeps",
    ["reach export > declarations.yaml"],
  )
    .argument("[capability...]", "export only these")
    .action(async (capabilities: string[], flags: ClientFlags) => {
      const { connection } = connect(flags);
      const { yaml } = await connection.send((rpc, call) => rpc.registry.export({ capabilities }, call), {
        timeoutMs: 0,
      });
      if (flags.json) printJson({ yaml });
      else if (process.stdout.isTTY) printLines(yaml.trimEnd());
      else process.stdout.write(yaml);
      await remarkOnExport(connection, yaml);
    });
}

async function list(flags: ClientFlags & CapabilityFilter): Promise<void> {
  const { domain, nameContains } = flags;
  const capabilities = await listCapabilities(connect(flags).connection, { domain, nameContains });
  if (flags.json) return printJson({ capabilities: capabilities.map((each) => messageJson(CapabilitySchema, each)) });
  printTable(
    ["NAME", "STATE", "EFFECT", "DOMAIN", "DESCRIPTION"],
    capabilities.map((each) => [each.name, stateOf(each), each.effect, each.domain, each.description]),
    domain || nameContains ? "No capability matches." : "No capabilities. Add some with: reach apply FILE",
  );
  const waiting = capabilities.reduce((sum, each) => sum + each.pendingChanges, 0);
  if (waiting > 0) note(`Waiting for a decision: ${plural(waiting, "change")}. See: reach pending`);
}

async function show(name: string, flags: ClientFlags): Promise<void> {
  const answer = await connect(flags).connection.send((rpc, call) => rpc.registry.get({ name }, call));
  const capability = answer.capability as Capability;
  if (flags.json) return printJson(messageJson(CapabilitySchema, capability));
  const { access, pendingChanges: waiting } = capability;
  printFacts({
    name: capability.name,
    title: capability.title,
    description: capability.description,
    state: stateOf(capability),
    effect: `${capability.effect}${capability.effectInferred ? " (inferred)" : ""}`,
    auto_route: capability.autoRoute ? (capability.autoRouteOptIn ? "true" : "") : "false",
    retention_seconds: capability.retentionSeconds?.toString(),
    retention_after_collection_seconds: capability.retentionAfterCollectionSeconds?.toString(),
    pending: waiting > 0 ? `${plural(waiting, "change")}; see: reach pending ${capability.name}` : "",
    owner: capability.owner,
    overlays: capability.overlays.join(", "),
    domain: capability.domain,
    tags: capability.tags.join(", "),
    examples: capability.exampleQueries.join(" | "),
    "accepted examples": capability.acceptedExamples.join(" | "),
    "model-written examples": capability.writtenExamples.join(" | "),
    "not for": capability.notFor.join(" | "),
    "open to": access?.required === false ? "every agent of the tenant" : "",
    "needs a role": access?.roles.join(" or "),
    "needs the scope": access?.scope,
  });
  for (const offer of capability.offers) printOffer(offer);
}

function printOffer(offer: Offer): void {
  print(`\nOffer by ${neutralise(`${offer.agent}@${offer.version}`)}`);
  printFacts({
    state: offer.breakerOpen ? "breaker open" : stateOf(offer),
    weight: offer.weight?.toString(),
    endpoint: offer.endpoint,
    params: offer.inputSchemaJson,
    result: offer.outputSchemaJson,
    idempotent: offer.idempotent ? "yes" : "no",
    check: offer.hasCheck ? "declared" : "",
    timeout: `${offer.timeoutMs} ms`,
    cost: offer.costPerCall,
    ticket: offer.requiresTicket ? "required" : "",
  });
  const rows = offer.instances.map(({ id, disabled, healthy, registeredAt }) => [
    id,
    stateOf({ disabled, online: healthy }),
    timeText(registeredAt),
  ]);
  if (rows.length > 0) printTable(["INSTANCE", "STATE", "REGISTERED"], rows);
}

function stateOf({
  disabled,
  held,
  indexing,
  failing,
  online,
}: Partial<Pick<Capability, "disabled" | "held" | "indexing" | "failing" | "online">>): string {
  if (disabled) return "disabled";
  if (indexing) return "indexing";
  if (failing) return "failing";
  if (held) return "held";
  return online ? "online" : "offline";
}

function addSelecting(program: Command, verb: string, summary: string): Command {
  return addClientCommand(program, verb, summary, [
    `reach ${verb} mail.campaign`,
    `reach ${verb} copy.write --agent copywriter --offer-version 1.2.0`,
  ])
    .argument("[capability]", "the capability's name", notEmpty)
    .option("--agent <agent>", "only this agent's offers of it", notEmpty)
    .option("--offer-version <version>", "only this version of the agent's offer", notEmpty)
    .option("--instance <id>", "an instance, in place of a capability", notEmpty);
}

function selectorOf(capability: string | undefined, flags: SelectorFlags, command: Command): Record<string, string> {
  const { agent = "", offerVersion: version = "", instance: instanceId = "" } = flags;
  if (!capability === !instanceId) command.error("error: name either a capability or an --instance");
  if (version && !agent) command.error("error: --offer-version needs --agent");
  return { capability: capability ?? "", agent, version, instanceId };
}

async function remove(capability: string | undefined, flags: SelectorFlags, command: Command): Promise<void> {
  const selector = selectorOf(capability, flags, command);
  const answer = await connect(flags).connection.send((rpc, call) => rpc.registry.delete({ selector }, call));
  if (flags.json) return printJson(messageJson(DeleteResponseSchema, answer));
  printChanges(answer.changes);
  if (answer.recentCallers.length > 0) print(`Called in the last seven days by: ${answer.recentCallers.join(", ")}`);
}

function setEnabled(enabled: boolean): typeof remove {
  return async (capability, flags, command) => {
    const request = { selector: selectorOf(capability, flags, command), enabled };
    const { connection } = connect(flags);
    const answer = await connection.send((rpc, call) => rpc.registry.setEnabled(request, call));
    if (flags.json) return printJson(messageJson(SetEnabledResponseSchema, answer));
    printChanges(answer.changes);
    if (answer.changes.length === 0) note(`It is already ${enabled ? "enabled" : "disabled"}.`);
    if (!enabled || !capability) return;
    const { total } = await connection.send((rpc, call) => rpc.registry.listPending({ capability }, call));
    if (total > 0) note(`Waiting for a decision: ${plural(total, "change")}. See: reach pending ${capability}`);
  };
}
