import fc from "fast-check";
import { expect, test } from "vitest";
import { accessSettings } from "../../src/access/settings.js";
import { agentNameOf, agentPrefixOf } from "../../src/access/sign-in-names.js";
import { AGENT_NAME } from "../../src/declarations/names.js";

const tricky = fc.string({ unit: fc.constantFrom("+", "2", "B", "F", "7", "C", "|", "/", ":", "é", "😀", " ") });
const subjects = fc.oneof(tricky, fc.string({ unit: "binary", maxLength: 12 }));
const nameOf = (issuer: string, subject: string) => agentNameOf(agentPrefixOf({ issuer }), subject);
const readBack = (text: string) => decodeURIComponent(text.replace(/\+([0-9A-F]{2})/g, "%$1"));

test("the issuer and the subject can be read back from a name, so no two share one", () => {
  fc.assert(
    fc.property(tricky, subjects, (path, subject) => {
      const name = nameOf(`https://id.example/${path}x`, subject);
      expect(name).toMatch(AGENT_NAME);
      fc.pre(!name.includes("+FF"));
      const [, issuer, ...rest] = name.split(":");
      expect([readBack(issuer), readBack(rest.join(":"))]).toEqual([`id.example/${path}x`, subject]);
    }),
    { seed: 14, numRuns: 3000 },
  );
});

test("long subjects and issuers that differ only at the end get different names", () => {
  const long = "/".repeat(254);
  const names = ["a", "b"].flatMap((x) => ["a", "b"].map((y) => nameOf(`https://id.example${long}${x}`, long + y)));
  expect(new Set(names).size).toBe(4);
  for (const name of names) expect(name).toMatch(AGENT_NAME);
});

test("a name that needs no escape stays as it is", () => {
  expect(nameOf("https://acme.auth0.com/", "mei+shop@acme.example")).toBe("oidc:acme.auth0.com:mei+shop@acme.example");
});

test("one issuer cannot name its agents by two claims under one prefix", () => {
  const entry = { issuer: "https://id.example", audience: "a" };
  const parse = (second: object) => accessSettings.safeParse({ oidc: [entry, { ...entry, audience: "b", ...second }] });
  expect(parse({ agent_claim: "email" }).error?.message).toContain("set agent_prefix");
  expect(parse({ agent_prefix: "a/b" }).error?.message).toContain("start of a name");
  for (const fine of [{}, { agent_claim: "email", agent_prefix: "mail:" }]) expect(parse(fine).success).toBe(true);
});
