import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { freePort } from "../support/ports.js";
import { newUser } from "./run.js";

const user = newUser();
afterAll(() => rmSync(user.home, { recursive: true }));

test.concurrent("the demo tours to its end, and ignores the user's stores", async () => {
  const { code, stdout, stderr } = await user.as({ REACH_POSTGRES_URL: "not an address" })("demo");
  expect(code, stderr).toBe(0);
  expect(stdout).toMatch(/ambiguous: .*order\.cancel[\s\S]*Reach has learned them[\s\S]*That is the tour/);
  expect(stdout).toMatch(/waits for (tkt_\w+)[\s\S]*approvals\?id=\1[\s\S]*grants it[\s\S]*shows 57 refunded/);
}, 300_000);

test.concurrent("when the model cannot be downloaded it still tours; --keep stays up, and leaves nothing behind", async ({
  expect,
}) => {
  const temporary = join(user.home, "tmp");
  mkdirSync(temporary);
  const offline = { HF_ENDPOINT: `http://127.0.0.1:${await freePort()}`, XDG_CACHE_HOME: join(user.home, "cache") };
  const port = await freePort();
  const demo = user.start(["demo", "--keep", "--port", `${port}`], { ...offline, TMPDIR: temporary });
  try {
    await expect.poll(() => demo.stdout + demo.stderr, { timeout: 100_000 }).toMatch(/stays up|error:/);
    expect(demo.stdout, demo.stderr).toMatch(/by words alone[\s\S]*stays up/);
    expect(demo.stdout).toContain(`REACH_URL=http://127.0.0.1:${port} `);
    const data = /cat '(.*)\/admin\.token'/.exec(demo.stdout)?.[1] as string;
    const { stdout, stderr } = await user.reach("invoke -c stock.level -p sku=POT-02 --data", data);
    expect(stdout, stderr).toContain('"units": 8');
  } finally {
    demo.child.kill("SIGINT");
  }
  expect((await demo.ended).code).toBe(0);
  expect(readdirSync(temporary)).toEqual([]);
});
