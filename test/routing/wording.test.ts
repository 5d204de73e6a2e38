import fc from "fast-check";
import { expect, test } from "vitest";
import { parseJson } from "../../src/base/json.js";
import { ExampleWordings, valuesToSetAside, wordingOf } from "../../src/routing/wording.js";

const same = (intent: string, params: string, example: string) => {
  const wordings = new ExampleWordings();
  wordings.update("it", [example]);
  return wordings.capabilitiesWith(intent, valuesToSetAside(parseJson(params))).length === 1;
};

test.each([
  ["Cancel my order SO100001.", '{"id":"SO100001"}', "cancel my order"],
  ["取消 订单ＳＯ100001。", '{"id":"SO100001"}', "取消订单"],
  ["refund 19.9 for order so-1", '{"amount":19.90,"order":{"ids":["SO-1"]}}', "Refund for order"],
  ["refund 5 for order SO1", '{"amount":5,"id":"SO1"}', "refund 5 for order"],
  ["mail the invoice to li@example.com.", '{"to":"li@example.com"}', "mail the invoice to"],
  ["archive https://example.com/a?b=c", '{"url":"https://example.com/a?b=c"}', "archive"],
  ["move it to 2026-03-01 09:30", '{"at":"2026-03-01 09:30"}', "move it to"],
  ["move it to March 1, 2026", '{"at":"March 1, 2026"}', "move it to"],
  ["改到2026年3月1日", '{"at":"2026年3月1日"}', "改到"],
  ["restart web-front-7d9f", '{"podId":"web-front-7d9f"}', "restart"],
  ["delete INV-7", '{"body":{"invoice":"INV-7"}}', "delete"],
  ["resend m1", '{"message_id":"m1"}', "resend"],
  ["close #12", '{"number":12}', "close"],
])("%s with %s is the wording %s", (intent, params, example) => {
  expect(same(intent, params, example)).toBe(true);
});

test.each([
  ["cancel my order unless it has shipped", '{"reason":"unless it has shipped"}', "cancel my order"],
  ["cancel my order in 3 days", '{"reason":"in 3 days"}', "cancel my order"],
  ["取消订单如果3天不发货", '{"reason":"如果3天不发货"}', "取消订单"],
  ["mail our tier-3 members", '{"subject":"tier-3"}', "mail our members"],
  ["mail our 2019 members", '{"subjectLine":2019}', "mail our members"],
  ["给VIP3会员发邮件", '{"邮件标题":"VIP3"}', "给会员发邮件"],
  ["cancel my order only-after-48h", '{"when":"only-after-48h"}', "cancel my order"],
  ["cancel my 2nd order", '{"extra":["2nd"]}', "cancel my order"],
  ["never cancel my order", '{"mode":"never"}', "cancel my order"],
  ["cancel my order SO2", '{"id":"SO1"}', "cancel my order"],
  ["cancel my order SO12", '{"id":"SO1"}', "cancel my order 2"],
  ["refund 5000", '{"amount":5000}', "refund 5"],
  ["add -5 points", '{"points":5}', "add points"],
  ["cancel my order?", "{}", "cancel my order"],
  ["ship it now here", "{}", "ship it nowhere"],
  ["SO1", '{"id":"SO1"}', ""],
])("%s with %s is not the wording %s", (intent, params, example) => {
  expect(same(intent, params, example)).toBe(false);
});

test("no param makes a word of the intent vanish", () => {
  const word = fc.stringMatching(/^[a-z]{1,8}$/);
  const phrase = fc.array(fc.oneof(word, fc.constantFrom("如果", "不要", "取消")), { minLength: 1, maxLength: 5 });
  fc.assert(
    fc.property(phrase, phrase, fc.nat(), (base, added, number) => {
      const free = added.join(" ");
      const values = valuesToSetAside({ a: free, b: added, c: `${free} ${number}`, d: `${number} ${free}` });
      const plain = wordingOf(base.join(" "), values);
      for (const more of [free, `${free} ${number}`])
        expect(wordingOf(`${base.join(" ")} ${more}`, values)).not.toBe(plain);
    }),
    { seed: 13 },
  );
});
