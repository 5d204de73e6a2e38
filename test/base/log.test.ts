import { expect, test } from "vitest";
import { describeError } from "../../src/telemetry/log.js";

test("a logged error has each message of its causes once, the first stack alone and no other field", () => {
  const first = Object.assign(new Error("refused"), { password: "secret" });
  const error = new Error("away", { cause: new Error("refused", { cause: first }) });
  expect(describeError(error)).toEqual({
    name: "Error",
    message: "away",
    cause: { name: "Error", message: "refused", stack: first.stack },
  });
});
