import { ConnectionService, type ListConnectionsResponse } from "@gen/connection_pb";
import { CircleAlert } from "lucide-react";
import { type ReactNode, useEffect } from "react";
import { useNavigate } from "react-router";
import { address, useAddress } from "../../lib/address";
import { useAction, useAnswer } from "../../lib/api";
import { t } from "../../lib/preferences";
import { useMe } from "../../lib/session";
import { Card, Page } from "../../ui/layout";
import { Empty, Failure, Loaded, Loading } from "../../ui/states";
import { finishAuthorization } from "./authorization";
import { CredentialCard } from "./credential-card";
import { Everyone } from "./everyone";

export function ConnectionsPage(): ReactNode {
  const { admin } = useMe();
  const [get] = useAddress();
  const navigate = useNavigate();
  const answer = useAnswer(ConnectionService.method.listConnections, {});
  const finish = useAction(async (query: string) => {
    const credential = await finishAuthorization(query);
    await navigate(address("/connections", { connect: credential }), { replace: true });
    return { isForeign: credential === undefined };
  });
  const returned = get("answer");
  // biome-ignore lint/correctness/useExhaustiveDependencies: each answer is handed in once
  useEffect(() => {
    if (!returned) return;
    // The code works once, so neither a reload nor the history may hold it.
    void navigate("/connections", { replace: true });
    finish.mutate(returned);
  }, [returned]);
  return (
    <Page
      title={t("My connections", "我的连接")}
      lead={t(
        "Your own accounts at other services. Reach uses them for your calls, and for nobody else's.",
        "你在其他服务上的个人账号。Reach 只在你的调用中使用它们。",
      )}
    >
      {finish.isError && <Failure error={finish.error} ofAction />}
      {finish.data?.isForeign && (
        <p className="notice warn" role="alert">
          {t(
            "This tab did not begin that authorization, so nothing was connected.",
            "该授权不是在此标签页发起的，因此没有建立任何连接。",
          )}
        </p>
      )}
      {finish.isPending ? (
        <Loading />
      ) : (
        <Loaded answer={answer}>
          {(listed) => <Mine listed={listed} asked={get("connect")} owner={get("for")} />}
        </Loaded>
      )}
      {admin && !get("connect") && Boolean(answer.data?.credentials.length) && <Everyone />}
    </Page>
  );
}

/** `asked` and `owner` come from the link in a refusal. */
function Mine({ listed, asked, owner }: { listed: ListConnectionsResponse; asked: string; owner: string }): ReactNode {
  const { agent, displayName } = useMe();
  if (owner && owner !== listed.owner) {
    const name = displayName || agent;
    return (
      <div className="notice bad" role="alert">
        <CircleAlert />
        <p>
          {t(
            `This link is for someone else, and you are signed in as ${name}. If the call was yours, sign out, and sign in as you did for that call.`,
            `此链接属于其他人，而你当前的身份是 ${name}。如果调用是你发起的，请退出登录，再以发起调用时的身份登录。`,
          )}
        </p>
      </div>
    );
  }
  const { credentials, connections, mayConnect } = listed;
  const named = credentials.filter(({ name }) => name === asked);
  const shown = named.length > 0 ? named : credentials;
  if (shown.length === 0) {
    return (
      <Card>
        <Empty
          title={t("Nothing to connect", "没有可连接的服务")}
          next={t(
            "A service appears here when a capability that you may call needs your own account there.",
            "当你可调用的能力需要你在某个服务上的个人账号时，该服务会显示在这里。",
          )}
        />
      </Card>
    );
  }
  return (
    <div className="stack">
      {asked && named.length === 0 && (
        <p className="notice warn" role="alert">
          {t(
            `You have no service named ${asked} to connect. These are the ones you have.`,
            `没有名为 ${asked} 的服务可供你连接。以下是你可以连接的服务。`,
          )}
        </p>
      )}
      {shown.map((credential) => (
        <CredentialCard
          key={`${credential.name} ${credential.binding}`}
          credential={credential}
          connection={connections.find((one) => one.credential === credential.name)}
          owner={listed.owner}
          mayConnect={mayConnect}
        />
      ))}
    </div>
  );
}
