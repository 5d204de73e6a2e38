import { expect, test } from "vitest";
import { hasShared, SHARED } from "../declarations/support.js";
import { runPage } from "./run-page.js";

test.skipIf(!hasShared)("the git guide leads from a document to a rollback", { timeout: 600_000 }, async () => {
  const author = { NAME: "test", EMAIL: "test@example.com" };
  const git = Object.entries(author).flatMap(([key, value]) => [
    [`GIT_AUTHOR_${key}`, value],
    [`GIT_COMMITTER_${key}`, value],
  ]);
  const output = await runPage("git.md", {
    files: [`${SHARED}/imports/openapi/petstore.yaml`],
    variables: { ...Object.fromEntries(git), GIT_CONFIG_GLOBAL: "/dev/null", REACH_MODEL: "none" },
  });
  const served = Number(/(\d+) "version":"2"/.exec(output)?.[1]);
  expect(served).toBeLessThan(30);
  expect(output).toMatch(new RegExp(`^2 +10% +failing +${served} +0% `, "m"));
});
