import { AdminService, type SignIn } from "@gen/admin_pb";
import type { ReactNode } from "react";
import { useAddress } from "../../lib/address";
import { forgetToken, send, useAnswer } from "../../lib/api";
import { t } from "../../lib/preferences";
import { useMe } from "../../lib/session";
import { ActionDialog } from "../../ui/actions";
import { Field, Filters } from "../../ui/forms";
import { Card } from "../../ui/layout";
import { Time } from "../../ui/marks";
import { Empty, Loaded } from "../../ui/states";
import { Table } from "../../ui/table";

function clientOf({ kind, client, current }: SignIn): string {
  if (kind !== "console") return kind === "mcp" ? `${client} (MCP)` : client;
  return current ? t("This console", "当前控制台") : t("Console", "控制台");
}

export function SignIns(): ReactNode {
  const [get] = useAddress();
  const answer = useAnswer(AdminService.method.listSignIns, { search: get("search") });
  return (
    <>
      <Filters>
        <Field name="search" label={t("Person or client", "用户或客户端")} />
      </Filters>
      <Card title={t("Sign-ins", "登录")}>
        <Loaded answer={answer}>
          {({ signIns, total }) => (
            <Table
              label={t("Sign-ins", "登录")}
              rows={signIns}
              total={total}
              rowKey={({ id }) => id}
              columns={[
                [
                  t("Who", "用户"),
                  ({ agent, displayName }) => <span title={agent}>{displayName || agent}</span>,
                  "text",
                ],
                [t("Client", "客户端"), clientOf, "text"],
                [t("Signed in", "登录时间"), ({ createdAt }) => <Time at={createdAt} />],
                [t("Renewed", "续期时间"), ({ renewedAt }) => <Time at={renewedAt} />],
                [t("Expires", "过期时间"), ({ expiresAt }) => <Time at={expiresAt} />],
                [t("Action", "操作"), (signIn) => <EndSignIn signIn={signIn} />, "number"],
              ]}
              empty={
                <Empty
                  filters={["search"]}
                  title={t("No sign-ins", "没有登录记录")}
                  next={t(
                    "A sign-in appears here when a person signs in from the console, the command line or an MCP client.",
                    "有人通过控制台、命令行或 MCP 客户端登录后，会显示在这里。",
                  )}
                />
              }
            />
          )}
        </Loaded>
      </Card>
    </>
  );
}

function EndSignIn({ signIn }: { signIn: SignIn }): ReactNode {
  const { operator } = useMe();
  const what = `${signIn.displayName || signIn.agent}, ${clientOf(signIn)}`;
  return (
    <ActionDialog
      allowed={operator || signIn.agent !== "operator"}
      label={t("End", "结束")}
      kind="danger"
      title={t(`End the sign-in of ${what}?`, `结束 ${what} 的登录？`)}
      description={t(
        "It stops working within a second, and its queued calls fail. The person can sign in again.",
        "该登录将在一秒内失效，其排队中的调用会失败。用户可以重新登录。",
      )}
      run={async () => {
        await send(AdminService.method.endSignIns, { signIns: { case: "id", value: signIn.id } });
        if (signIn.current) forgetToken();
        return t("The sign-in has ended.", "登录已结束。");
      }}
    />
  );
}
