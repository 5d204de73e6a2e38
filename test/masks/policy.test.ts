import { expect, test } from "vitest";
import { printDeclarations } from "../../src/declarations/print.js";
import type { Policy } from "../../src/declarations/types.js";
import { policyBreaks } from "../../src/registry/diff/breaks.js";
import { lostByPolicy } from "../../src/registry/diff/lost-protections.js";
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

test.each([
  ["policy: {masks: [{capability: a, fields: [salary，bonus]}]}", "，"],
  ["policy: {masks: [{capability: a, fields: [工资、奖金]}]}", "、"],
  ["policy: {masks: [{capability: a, detect: [email，card]}]}", "，"],
  ["policy: {masks: [{capability: a；b, detect: email}]}", "；"],
  ["policy: {approvals: [{capability: refund.*，hr.*}]}", "，"],
  ["policy: {rules: [{capability: a;b, require: 'true'}]}", ";"],
  ["policy: {agents: {mei: {roles: [财务、人事]}}}", "、"],
  ["policy: {roles: {财务、人事: {}}}", "、"],
  ["policy: {aliases: {salary: [工资、薪水]}}", "、"],
  ["{name: a, description: A, forbidden_params: [role，is_admin]}", "，"],
  ["overlay: {a: {forbidden_params: [role､is_admin]}}", "､"],
])("%s is refused for its separator", (text, separator) => {
  const { message, details } = refusalOf(text);
  expect([message, ...(details.fields ?? []).map((one) => one.message)].join()).toContain(`holds "${separator}"`);
});

test("a masked field that is nearly one of a schema's gets a warning", () => {
  const { declarations } = load(`
name: hr.file
description: Read
output_schema: { properties: { staff: { items: { properties: { salary: {}, home: { properties: { street: {} } } } } } } }
`);
  const masks = policyOf("policy: {masks: [{capability: hr.*, fields: [slary, SALARY, home.stret, passport]}]}");
  expect(policyWarnings(masks, [], declarations)).toEqual([
    "The mask for hr.* names the field slary, which no schema lists. Did you mean salary?",
    "The mask for hr.* names the field stret, which no schema lists. Did you mean street?",
  ]);
});

const MASK = "masks: [{capability: hr.*, detect: cn_mobile, fields: home.street}]";
test.each([
  [MASK, "masks: [{capability: '*', detect: phone}, {capability: h*, fields: Street}]", []],
  [MASK, "masks: [{capability: hr.*, detect: cn_mobile}]", ["hr.* no longer masks the field home.street"]],
  [MASK, MASK.replace("hr.*", "hr.file"), ["hr.* no longer masks cn_mobile, the field home.street"]],
  [
    MASK,
    MASK.replace("}", ", except_roles: temp}"),
    ["hr.* no longer masks cn_mobile, the field home.street for the role temp"],
  ],
  ["approvals: [{effect: destructive, when: params.n > 1}]", "approvals: [{effect: write}]", []],
  [
    "approvals: [{effect: write}]",
    "approvals: [{effect: destructive}]",
    ["write calls of * may now run without approval"],
  ],
  [
    "approvals: [{capability: a}]",
    "approvals: [{capability: a, when: params.n > 1}]",
    ["calls of a may now run without approval"],
  ],
  ["rules: [{capability: a, require: params.n > 1}]", "rules: []", ["calls of a no longer have to meet params.n > 1"]],
])("from %s to %s loses %j", (before, after, lost) => {
  expect(lostByPolicy(policyOf(`policy: {${before}}`), policyOf(`policy: {${after}}`))).toEqual(lost);
});
