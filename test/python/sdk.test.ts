import { cpSync, existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import { afterAll, beforeAll, describe, test } from "vitest";
import { missing, requireProgram } from "../support/programs.js";
import { startReach, type TestReach } from "../support/reach.js";
import { startTool, type TestTool } from "../support/tool.js";
import { clientEnv, codeBlocks, missingPython, PYTHON, ROOT, run } from "./support.js";

const SDK = join(ROOT, "sdk/python");
const folder = mkdtempSync(join(tmpdir(), "reach-python-"));
let reach: TestReach;
let tool: TestTool;
let settings: Record<string, string>;

beforeAll(async () => {
  [reach, tool] = await Promise.all([startReach(), startTool()]);
  await reach.operator.apply({
    name: "parcel.track",
    description: "Track a parcel by its waybill",
    example_queries: ["where is my parcel"],
    input_schema: { waybill_id: "string" },
    effect: "read",
    endpoint: tool.endpoint("track"),
  });
  await reach.operator.apply({
    name: "parcel.recall",
    description: "Recall a shipment to its sender",
    input_schema: { waybill_id: "string" },
    endpoint: tool.endpoint("recall"),
  });
  const { token } = await reach.agent("reader", { scopes: ["*"], provide: ["*"] });
  settings = { REACH_URL: reach.url, REACH_TOKEN: token };
});
afterAll(async () => {
  await Promise.all([reach.stop(), tool.stop()]);
  rmSync(folder, { recursive: true });
});

describe.skipIf(missingPython() || missing("openssl")).concurrent("Python", () => {
  test("the SDK's own tests pass", { timeout: 600_000 }, async ({ expect, onTestFinished }) => {
    const [key_file, cert_file] = [join(folder, "key.pem"), join(folder, "cert.pem")];
    const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=reach -addext subjectAltName=IP:127.0.0.1";
    await run(requireProgram("openssl"), [...request.split(" "), "-keyout", key_file, "-out", cert_file]);
    const secure = await startReach({ config: { tls: { key_file, cert_file } } });
    onTestFinished(() => secure.stop());
    const env = clientEnv({
      ...{ REACH_URL: reach.url, REACH_TOKEN: reach.operator.token, HYPOTHESIS_STORAGE_DIRECTORY: folder },
      ...{ TLS_URL: secure.url, TLS_TOKEN: secure.operator.token, TLS_CA_FILE: cert_file },
    });
    const output = await run(PYTHON, ["-m", "pytest", "-q", "-p", "no:langsmith_plugin"], env, SDK);
    expect(output).toMatch(/^\d+ passed in/m);
  });

  test("the manual's examples work as written", async ({ expect }) => {
    const program = codeBlocks("docs/sdk-python.md", "python").join("\n");
    expect(await run(PYTHON, ["-c", program], clientEnv(settings))).toBe(
      "parcel.track {'waybill_id': 'WB20260001'}\n59.7\nparcel.recall\n{'sku': 'A1'}\nHELLO\n",
    );
  });

  test.for(["path", "git URL"])("pip installs it from a %s", async (kind, { expect }) => {
    const [prefix, repository] = [join(folder, kind), join(folder, "repository")];
    if (kind === "git URL") {
      cpSync(SDK, join(repository, "sdk/python"), { recursive: true });
      cpSync(join(ROOT, ".gitignore"), join(repository, ".gitignore"));
      const commit = "git -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -qm sdk";
      await run("sh", ["-c", `git init -q && git add . && ${commit}`], clientEnv(), repository);
    }
    const source = kind === "path" ? SDK : `git+${pathToFileURL(repository)}#subdirectory=sdk/python`;
    // Offline: the build tool and the dependencies are those of the tests' own environment.
    const install = ["-m", "pip", "install", "--no-index", "--no-build-isolation", "--prefix", prefix, source];
    await run(PYTHON, install, clientEnv({ PYTHONPATH: "" }));
    const where = `import sysconfig; print(sysconfig.get_path("purelib", vars={"base": ${JSON.stringify(prefix)}}))`;
    const PYTHONPATH = (await run(PYTHON, ["-c", where])).trim();
    const [first] = codeBlocks("docs/sdk-python.md", "python");
    expect(await run(PYTHON, ["-c", first], clientEnv({ ...settings, PYTHONPATH }))).toContain("WB20260001");
    expect(existsSync(join(PYTHONPATH, "agent_reach/py.typed"))).toBe(true);
  });

  test("a LangChain agent searches, is corrected, calls, and confirms a write once", async ({ expect }) => {
    const PYTHONPATH = [join(SDK, "src"), join(ROOT, "examples/langchain")].join(delimiter);
    const env = clientEnv({ ...settings, PYTHONPATH, LANGSMITH_TRACING: "false" });
    expect(JSON.parse(await run(PYTHON, ["test/python/langchain_run.py"], env))).toMatchObject([
      {
        decision: "matched",
        candidates: expect.arrayContaining([expect.objectContaining({ capability: "parcel.track" })]),
      },
      { error: "invalid_params", message: expect.stringContaining("waybill_id") },
      { waybill_id: "WB7" },
      {
        error: "ambiguous",
        request_id: "recall-7",
        candidates: expect.arrayContaining([expect.objectContaining({ capability: "parcel.recall", effect: "write" })]),
      },
      { waybill_id: "WB7" },
      { waybill_id: "WB8" },
    ]);
  });
});

describe.concurrent("generated clients", () => {
  const shell = (script: string, program: "go" | "grpcurl", cwd = ROOT) => {
    const PATH = [join(requireProgram(program), ".."), join(ROOT, "node_modules/.bin"), process.env.PATH];
    return run("sh", ["-ec", script], clientEnv({ ...settings, PATH: PATH.join(delimiter) }), cwd);
  };

  test.skipIf(missing("go"))("the Go example is generated, built and run", { timeout: 600_000 }, async ({ expect }) => {
    const go = (script: string) => shell(script, "go", join(ROOT, "examples/go"));
    const [steps] = codeBlocks("examples/go/README.md", "sh");
    expect(await go(steps)).toMatch(/^parcel\.track \{"waybill_id": ?"WB20260001"\}\n$/);
    await expect(go('go run . "where is my parcel" {}')).rejects.toThrow("Refused with REASON_INVALID_PARAMS");
    const send = `go run . "where is my parcel" '{"waybill_id": "once"}' resent`;
    await go(`${send}; ${send}`);
    expect(tool.received("track").filter(({ body }) => body.waybill_id === "once")).toHaveLength(1);
  });

  test.skipIf(missing("grpcurl"))("the manual's grpcurl commands work", async ({ expect }) => {
    const [commands] = codeBlocks("docs/generated-clients.md", "sh");
    const output = await shell(commands.replaceAll(":7400", `:${reach.port}`), "grpcurl");
    expect(output).toContain("reach.v1.RouterService");
    expect(output).toContain("CALL_STATUS_SUCCESS");
  });
});
