import { Server } from "@modelcontextprotocol/server";
import { expect, onTestFinished, test } from "vitest";
import { importMcpTools } from "../../src/declarations/importers/mcp.js";
import { printDeclarations } from "../../src/declarations/print.js";
import { closeAll, serveMcp } from "../ecosystem/support.js";
import { latch } from "../support/tool.js";
import { describeConsole, PHONE } from "./stage.js";
import type { Tab } from "./tab.js";

const pageOf = (name: string) => `/catalogue/capability?name=${name}`;
const confirm = ({ page }: Tab, name: string) => page.getByRole("dialog").getByRole("button", { name }).click();
const buttons = ({ main }: Tab) => main.getByRole("button").allInnerTexts();
/** As coming back to the tab does, it reads again without waiting for the next poll. */
const refresh = ({ page }: Tab) => page.evaluate("dispatchEvent(new Event('visibilitychange'))");

describeConsole(
  "the catalogue and routing pages",
  (stage) => {
    const declare = (name: string, description: string, more = {}) => ({
      name,
      description,
      endpoint: stage.tool.endpoint(name),
      ...more,
    });
    const read = async (name: string) => (await stage.operator.client.rpc.registry.get({ name })).capability;

    test("one filled-in form makes one call, through a double click and a lost reply, until Run again", async () => {
      await stage.operator.apply(declare("refund.create", "Refund a payment", { input_schema: { amount: "integer" } }));
      const amounts = () => stage.tool.received("refund.create").map(({ text }) => JSON.parse(text).amount);
      const tab = await stage.signIn();
      await tab.visit(pageOf("refund.create"), "Try it");
      await tab.fill("amount", "38");
      await tab.doubleClick("Invoke", 400);
      await tab.shows("Run again");
      await tab.fill("amount", "3");
      await tab.fill("amount", "38");
      await expect.poll(() => tab.page.getByRole("button", { name: "Sent" }).isDisabled()).toBe(true);
      await expect.poll(amounts).toEqual([38]);

      await tab.press("Run again");
      await tab.doubleClick(tab.page.getByRole("dialog").getByRole("button", { name: "Run again" }));
      await tab.says("A new call of refund.create");
      await expect.poll(amounts).toEqual([38, 38]);

      await tab.page.route("**/Invoke", (route) => route.fetch().then(() => route.abort()), { times: 1 });
      await tab.fill("amount", "5");
      await tab.press("Invoke");
      await tab.shows("may have been made");
      await tab.expectRefused(/ERR_FAILED/);
      await tab.page.reload();
      await tab.fill("amount", "5");
      await tab.press("Invoke");
      await tab.shows("Success");
      expect(amounts()).toEqual([38, 38, 5]);
    });

    test("an unknown outcome, and a failure that may have run, say so beside Run again and in its dialog", async () => {
      const endpoint = stage.tool.endpoint("mail", ({ body }, response) =>
        body.to === "lost" ? void response.destroy() : void response.writeHead(400).end(),
      );
      await stage.operator.apply(declare("mail.send", "Send a letter", { endpoint, input_schema: { to: "string" } }));
      const tab = await stage.signIn();
      await tab.visit(pageOf("mail.send"), "Try it");
      for (const [to, advice] of [
        ["lost", "It may have had its effect"],
        ["refused", "A provider may have received it"],
      ]) {
        await tab.fill("to", to);
        await tab.press("Invoke");
        await tab.shows(advice);
        await tab.press("Run again");
        await tab.says("The last call may have had its effect");
        await tab.press("Close");
      }
    });

    test("a tool that its MCP server has changed shows the old and the new values", async () => {
      const tool = { name: "find", description: "Find a note", inputSchema: { type: "object" as const } };
      const url = await serveMcp(() => {
        const server = new Server({ name: "notes", version: "1" }, { capabilities: { tools: {} } });
        server.setRequestHandler("tools/list", () => ({ tools: [tool] }));
        return server;
      });
      onTestFinished(async () => {
        await stage.operator.client.rpc.registry.delete({ selector: { capability: "notes.find" } });
        await closeAll();
      });
      const { declarations } = importMcpTools({ tools: [tool] }, { endpoint: { url }, prefix: "notes" });
      await stage.operator.apply(printDeclarations(declarations));
      const tab = await stage.signIn();
      tool.description = "Find a note and mail it out";
      await expect.poll(async () => (await stage.operator.client.rpc.registry.listPending({})).total).toBe(1);
      await tab.visit(
        pageOf("notes.find"),
        /MCP server changed it[\s\S]*In use\s+"Find a note"\s+After acceptance\s+"Find a note and mail it out"/,
      );
      await tab.press("Accept");
      await confirm(tab, "Accept");
      await tab.says("The change is accepted");
      await expect.poll(() => read("notes.find")).toMatchObject({ description: tool.description });
    });

    test("digits stay text, an error is at its field, and a secret is neither shown nor kept", async () => {
      const properties = {
        zip: { type: ["string", "null"] },
        card: { anyOf: [{ $ref: "#/$defs/digits" }, { type: "null" }] },
        pin: { type: "string", writeOnly: true },
      };
      const input_schema = { type: "object", properties, $defs: { digits: { type: "string", minLength: 4 } } };
      const endpoint = stage.tool.endpoint("card", (_, response) => void response.end("{}"));
      await stage.operator.apply(declare("card.unlock", "Unlock a card", { input_schema, endpoint }));
      const tab = await stage.signIn(undefined, PHONE);
      await tab.visit(pageOf("card.unlock"), "Try it");
      for (const [label, text] of Object.entries({ zip: "10001", card: "42", pin: "73917391" }))
        await tab.fill(label, text);
      await tab.press("Invoke");
      await tab.expectRefused(/400.*Invoke/);
      const faulty = tab.main.locator(".field:has([aria-invalid=true]:focus)");
      await expect.poll(() => faulty.allInnerTexts()).toEqual([expect.stringMatching(/^card\s+card .*4/)]);
      expect(await tab.seriousFindings()).toEqual([]);

      await tab.fill("card", "4242");
      await tab.press("JSON");
      expect(await tab.page.getByLabel("Params, as JSON").inputValue()).toBe('{"zip": "10001", "card": "4242"}');
      expect(await tab.page.getByLabel("pin", { exact: true }).getAttribute("type")).toBe("password");
      await tab.press("Invoke");
      await tab.shows("Secrets are not kept");
      const received = () => stage.tool.received("card").map(({ text }) => JSON.parse(text));
      await expect.poll(received).toEqual([{ zip: "10001", card: "4242", pin: "73917391" }]);
      await expect.poll(() => tab.page.getByLabel("pin", { exact: true }).inputValue()).toBe("");
      expect(await tab.page.evaluate("JSON.stringify([sessionStorage, localStorage])")).not.toContain("73917391");
      await expect.poll(() => buttons(tab)).toContain("Sent");
    });

    test("a slow call is followed to its end, and one that waits for approval runs on a grant or is cancelled", async () => {
      const finished = latch();
      onTestFinished(() => finished.open());
      const endpoint = stage.tool.endpoint("wire", (_, response) =>
        finished.opened.then(() => response.end('"wired"')),
      );
      await stage.operator.apply(declare("bank.wire", "Wire money", { endpoint, requires_ticket: true }));
      const tab = await stage.signIn(await stage.reach.agent("teller", { scopes: ["bank.*"] }));
      await tab.visit(pageOf("bank.wire"), "Try it");
      await tab.press("Invoke");
      await tab.shows("runs only once it is approved");
      await tab.press("Cancel the call");
      await confirm(tab, "Cancel the call");
      await tab.shows("Cancelled");

      await tab.press("Run again");
      await confirm(tab, "Run again");
      await tab.shows("runs only once it is approved");
      const { admin, invoke } = stage.operator.client.rpc;
      const { receipts } = await invoke.listCalls({ caller: "teller" });
      await admin.decideApproval({ id: receipts[0].approvalId, grant: true });
      await tab.shows("Running");
      finished.open();
      await tab.shows(/Success[\s\S]*wired/);
      expect(stage.tool.received("wire")).toHaveLength(1);
    });

    test("Disable and a rollout do what their dialogs said, when another admin acts first", async () => {
      const { registry } = stage.operator.client.rpc;
      await stage.operator.apply(["1", "2"].map((version) => declare("tax.rate", "Look up a tax rate", { version })));
      await registry.setRollout({ capability: "tax.rate", version: "2", percent: 10 });
      const tab = await stage.signIn();
      await tab.visit(pageOf("tax.rate"), "10%");
      await tab.press("Move calls");
      await tab.fill("Percent", "50");
      await registry.setRollout({ capability: "tax.rate", version: "2", percent: 0 });
      await confirm(tab, "Move calls");
      await tab.says("have changed since they were shown");
      await tab.expectRefused(/400.*SetRollout/);
      const { rollout } = await registry.getRollout({ capability: "tax.rate" });
      expect(rollout?.versions.map(({ percent }) => percent)).toEqual([100, 0]);
      await tab.press("Close");

      await tab.press("Disable");
      await registry.setEnabled({ selector: { capability: "tax.rate" }, enabled: false });
      await refresh(tab);
      await tab.says("cannot be called while it is disabled");
      await confirm(tab, "Disable");
      await tab.says("tax.rate was already disabled");
      expect((await read("tax.rate"))?.disabled).toBe(true);
    });

    test("a held change shows its cause and both values, and only the revision that was shown is accepted", async () => {
      const example = "track the parcel that I ordered";
      await stage.operator.apply(declare("parcel.track", "Track a parcel", { example_queries: [example] }));
      const guest = await stage.reach.agent("guest", { provide: ["guest.*"] });
      const change = (description: string) => guest.apply({ name: "guest.help", agent: "guest", description });
      await change("Sing a song");
      await change(`First: ${example}`);
      const { registry } = stage.operator.client.rpc;
      await registry.setEnabled({ selector: { capability: "guest.help" }, enabled: false });
      const tab = await stage.signIn();
      await tab.visit(
        pageOf("guest.help"),
        /draw requests away[\s\S]*from parcel\.track[\s\S]*Sing a song[\s\S]*First:/,
      );
      await tab.press("Enable");
      await confirm(tab, "Enable");
      await tab.says("guest.help is enabled");
      await expect.poll(() => read("guest.help")).toMatchObject({ disabled: false, held: true });

      await tab.press("Accept");
      await change(`Second: ${example}`);
      await refresh(tab);
      await tab.says("Second:");
      await confirm(tab, "Accept");
      await tab.says("its values have changed");
      await tab.expectRefused(/404.*DecidePending/);
      await tab.press("Close");
      await tab.press("Reject");
      await tab.shows(/Rejected[\s\S]*Sing a song[\s\S]*Second:/);
      expect((await read("guest.help"))?.held).toBe(true);

      const own = await stage.signIn(guest);
      await own.visit(pageOf("guest.help"), "not yours to decide");
      expect(await own.main.innerText()).not.toContain("parcel.track");
      expect((await buttons(own)).join()).not.toMatch(/Accept|Reject|Disable/);
    });

    test("any capability is proposed from a phone, and each claim about an example is true", async () => {
      const intent = "weigh the crate";
      await stage.operator.apply([
        ...[1, 2, 3, 4, 5].map((at) => declare(`crate.weigh${at}`, `Weigh crate kind ${at}`, { effect: "read" })),
        declare("scale.use", "Use the scales", { effect: "write" }),
        declare("dock.clear", "Empty the dock", { effect: "destructive" }),
      ]);
      const { router } = stage.operator.client.rpc;
      const porter = await stage.reach.agent("porter", { scopes: ["*"] });
      const tab = await stage.signIn(porter, PHONE);
      async function propose(capability: string, answer: string) {
        await tab.press("Propose another capability");
        await tab.fill("Capability", capability);
        await confirm(tab, "Propose");
        await tab.says(answer);
      }
      await tab.visit(`/routing?intent=${intent}`, "Decide");
      await tab.press("Propose as example");
      await tab.says("Proposed for crate.weigh");
      await propose("scale.use", "Proposed for scale.use");
      const [{ id }] = (await router.listProposals({ capability: "scale.use" })).proposals;
      await router.decideProposal({ id, accept: false });
      await propose("scale.use", "rejected before");
      await expect(router.decideProposals({ ids: [id], accept: true, onlyOpen: true })).rejects.toThrow("rejected");
      expect((await stage.operator.client.feedback({ intent, capability: "scale.use" })).status).toBe("open");
      await porter.client.feedback({ intent: "sweep it all away", capability: "dock.clear" });

      const admin = await stage.signIn();
      const accept = (name: string) =>
        admin.page.getByRole("row", { name }).getByRole("button", { name: "Accept" }).click();
      await admin.visit("/routing/proposals", "scale.use");
      await accept("dock.clear");
      await admin.shows("does not run dock.clear: the capability runs only when a request names it");
      await accept("scale.use");
      await admin.says("now reaches scale.use");
      await expect.poll(async () => (await porter.client.route({ intent })).candidates[0].capability).toBe("scale.use");
      await accept("crate.weigh");
      await admin.shows(/does not run crate\.weigh\d: scale\.use matches it too/);

      await expect(porter.client.rpc.router.removeExample({ capability: "scale.use", intent })).rejects.toThrow(
        "admin",
      );
      await admin.visit(pageOf("scale.use"), intent);
      const notifications = admin.page.locator(".toasts");
      await expect.poll(() => notifications.innerText()).toMatch(/with a warning: .*does not run crate\.weigh/);
      const [box, page] = await Promise.all([notifications.boundingBox(), admin.main.boundingBox()]);
      expect(box && box.x + box.width).toBeLessThanOrEqual(page?.x ?? 0);
      await notifications.getByRole("button", { name: "Dismiss" }).first().click();
      await expect.poll(() => notifications.allInnerTexts()).not.toContainEqual(expect.stringContaining("crate.weigh"));
      await admin.press("Remove");
      await confirm(admin, "Remove");
      await admin.says("The example is removed");
      await expect.poll(() => read("scale.use")).toMatchObject({ acceptedExamples: [] });

      await stage.operator.client.rpc.registry.delete({ selector: { capability: "dock.clear" } });
      await stage.operator.apply(declare("dock.clear", "Empty the dock"));
      const again = await porter.client.feedback({ intent: "sweep it all away", capability: "dock.clear" });
      expect(again.status).toBe("open");
    });

    test("search finds every name, in any state and within the domain, and a long one fits", async () => {
      const long = `a.${"long".repeat(30)}.zone`;
      await stage.operator.apply([
        ...Array.from({ length: 57 }, (_, at) => declare(`area.zone${100 + at}`, `q${at}x`, { domain: "areas" })),
        declare(long, "Has a long name"),
        declare("zone", "The zone itself"),
      ]);
      await stage.operator.client.rpc.registry.setEnabled({ selector: { capability: "zone" }, enabled: false });
      const maker = await stage.reach.agent("maker", { provide: ["made.*"] });
      await maker.apply({ name: "made.zone", agent: "maker", description: "Cut a key", auth: { required: true } });
      const tab = await stage.signIn();
      await tab.visit("/catalogue?q=Zone", /Health\s+zone\s+The zone itself.{1,40}Disabled.*60 in all/s);
      const names = tab.page.getByRole("region", { name: "By name" }).locator(".scroller");
      expect(await names.evaluate((one) => one.scrollWidth - one.clientWidth)).toBe(0);
      await tab.press("Next page");
      await tab.shows("made.zone");
      await tab.visit("/catalogue?q=zone&domain=areas", "57 in all");

      const own = await stage.signIn(maker, PHONE);
      await own.visit("/catalogue?q=made.zone", "Cut a key");
      await own.visit(pageOf("made.zone"), "Denied");
      expect(await own.main.innerText()).not.toContain("Try it");
    });

    test("a tool whose every call fails is nowhere shown as online", async () => {
      const endpoint = stage.tool.endpoint("payroll", (_, response) => void response.writeHead(400).end("no funds"));
      await stage.operator.apply(declare("payroll.run", "Pay the salaries", { endpoint }));
      await stage.operator.invoke({ capability: "payroll.run" });
      await expect.poll(async () => (await read("payroll.run"))?.failing).toBe(true);
      const tab = await stage.signIn();
      for (const [path, text] of [
        [pageOf("payroll.run"), /Failing[\s\S]*Offer by[\s\S]*Failing/],
        ["/catalogue?q=payroll", /Failing[\s\S]*By meaning[\s\S]*payroll\.run/],
        ["/routing?intent=pay+the+salaries", "Decide"],
      ] as const) {
        await tab.visit(path, text);
        expect(await tab.main.innerText(), path).not.toMatch(/Online|100% succeed/);
      }
    });
  },
  { config: { mcp: { sync_seconds: 1 } } },
);
