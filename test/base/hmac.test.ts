import { createHmac } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { createKeyedHmac } from "../../src/base/hmac.js";

test("a keyed HMAC gives what createHmac gives, for any key and any run of texts", () => {
  const text = fc.oneof(
    fc.string({ unit: "binary", size: "medium" }),
    fc.tuple(fc.constantFrom("a", "运", "\ud800"), fc.integer({ min: 150, max: 170 })).map(([one, n]) => one.repeat(n)),
  );
  fc.assert(
    fc.property(fc.uint8Array({ maxLength: 80, size: "max" }), fc.array(text), (key, texts) => {
      const hmac = createKeyedHmac(Buffer.from(key));
      expect(texts.map((one) => hmac(one, "base64url"))).toEqual(
        texts.map((one) => createHmac("sha256", key).update(one).digest("base64url")),
      );
    }),
    { seed: 1, numRuns: 200 },
  );
});
