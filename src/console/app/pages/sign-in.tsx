import { AdminService } from "@gen/admin_pb";
import { ConsoleService } from "@gen/console_pb";
import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useEffect } from "react";
import { send, useAction, useAnswer } from "../lib/api";
import { t } from "../lib/preferences";
import { session } from "../lib/session";
import { borrowSignIn, signInAtIssuer } from "../lib/sign-in";
import { Brand, Preferences } from "../shell";
import { Code } from "../ui/code";
import { Field, typedInto } from "../ui/forms";
import { Failure } from "../ui/states";

/** An issuer's host or, where several share one, its path too. */
function nameOf(issuer: string, all: string[]): string {
  const { host, pathname } = new URL(issuer);
  return all.filter((one) => new URL(one).host === host).length > 1 ? host + pathname : host;
}

export function SignInPage({ forConsent }: { forConsent: boolean }): ReactNode {
  const { ended, failure } = session.use();
  const issuers = useAnswer(ConsoleService.method.listIssuers, {}, { everyMs: false }).data?.issuers;
  const signIn = useAction(async (token: string) => {
    await send(AdminService.method.whoAmI, {}, { token, ownTenant: true });
    session.set({ token, forConsent: forConsent ? "lent" : undefined });
  });
  const { mutate: goToIssuer, ...leaving } = useMutation({ mutationFn: signInAtIssuer });
  const isFirstTry = !ended && !failure;
  useEffect(() => {
    if (forConsent && isFirstTry && issuers?.length === 1) goToIssuer(issuers[0] as string);
    return forConsent && issuers?.length === 0 ? borrowSignIn() : undefined;
  }, [forConsent, isFirstTry, issuers, goToIssuer]);
  const issuerFailure = leaving.error ?? failure;
  const reasons = {
    code: t(
      "That link has been used or has expired. Run the command again.",
      "该链接已被使用或已过期，请重新运行命令。",
    ),
    token: t("Your token has expired or been revoked. Sign in again.", "令牌已过期或被吊销，请重新登录。"),
    elsewhere: t("This tab did not begin that sign-in. Sign in again.", "该登录不是在此标签页发起的，请重新登录。"),
    unreached: t(
      "This tab has forgotten your sign-in, but Reach could not be told. End it under Access, Sign-ins.",
      "此标签页已清除你的登录，但未能通知 Reach。请在“权限 - 登录”中结束它。",
    ),
  };
  return (
    <main className="gate">
      <title>{`${t("Sign in", "登录")} · Agent-Reach`}</title>
      <Brand />
      <form
        className="card stack padded"
        onSubmit={(event) => {
          event.preventDefault();
          signIn.mutate(typedInto(event.currentTarget)("token"));
        }}
      >
        <h1>{t("Sign in", "登录")}</h1>
        {ended && (
          <p className="notice warn" role="alert">
            {reasons[ended]}
          </p>
        )}
        {issuerFailure !== undefined && <Failure error={issuerFailure} />}
        {issuers?.map((issuer) => (
          <button
            key={issuer}
            type="button"
            className="primary"
            disabled={leaving.isPending}
            onClick={() => goToIssuer(issuer)}
          >
            {t(`Sign in with ${nameOf(issuer, issuers)}`, `通过 ${nameOf(issuer, issuers)} 登录`)}
          </button>
        ))}
        <p className="lead">
          {forConsent && issuers?.length === 0
            ? t(
                "An application asks to act as you. Run this, and come back to this tab:",
                "有应用请求以你的身份操作。请运行以下命令，然后返回此标签页：",
              )
            : t("This command opens the console signed in:", "运行以下命令，即可打开已登录的控制台：")}
        </p>
        <Code text="reach console" />
        <Field
          name="token"
          type="password"
          label={t("Or paste a token", "或者粘贴令牌")}
          hint={t("It stays in this tab, until the tab is closed.", "令牌只保存在当前标签页，关闭后即清除。")}
          pattern="\s*[!-~]+\s*"
          title={t("A token has only Latin letters, digits and symbols.", "令牌只包含英文字母、数字和符号。")}
          required
        />
        {signIn.isError && <Failure error={signIn.error} />}
        <button type="submit" className={issuers?.length ? undefined : "primary"} disabled={signIn.isPending}>
          {t("Sign in", "登录")}
        </button>
      </form>
      <div className="row">
        <Preferences />
      </div>
    </main>
  );
}
