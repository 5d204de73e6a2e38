import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import type { Principal } from "../../src/access/principal.js";
import { ACCESS_KEY, Rights } from "../../src/access/rights.js";
import { deleteTokens } from "../../src/access/token-collection.js";
import { Tokens } from "../../src/access/tokens.js";
import { openSqliteDirectory } from "../../src/stores/embedded/directory.js";

const operator = { tenant: "default", agent: "operator", admin: true, operator: true } as Principal;
/** A sign-in as 0.1.0 stored it with a queued call. */
const identityOf = (agent: string, issuedAt: number, tenant = "default") =>
  JSON.stringify({ issuer: "https://id.example", tenant, agent, roles: ["cashier"], issuedAt, expiresAt: 1 });

async function open() {
  const folder = mkdtempSync(join(tmpdir(), "reach-sign-outs-"));
  const directory = await openSqliteDirectory(join(folder, "directory.db"));
  onTestFinished(() => directory.close().finally(() => rmSync(folder, { recursive: true })));
  const rights = new Rights(directory);
  return { directory, rights, tokens: new Tokens(directory, rights, async () => {}, 8192) };
}

test("work that 0.1.0 queued for a sign-in keeps its agent, and can be revoked by that name", async () => {
  const { rights, tokens } = await open();
  const stored = identityOf("mei@acme.example", 1000);
  expect(rights.resolve(stored)).toMatchObject({ agent: "mei@acme.example", roles: ["cashier"] });
  await tokens.revoke(operator, { agent: "mei@acme.example" });
  expect(rights.resolve(stored)).toBeUndefined();
});

test("a tenant's sign-outs are bounded, and none is undone by that", async () => {
  const { directory, rights, tokens } = await open();
  const issuedAt = Date.now();
  const agents = Array.from({ length: 40 }, (_, n) => `oidc:id.example:${n}`);
  for (const agent of agents) await tokens.revoke(operator, { agent });
  expect(agents.filter((agent) => directory.get(ACCESS_KEY.signedOut("default", agent))).length).toBeLessThan(8);
  expect(agents.filter((agent) => rights.resolve(identityOf(agent, issuedAt)))).toEqual([]);
  expect(rights.resolve(identityOf(agents[0], Date.now() + 1))).toBeDefined();
  expect(rights.resolve(identityOf(agents[0], issuedAt, "other"))).toBeDefined();
});

test("a revoked operator token is never collected, so no start installs it again", async () => {
  const { directory, rights, tokens } = await open();
  await tokens.installOperator("configured");
  await tokens.revoke(operator, { agent: "operator" });
  await deleteTokens(directory, rights.tokens());
  expect(await tokens.installOperator("configured")).toBe(false);
});
