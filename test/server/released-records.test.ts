import { expect, test } from "vitest";
import type { Endpoint } from "../../src/declarations/types.js";
import type { OfferRecord } from "../../src/registry/records.js";
import { type StoredCapability, upgradeRecord } from "../../src/registry/upgrade.js";

const http = (method: string): Endpoint => ({ type: "http", method, url: "http://tool.example/" });

test.each<[string, (Endpoint | undefined)[], boolean, string]>([
  ["Query a parcel", [undefined], true, "read"],
  ["A parcel", [http("GET")], false, "read"],
  ["Query a parcel", [http("GET"), http("PUT")], true, "write"],
  ["Query a parcel", [http("DELETE")], true, "destructive"],
  ["Query a parcel", [{ type: "peer", peer: "p", capability: "parcel", via: [] }], true, "write"],
])("a 0.1.0 record %s, served at %j with autoRoute %s, opens as a %s", (description, endpoints, autoRoute, effect) => {
  const stored = { spec: { name: "parcel", description, autoRoute } } as StoredCapability;
  const { spec } = upgradeRecord(
    stored,
    endpoints.map((endpoint) => ({ spec: { endpoint } }) as OfferRecord),
  );
  expect(spec).toEqual({
    name: "parcel",
    description,
    effect,
    effectInferred: true,
    autoRoute: autoRoute && undefined,
  });
});
