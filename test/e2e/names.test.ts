import { beforeAll, describe, expect, test } from "vitest";
import { useNetwork } from "../support/network.js";

describe("scenario 9: a name that is nearly right", () => {
  const strict = useNetwork();
  const lenient = useNetwork({ config: { routing: { name_fallback: true } } });
  beforeAll(async () => {
    for (const net of [strict, lenient].filter(({ reach }) => reach)) {
      for (const name of [
        "query_weather_info",
        "order.create",
        "order.cancel",
        "payroll.export",
        "payroll.exports_list",
      ])
        await net.serve(name);
    }
  });

  test("is refused with the near match, and counted", async () => {
    const { status, body } = await strict.reach.operator.invoke({ capability: "query_weather" });
    expect([status, body.error.reason, body.error.candidates[0].capability]).toEqual([
      404,
      "no_match",
      "query_weather_info",
    ]);
    expect(body.error.message).toContain("query_weather_info");
    expect(await strict.reach.metric('reach_route_failures_total{reason="no_match"}')).toBe(1);
    expect(strict.tool.received("query_weather_info")).toEqual([]);
  });

  test("runs with routing.name_fallback, and the receipt shows what was chosen", async () => {
    const { body } = await lenient.reach.operator.invoke({ capability: "query_weather" });
    expect(body).toMatchObject({ status: "success", tool_id: "query_weather_info" });
  });

  test.each(["order", "order.delete", "order.update", "weather"])(
    "%s is too far from any one name to run",
    async (capability) => {
      expect((await lenient.reach.operator.invoke({ capability })).body.error.reason).toBe("no_match");
    },
  );

  test("never reveals a forbidden name, or runs a permitted one in its place", async () => {
    const agent = await lenient.reach.agent("intern", { scopes: ["payroll.exports_list"] });
    const { body } = await agent.invoke({ capability: "payroll_export" });
    expect(body.error).toMatchObject({ reason: "no_match", candidates: [{ capability: "payroll.exports_list" }] });
  });
});
