import { AdminService, type Budget, Period } from "@gen/admin_pb";
import type { ReactNode } from "react";
import { NotDone, send, useAnswer } from "../../lib/api";
import { cost, count, warningText } from "../../lib/format";
import { t } from "../../lib/preferences";
import { useMe } from "../../lib/session";
import { ActionDialog } from "../../ui/actions";
import { Field, type Typed } from "../../ui/forms";
import { Card } from "../../ui/layout";
import { AgentLink, Bar, Time } from "../../ui/marks";
import { Empty, Loaded } from "../../ui/states";
import { Table } from "../../ui/table";

function Use({ used, limit, children }: { used: number; limit: number; children: string }): ReactNode {
  return (
    <div>
      <Bar share={limit > 0 ? used / limit : 1} tone={used >= limit ? "bad" : used >= 0.9 * limit ? "warn" : "info"}>
        {children}
      </Bar>
    </div>
  );
}

export function Budgets(): ReactNode {
  const { admin } = useMe();
  const answer = useAnswer(AdminService.method.listBudgets, {});
  const callsOf = ({ calls, usedCalls }: Budget): ReactNode =>
    calls !== undefined && (
      <Use used={usedCalls} limit={calls}>{`${count(usedCalls)} / ${count(calls)} ${t("calls", "次")}`}</Use>
    );
  const spendOf = ({ cost: limit, usedCost }: Budget): ReactNode =>
    limit && (
      <Use
        used={Number(usedCost)}
        limit={Number(limit)}
      >{`${t("spend", "花费")} ${cost(usedCost)} / ${cost(limit)}`}</Use>
    );
  return (
    <Card
      title={t("Budgets", "预算")}
      hint={t("Periods follow UTC.", "周期按 UTC 计算。")}
      actions={admin && answer.data && <SetBudget budgets={answer.data.budgets} />}
    >
      <Loaded answer={answer}>
        {({ budgets }) => (
          <Table
            label={t("Budgets", "预算")}
            rows={budgets}
            rowKey={({ agent, per }) => `${per}${agent}`}
            columns={[
              [
                t("For", "对象"),
                ({ agent }) => (agent ? <AgentLink agent={agent} /> : t("The whole tenant", "整个租户")),
              ],
              [t("Period", "周期"), ({ per }) => (per === Period.DAY ? t("Day", "每天") : t("Month", "每月"))],
              [
                t("Used", "已用"),
                (budget) => (
                  <>
                    {callsOf(budget)}
                    {spendOf(budget)}
                  </>
                ),
                "text",
              ],
              [t("Resets", "重置时间"), ({ resetsAt }) => <Time at={resetsAt} />],
              admin && [t("Action", "操作"), (budget) => <ChangeBudget budget={budget} />, "number"],
            ]}
            empty={
              <Empty
                title={t("No budgets", "没有预算")}
                next={t(
                  "Calls and spend have no limit until an admin sets one.",
                  "管理员设置预算之前，调用次数和花费都不受限制。",
                )}
              />
            }
          />
        )}
      </Loaded>
    </Card>
  );
}

function typedLimits(typed: Typed): { calls?: number; cost: string } {
  return { calls: typed("calls") ? Number(typed("calls")) : undefined, cost: typed("cost") };
}

/** The server refuses the change if another admin has changed these since. */
function shownLimits(budget: Budget | undefined): { calls?: number; cost?: string } {
  return { calls: budget?.calls, cost: budget?.cost };
}

function SetBudget({ budgets }: { budgets: Budget[] }): ReactNode {
  return (
    <ActionDialog
      label={t("Set a budget", "设置预算")}
      kind="primary"
      title={t("Set a budget", "设置预算")}
      description={t(
        "This budget replaces the one in the policy. A limit that you leave empty stays as it is.",
        "它会取代策略中的预算。留空的上限保持不变。",
      )}
      confirm={t("Save", "保存")}
      run={async (typed) => {
        const [agent, per] = [typed("agent"), Number(typed("per"))];
        if (!typed("calls") && !typed("cost")) throw new NotDone(t("Give at least one limit.", "请至少填写一项上限。"));
        const shown = shownLimits(budgets.find((one) => one.agent === agent && one.per === per));
        const { warnings } = await send(AdminService.method.setBudget, { agent, per, ...typedLimits(typed), shown });
        const saved = t("The budget is saved.", "预算已保存。");
        return warnings.length > 0 ? { warning: `${saved} ${warningText(warnings)}` } : saved;
      }}
    >
      <div className="pairs">
        <Field name="agent" label={t("Agent", "智能体")} placeholder={t("The whole tenant", "整个租户")} />
        <Field
          name="per"
          label={t("Period", "周期")}
          options={[
            [`${Period.DAY}`, t("Day", "每天")],
            [`${Period.MONTH}`, t("Month", "每月")],
          ]}
        />
        <LimitFields />
      </div>
    </ActionDialog>
  );
}

function ChangeBudget({ budget }: { budget: Budget }): ReactNode {
  const { agent, per } = budget;
  const whose = agent || t("the whole tenant", "整个租户");
  return (
    <ActionDialog
      label={t("Change", "修改")}
      title={
        per === Period.DAY
          ? t(`Change the daily budget of ${whose}`, `修改 ${whose} 的每日预算`)
          : t(`Change the monthly budget of ${whose}`, `修改 ${whose} 的每月预算`)
      }
      description={t(
        "This budget replaces the one in the policy. Clear a limit to remove it. If you clear both, only a budget from the policy still applies.",
        "它会取代策略中的预算。清空某项上限即取消该上限；两项都清空，则删除以此方式设置的预算。",
      )}
      confirm={t("Save", "保存")}
      run={async (typed) => {
        const request = { agent, per, ...typedLimits(typed), replace: true, shown: shownLimits(budget) };
        const { limits } = await send(AdminService.method.setBudget, request);
        return limits ? t("The budget is saved.", "预算已保存。") : t("The budget is removed.", "预算已删除。");
      }}
    >
      <div className="pairs">
        <LimitFields budget={budget} />
      </div>
    </ActionDialog>
  );
}

function LimitFields({ budget }: { budget?: Budget }): ReactNode {
  return (
    <>
      <Field
        name="calls"
        label={t("Most calls", "调用上限")}
        type="number"
        min={0}
        max={2 ** 32 - 1}
        defaultValue={budget?.calls}
      />
      <Field
        name="cost"
        label={t("Most spend", "花费上限")}
        inputMode="decimal"
        pattern="\d{1,9}(\.\d{1,9})?"
        title={t("A number such as 12.50", "数字，例如 12.50")}
        defaultValue={budget?.cost}
      />
    </>
  );
}
