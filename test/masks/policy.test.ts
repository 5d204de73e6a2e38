import { expect, test } from "vitest";
import { printDeclarations } from "../../src/declarations/print.js";
import type { Policy } from "../../src/declarations/types.js";
import { policyBreaks } from "../../src/registry/diff/breaks.js";
import { policyWarnings } from "../../src/registry/policy-warnings.js";
import { load, refusalOf } from "../declarations/support.js";

const policyOf = (text: string) => load(text).policy as Policy;
const policy = policyOf(`
policy:
  masks: { capability: hr.*, detect: email, except_roles: hr }
---
policy:
  masks: [{ capability: pay, fields: [home.street], patterns: { staff_no: '\\bE\\d{6}' } }]
`);

test("the masks of all documents are kept, and printed so that they load again", () => {
  expect(policy.masks).toEqual([
    { capability: "hr.*", detect: ["email"], fields: [], patterns: {}, exceptRoles: ["hr"] },
    { capability: "pay", detect: [], fields: ["home.street"], patterns: { staff_no: "\\bE\\d{6}" }, exceptRoles: [] },
  ]);
  expect(policyOf(printDeclarations([], policy))).toEqual(policy);
});

test("a new mask is a break, and one that matches nothing gets a warning", () => {
  expect(policyBreaks({ ...policy, masks: policy.masks?.slice(1) }, policy)).toEqual([
    "readers of hr.* get a new or changed mask",
  ]);
  expect(policyWarnings(policy, [], load("name: hr.file\ndescription: Read").declarations)).toEqual([
    "The mask for pay matches no capability, so it hides no result.",
  ]);
});

test.each([
  ["", "needs `detect`, `fields` or `patterns`"],
  ["detect: emial", "email"],
  ["fields: ['$.people[*].pay']", "a path such as address.street"],
  ["patterns: {no: '(?<=E)\\d+'}", "no lookaround"],
  ["patterns: {no: '\\d*'}", "matches an empty text"],
  ["patterns: {no: '\\d{1000}a{1000}b{1000}'}", "repeats too much"],
  ['patterns: {no: "\\bE1"}', "single quotes"],
  ["patterns: {Staff No: E1}", "lower-case letters"],
])("a mask with %j is refused", (keys, said) => {
  const { message, details } = refusalOf(`policy: {masks: [{capability: a, ${keys}}]}`);
  expect(message + JSON.stringify(details)).toContain(said);
});
