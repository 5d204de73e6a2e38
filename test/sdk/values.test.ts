import { Code, ConnectError } from "@connectrpc/connect";
import fc from "fast-check";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { expect, test } from "vitest";
import { canonicalJson, parseJson } from "../../src/base/json.js";
import { classify } from "../../src/sdk/failure.js";
import { ExactNumber, parse, stringify, verifyCallerStatement } from "../../src/sdk/index.js";

test("numbers come out as the plainest type that holds their value", () => {
  expect(parse("[19.90, 1e3, 9007199254740993, 1000000000000000000, 0.12345678901234567890123, 1e999]")).toEqual([
    19.9,
    1000,
    9007199254740993n,
    10n ** 18n,
    new ExactNumber("0.12345678901234567890123"),
    new ExactNumber("1e999"),
  ]);
});

test("reading and printing changes no value", () => {
  const number = fc.stringMatching(/^-?(0|[1-9]\d{0,24})(\.\d{1,24})?(e-?\d{1,3})?$/, { size: "medium" });
  fc.assert(
    fc.property(number, fc.json(), (digits, json) => {
      const text = `{"__proto__": ${digits}, "rest": ${json}}`;
      expect(canonicalJson(parseJson(stringify(parse(text))))).toBe(canonicalJson(parseJson(text)));
    }),
    { seed: 7, numRuns: 500 },
  );
});

test("a caller statement holds only for its capability, its tenant, its time and its key", async () => {
  const [real, forged] = [await generateKeyPair("EdDSA"), await generateKeyPair("EdDSA")];
  const check = { capability: "refund", tenant: "acme", keys: { keys: [await exportJWK(real.publicKey)] } };
  const sign = (claims = {}, key = real.privateKey) =>
    new SignJWT({ sub: "bot", aud: "refund", tenant: "acme", roles: ["finance"], exp: 4e9, ...claims })
      .setProtectedHeader({ alg: "EdDSA" })
      .sign(key);
  expect(await verifyCallerStatement(await sign(), check)).toMatchObject({ caller: "bot", roles: ["finance"] });
  const wrong = [
    sign({ aud: "mail" }),
    sign({ tenant: "other" }),
    sign({ exp: 1 }),
    sign({}, forged.privateKey),
    undefined,
  ];
  for (const statement of wrong) {
    await expect(verifyCallerStatement(await statement, check)).rejects.toMatchObject({ reason: "invalid_statement" });
  }
  await expect(verifyCallerStatement(await sign(), { ...check, tenant: undefined as never })).rejects.toThrow("tenant");
});

test.each([Code.Unimplemented, Code.Unauthenticated, Code.Unknown])("a bare status %i still gives a reason", (code) => {
  expect(classify(new ConnectError("", code), "http://other").error.message).toContain(`its status (${Code[code]})`);
});
