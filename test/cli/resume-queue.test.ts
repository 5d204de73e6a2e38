import { deepStrictEqual } from "node:assert";
import { randomUUID } from "node:crypto";
import { copyFileSync, cpSync, existsSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import Database from "libsql";
import { afterAll, beforeAll, describe, test } from "vitest";
import { startReach } from "../support/reach.js";
import { newUser } from "./run.js";

const user = newUser();
// A backup that is far from its folder opens only with the key.
const env = { REACH_SECRET_KEY: randomUUID() };
const reach = user.as(env);
const at = (name: string) => join(user.home, name);
const backUp = (folder: string, ...flags: string[]) =>
  reach("backup", at(`${folder}.backup`), "--data", at(folder), ...flags);
const resume = (backup: string, into: string) =>
  reach("restore", at(`${backup}.backup`), "--data", at(into), "--resume-queue");
const copyOfStopped = (folder: string) => cpSync(at("live"), at(folder), { recursive: true });
let finalOfRunning: Awaited<ReturnType<typeof backUp>>;

/** Starts a server on the folder, and says what has become of the queued call. */
async function statusIn(folder: string): Promise<string> {
  const server = await startReach({ dataDir: at(folder), env });
  try {
    const { status } = (await server.operator.get("/v1/calls/waiting")).body;
    // A call that waits for approval fares alike, and can be approved only where it cannot have run.
    const held = await server.operator.client.getCall("held", { timeoutMs: status === "queued" ? 0 : 20_000 });
    const { approvals } = await server.operator.client.rpc.admin.listApprovals({ id: held.approvalId });
    deepStrictEqual([held.status, approvals[0].status], [status, status === "queued" ? "pending" : "expired"]);
    return status;
  } finally {
    await server.stop();
  }
}

beforeAll(async () => {
  const server = await startReach({ dataDir: at("live"), env });
  await server.operator.apply({ name: "later", description: "Nobody serves it yet" });
  await server.operator.client.dispatch({ capability: "later", requestId: "waiting" });
  await server.operator.apply({ name: "guarded", description: "It needs approval", requires_ticket: true });
  await server.operator.client.dispatch({ capability: "guarded", requestId: "held", waitForApproval: true });
  finalOfRunning = await backUp("live", "--final");
  await backUp("live");
  await server.shutDown();
  await server.stop();
});
afterAll(() => rmSync(user.home, { recursive: true }));

describe.concurrent("--resume-queue", () => {
  test("refuses the backup of a running server, and one that records nothing", async ({ expect }) => {
    expect(finalOfRunning).toMatchObject({ code: 1, stderr: expect.stringContaining("needs a stopped server") });
    expect(await resume("live", "never")).toMatchObject({ code: 1, stderr: expect.stringContaining("was running") });
    copyFileSync(at("live.backup"), at("old.backup"));
    new Database(at("old.backup")).exec("drop table backup_origin");
    expect((await resume("old", "never")).stderr).toContain("does not record");
    expect(existsSync(at("never/ledger.db"))).toBe(false);
    expect(await reach("restore", at("old.backup"), "--data", at("never"))).toMatchObject({ code: 0 });
    expect(await statusIn("never")).toBe("unknown");
  });

  test("takes a stopped server's queue once, after which that server does not deliver it", async ({ expect }) => {
    copyOfStopped("stopped");
    await backUp("stopped");
    copyFileSync(at("stopped.backup"), at("twin.backup"));
    // A restore that fails before the Ledger is in place does not use the queue up.
    mkdirSync(at("blocked/directory.db"), { recursive: true });
    expect(await resume("stopped", "blocked")).toMatchObject({ code: 1 });
    expect(await resume("stopped", "first")).toMatchObject({ code: 0 });
    expect(await statusIn("first")).toBe("queued");
    expect((await resume("twin", "second")).stderr).toContain(`has been resumed in ${at("first")}`);
    rmSync(at("first"), { recursive: true });
    expect((await resume("stopped", "first")).stderr).toContain("has been resumed");
    await expect(statusIn("stopped")).rejects.toThrow("has been handed over");
    const doctor = await user.as({ ...env, REACH_MODEL: "none" })("doctor --data", at("stopped"));
    expect(doctor.stdout).toMatch(/problem +ledger .*has been handed over/);
    expect(await reach("restore --settle --data", at("stopped"))).toMatchObject({ code: 0 });
    expect(await statusIn("stopped")).toBe("unknown");
  });

  test("refuses when the server has run since, or cannot be shown not to have", async ({ expect }) => {
    copyOfStopped("again");
    await backUp("again");
    expect(await statusIn("again")).toBe("queued");
    expect((await resume("again", "again-new")).stderr).toContain("a server has run");
    rmSync(at("again"), { recursive: true });
    expect((await resume("again", "again-new")).stderr).toContain("is not here");
  });

  test("takes a final backup once, far from its folder", async ({ expect }) => {
    copyOfStopped("moved");
    expect(await backUp("moved", "--final")).toMatchObject({ code: 0 });
    await expect(statusIn("moved")).rejects.toThrow("handed over to a final backup");
    renameSync(at("moved"), at("out-of-sight"));
    expect(await resume("moved", "there")).toMatchObject({ code: 0 });
    expect(await statusIn("there")).toBe("queued");
    expect((await resume("moved", "elsewhere")).stderr).toContain("has been resumed");
  });
});
