import { AdminService } from "@gen/admin_pb";
import { ConsoleService } from "@gen/console_pb";
import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useRef } from "react";
import { useAddress } from "../lib/address";
import { send, useAnswer } from "../lib/api";
import { t } from "../lib/preferences";
import { session } from "../lib/session";
import { endOwnSignIn } from "../lib/sign-in";
import { Brand, Preferences } from "../shell";
import { Facts } from "../ui/layout";
import { Time } from "../ui/marks";
import { Failure, Loading } from "../ui/states";

/** Where the authorization code will be sent. A client can claim any name, but it cannot fake this address. */
function destinationOf(redirectUri: string): string {
  const { protocol, host } = new URL(redirectUri);
  if (protocol === "https:") return host;
  if (protocol === "http:") return t(`A program on this computer (${host})`, `本机上的程序（${host}）`);
  return t(`The program that opens ${protocol} links`, `打开 ${protocol} 链接的程序`);
}

/** Asks the person whether an OAuth client may act as them. */
export function AuthorizePage(): ReactNode {
  const [get] = useAddress();
  return (
    <main className="gate">
      <title>{`${t("Allow a client", "授权客户端")} · Agent-Reach`}</title>
      <Brand />
      <div className="card stack padded">
        <Consent key={get("request")} request={get("request")} />
      </div>
      <div className="row">
        <Preferences />
      </div>
    </main>
  );
}

function Consent({ request }: { request: string }): ReactNode {
  const me = useAnswer(AdminService.method.whoAmI, {}, { everyMs: false });
  const asked = useAnswer(ConsoleService.method.getClientRequest, { request }, { everyMs: false });
  const deciding = useRef(false);
  const decision = useMutation({
    async mutationFn(allow: boolean) {
      const { path } = await send(ConsoleService.method.decideClientRequest, { request, allow });
      // Only this page has the token, so it does no harm if the sign-in cannot be ended.
      if (session.get().forConsent === "own") await endOwnSignIn().catch(() => {});
      location.replace(`.${path}`);
    },
    onError() {
      deciding.current = false;
    },
  });
  function decide(allow: boolean): void {
    if (deciding.current) return;
    deciding.current = true;
    decision.mutate(allow);
  }
  if (decision.isSuccess) return <p role="status">{t("Go back to your application.", "请返回你的应用。")}</p>;
  const failed = [me, asked].find(({ isError }) => isError);
  if (failed) return <Failure error={failed.error} />;
  if (!me.data || !asked.data) return <Loading />;
  const { clientName, documentHost, redirectUri, mcpOnly, until } = asked.data;
  const { agent, displayName, tenant, admin } = me.data;
  return (
    <>
      <h1>{t("Let this client act as you?", "允许此客户端以你的身份操作？")}</h1>
      <Facts
        facts={[
          [t("Calls itself", "自称"), clientName],
          [t("Described by", "信息来源"), documentHost],
          [t("Access goes to", "授权交给"), <strong key="to">{destinationOf(redirectUri)}</strong>],
          [t("Acts as", "身份"), `${displayName || agent} · ${tenant}`],
          [
            t("May", "权限"),
            mcpOnly
              ? t("Call the tools that you may call", "调用你有权调用的工具")
              : t("Do everything that you may do", "执行你有权执行的一切操作"),
          ],
          [t("Until", "有效期至"), <Time key="until" at={until} />],
        ]}
      />
      {admin && (
        <p className="notice warn">
          {t("You are an admin, so it could call every tool.", "你是管理员，因此它可以调用所有工具。")}
        </p>
      )}
      <p className="hint">
        {t("Allow it only if you have just started this yourself.", "仅在你本人刚刚发起此操作时才允许。")}
      </p>
      {decision.isError && <Failure error={decision.error} ofAction />}
      <div className="row end">
        <button type="button" disabled={decision.isPending} onClick={() => decide(false)}>
          {t("Deny", "拒绝")}
        </button>
        <button type="button" className="primary" disabled={decision.isPending} onClick={() => decide(true)}>
          {t("Allow", "允许")}
        </button>
      </div>
    </>
  );
}
