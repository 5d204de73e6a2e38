import { test } from "vitest";
import { runPage } from "./run-page.js";

test("the tutorial's commands run as written, and print what it shows", { timeout: 600_000 }, async () => {
  await runPage("tutorial.md");
});
