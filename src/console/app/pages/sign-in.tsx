import { AdminService } from "@gen/admin_pb";
import type { ReactNode } from "react";
import { send, useAction } from "../lib/api";
import { t } from "../lib/preferences";
import { session } from "../lib/session";
import { Brand, Preferences } from "../shell";
import { Code } from "../ui/code";
import { Field, typedInto } from "../ui/forms";
import { Failure } from "../ui/states";

export function SignInPage(): ReactNode {
  const { ended } = session.use();
  const signIn = useAction(async (token: string) => {
    await send(AdminService.method.whoAmI, {}, token);
    session.set({ token });
  });
  const reasons = {
    code: t(
      "That link has been used or has expired. Run the command again.",
      "该链接已被使用或已过期，请重新运行命令。",
    ),
    token: t("Your token has expired or been revoked. Sign in again.", "令牌已过期或被吊销，请重新登录。"),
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
        <p className="lead">
          {t("This command opens the console signed in:", "运行以下命令，即可打开已登录的控制台：")}
        </p>
        <Code text="reach console" />
        <Field
          name="token"
          type="password"
          label={t("Or paste a token", "或者粘贴令牌")}
          hint={t("It stays in this tab, until the tab is closed.", "令牌只保存在当前标签页，关闭后即清除。")}
          pattern="\s*[!-~]+\s*"
          title={t("A token has only Latin letters, digits and signs.", "令牌只包含英文字母、数字和符号。")}
          required
        />
        {signIn.isError && <Failure error={signIn.error} />}
        <button type="submit" className="primary" disabled={signIn.isPending}>
          {t("Sign in", "登录")}
        </button>
      </form>
      <div className="row">
        <Preferences />
      </div>
    </main>
  );
}
