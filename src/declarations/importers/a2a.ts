import { UserError } from "../../base/errors.js";
import type { Json, JsonObject } from "../../base/json.js";
import {
  type Imported,
  type ImportOptions,
  importEach,
  listIn,
  objectIn,
  type ToolForm,
  textIn,
  textsIn,
  UnimportableError,
} from "./imported.js";

export interface A2aImportOptions extends ImportOptions {
  /** Called in place of the URL that the card names. */
  baseUrl?: string;
  credential?: string;
  /** Where the card was found, against which a relative URL in it is read. */
  cardUrl?: string;
}

const BINDINGS = ["JSONRPC", "HTTP+JSON"];

/** Converts an agent card of A2A 1.0 or 0.3: one capability a skill, or one for an agent that lists none. */
export function importAgentCard(document: Json, options: A2aImportOptions = {}): Imported {
  const card = objectIn(document);
  const interfaces = interfacesOf(card, options.cardUrl);
  if (interfaces.length === 0)
    throw new UserError('This is not an agent card: it has neither "supportedInterfaces" nor "url".');
  const chosen = interfaces.find(({ binding }) => BINDINGS.includes(binding));
  if (!chosen) {
    throw new UserError(
      `The agent speaks ${interfaces.map(({ binding }) => binding).join(", ")}; Reach needs ${BINDINGS.join(" or ")}.`,
    );
  }
  if (!options.baseUrl && !URL.canParse(chosen.url)) {
    throw new UserError(`The card gives its address as ${chosen.url}. Give the whole URL with --base-url.`);
  }
  const endpoint = { type: "a2a", ...chosen, url: options.baseUrl ?? chosen.url, credential: options.credential };

  function toForm(skill: JsonObject): ToolForm {
    const name = textIn(skill.id) ?? textIn(skill.name);
    if (name === undefined) throw new UnimportableError("it has no id");
    return {
      name,
      title: textIn(skill.name),
      description: textIn(skill.description) ?? textIn(skill.name) ?? name,
      tags: textsIn(skill.tags),
      // An example in JSON shows params, not how someone would ask.
      example_queries: textsIn(skill.examples).filter((example) => !example.startsWith("{")),
      endpoint: { ...endpoint, skill: textIn(skill.id) },
    };
  }

  const listed = listIn(card.skills).map(objectIn);
  const skills =
    listed.length > 0 ? listed : [{ name: card.name ?? null, description: card.description ?? null } as JsonObject];
  const imported = importEach(
    skills.map((skill, at) => {
      const label = textIn(skill.id) ?? `skills[${at}]`;
      const names = [textIn(skill.id) ?? textIn(skill.name) ?? label];
      return { label, names, tags: textsIn(skill.tags), toForm: () => toForm(skill) };
    }),
    options,
  );
  if (options.cardUrl) {
    const { origin, pathname } = new URL(options.cardUrl);
    imported.notes.push(`The card of ${textIn(card.name) ?? "the agent"} was read from ${origin}${pathname}.`);
  }
  if (!options.credential && listIn(card.securityRequirements ?? card.security).length > 0) {
    const schemes = Object.keys(objectIn(card.securitySchemes)).join(", ");
    imported.notes.push(
      `The agent asks for a credential (${schemes}). Configure one, and import with --credential NAME.`,
    );
  }
  return imported;
}

interface AgentInterface {
  url: string;
  binding: string;
  protocol_version: string;
  tenant?: string;
}

export function interfacesOf(card: JsonObject, cardUrl?: string): AgentInterface[] {
  const older = [
    { url: card.url, transport: card.preferredTransport } as JsonObject,
    ...listIn(card.additionalInterfaces),
  ];
  const isCurrent = listIn(card.supportedInterfaces).length > 0;
  // No agent is served under /.well-known/ itself.
  const base = cardUrl?.replace(/\.well-known\/[^/]*$/, "");
  return (isCurrent ? listIn(card.supportedInterfaces) : older).map(objectIn).flatMap((each) => {
    const url = textIn(each.url);
    if (url === undefined) return [];
    return {
      url: !URL.canParse(url) && URL.canParse(url, base) ? new URL(url, base).href : url,
      binding: (textIn(each.protocolBinding ?? each.transport) ?? "JSONRPC").toUpperCase(),
      protocol_version: isCurrent ? (textIn(each.protocolVersion) ?? "1.0") : "0.3",
      tenant: textIn(each.tenant),
    };
  });
}
