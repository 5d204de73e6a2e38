import { AdminService, type ListTenantsResponse, type WhoAmIResponse } from "@gen/admin_pb";
import type { UseQueryResult } from "@tanstack/react-query";
import { type ReactNode, useEffect, useState } from "react";
import { useLocation } from "react-router";
import { AGENT_NAME } from "../../declarations/names";
import { address } from "./lib/address";
import { useAnswer } from "./lib/api";
import { t } from "./lib/preferences";
import { chosenTenant, Me, useMe } from "./lib/session";
import { signOut } from "./lib/sign-in";
import { ActionDialog } from "./ui/actions";
import { Field, type Option, typedInto } from "./ui/forms";
import { Loaded, Loading } from "./ui/states";

const OPENED_EMPTY = "reach.empty-tenant";

/** Loads the same page, with its filters, in another tenant. Lists return to their first page. */
function goToTenant(tenant: string): void {
  const [path = "", query] = location.hash.split("?");
  const page = address(path, { ...Object.fromEntries(new URLSearchParams(query)), page: undefined });
  location.assign(address(location.pathname, { tenant }) + page);
}

function useTenants(enabled = true): UseQueryResult<ListTenantsResponse> {
  return useAnswer(AdminService.method.listTenants, {}, { enabled, everyMs: false, ownTenant: true });
}

/**
 * Shows its children in the tenant that the address names, or says why it cannot. `me` describes the signed-in person
 * in their own tenant.
 */
export function InTenant({ me, children }: { me: WhoAmIResponse; children: ReactNode }): ReactNode {
  const { key } = useLocation();
  const tenant = chosenTenant() || me.tenant;
  // biome-ignore lint/correctness/useExhaustiveDependencies: Back can lead to an address from before the sign-in
  useEffect(() => {
    if (!chosenTenant())
      history.replaceState(history.state, "", address(location.pathname, { tenant }) + location.hash);
  }, [tenant, key]);
  const isOwn = tenant === me.tenant;
  const listed = useTenants(me.operator && !isOwn);
  const [openedEmpty, setOpenedEmpty] = useState(sessionStorage.getItem(OPENED_EMPTY));
  if (isOwn || (me.operator && (listed.data?.tenants.includes(tenant) || tenant === openedEmpty)))
    return <Me value={{ ...me, tenant }}>{children}</Me>;
  if (listed.isLoading) return <Loading />;

  function openEmpty(): void {
    sessionStorage.setItem(OPENED_EMPTY, tenant);
    setOpenedEmpty(tenant);
  }
  return (
    <main className="gate">
      <title>{`${t("Choose a tenant", "选择租户")} · Agent-Reach`}</title>
      <div className="card stack padded">
        <h1>{t("Choose a tenant", "选择租户")}</h1>
        {me.operator ? (
          <Loaded answer={listed}>
            {({ tenants }) => <NoSuchTenant tenant={tenant} tenants={tenants} openEmpty={openEmpty} />}
          </Loaded>
        ) : (
          <NotYourTenant tenant={tenant} me={me} />
        )}
        <button type="button" onClick={() => signOut()}>
          {t("Sign out", "退出登录")}
        </button>
      </div>
    </main>
  );
}

function NotYourTenant({ tenant, me }: { tenant: string; me: WhoAmIResponse }): ReactNode {
  const name = me.displayName || me.agent;
  return (
    <>
      <p className="notice warn" role="alert">
        {t(
          `This address is for the tenant “${tenant}”, but you are signed in as ${name} of ${me.tenant}. Only the operator can open another tenant.`,
          `此地址属于租户“${tenant}”，而你当前的身份是 ${me.tenant} 的 ${name}。只有运维者可以打开其他租户。`,
        )}
      </p>
      <button type="button" className="primary" onClick={() => goToTenant(me.tenant)}>
        {t(`Open ${me.tenant}`, `打开 ${me.tenant}`)}
      </button>
    </>
  );
}

function NoSuchTenant({
  tenant,
  tenants,
  openEmpty,
}: {
  tenant: string;
  tenants: string[];
  openEmpty(): void;
}): ReactNode {
  const isName = AGENT_NAME.test(tenant);
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        goToTenant(typedInto(event.currentTarget)("tenant"));
      }}
    >
      <p className="notice warn" role="alert">
        {isName
          ? t(
              `There is no tenant “${tenant}”: no token, sign-in, policy or capability belongs to it.`,
              `租户“${tenant}”不存在：没有任何令牌、登录、策略或能力属于它。`,
            )
          : t(
              `“${tenant}” is not a tenant's name. A name has only letters, digits and _ . : @ + -`,
              `“${tenant}”不是有效的租户名称，名称只能包含文字、数字和 _ . : @ + -`,
            )}
      </p>
      <TenantField tenants={tenants} />
      <button type="submit" className="primary">
        {t("Open", "打开")}
      </button>
      {isName && (
        <button type="button" onClick={openEmpty}>
          {t("Start it as a new tenant", "作为新租户打开")}
        </button>
      )}
    </form>
  );
}

function TenantField({ tenants, current }: { tenants: string[]; current?: string }): ReactNode {
  const options = tenants.map((one): Option => [one, one]);
  return <Field name="tenant" label={t("Tenant", "租户")} options={options} defaultValue={current ?? tenants[0]} />;
}

export function TenantSwitch(): ReactNode {
  const { tenant, operator } = useMe();
  return (
    <ActionDialog
      allowed={operator}
      label={t("Switch tenant", "切换租户")}
      title={t("Switch tenant", "切换租户")}
      description={t(
        "You stay on this page, and it shows the tenant that you choose. To start a new tenant, run: reach token create --tenant NAME",
        "切换后仍停留在当前页面，显示该租户的内容。新建租户请运行：reach token create --tenant NAME",
      )}
      run={async (typed) => {
        const chosen = typed("tenant") || tenant;
        if (chosen === tenant) return t(`You are still in ${tenant}.`, `仍在租户 ${tenant} 中。`);
        goToTenant(chosen);
        return t("Switching…", "正在切换…");
      }}
    >
      <TenantChoice current={tenant} />
    </ActionDialog>
  );
}

function TenantChoice({ current }: { current: string }): ReactNode {
  return (
    <Loaded answer={useTenants()}>
      {({ tenants }) => <TenantField tenants={[...new Set([...tenants, current])]} current={current} />}
    </Loaded>
  );
}
