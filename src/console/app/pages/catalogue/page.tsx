import type { Candidate } from "@gen/errors_pb";
import { type Capability, RegistryService } from "@gen/registry_pb";
import { RouterService } from "@gen/router_pb";
import type { ReactNode } from "react";
import { useAddress } from "../../lib/address";
import { useAnswer } from "../../lib/api";
import { count, NONE, percent } from "../../lib/format";
import { t } from "../../lib/preferences";
import { useMe } from "../../lib/session";
import { Field, Filters } from "../../ui/forms";
import { Card, Page } from "../../ui/layout";
import { Bar, CapabilityLink, Health, State } from "../../ui/marks";
import { Empty, Loaded } from "../../ui/states";
import { PAGE_SIZE, Pager, Table } from "../../ui/table";
import { PendingList } from "./pending";

export function CataloguePage(): ReactNode {
  const [get] = useAddress();
  const lead = useMe().admin
    ? t("Everything that can be done on this network.", "这个网络上可以做的所有事情。")
    : t("What this token may call or provide.", "当前令牌可以调用或提供的能力。");
  return (
    <Page title={t("Catalogue", "能力目录")} lead={lead}>
      <Filters submit={t("Search", "搜索")}>
        <Field
          name="q"
          type="search"
          className="grow"
          label={t("Search by meaning or name", "按含义或名称搜索")}
          placeholder={t("where is my parcel", "我的快递到哪儿了")}
        />
        <Field name="domain" label={t("Domain", "领域")} />
      </Filters>
      {!get("q") && <PendingList />}
      <Card>{get("q") ? <Found query={get("q")} domain={get("domain")} /> : <All />}</Card>
    </Page>
  );
}

/** A phone has no room for a column of descriptions. */
function Named({ name, description }: { name: string; description: string }): ReactNode {
  return (
    <>
      <CapabilityLink name={name} />
      <span className="hint clamp phone">{description}</span>
    </>
  );
}

function All(): ReactNode {
  const [get, set] = useAddress();
  const { admin } = useMe();
  const domain = get("domain");
  const list = useAnswer(RegistryService.method.list, { domain, pageSize: PAGE_SIZE, pageToken: get("page") });
  const domainOf = ({ domain }: Capability): ReactNode =>
    domain ? (
      <button type="button" className="link" onClick={() => set({ domain })}>
        {domain}
      </button>
    ) : (
      NONE
    );
  const next = domain
    ? t("Check the domain's spelling, or clear it.", "请检查领域名称，或清除该条件。")
    : admin
      ? t("Declare your tools in a file, and apply it:", "在文件中声明工具，然后应用：")
      : t("Ask an admin for a scope or a role.", "请向管理员申请权限范围或角色。");
  return (
    <Loaded answer={list}>
      {({ capabilities, nextPageToken, total }) => (
        <>
          <Table
            label={t("Capabilities", "能力")}
            rows={capabilities}
            rowKey={({ name }) => name}
            columns={[
              [t("Capability", "能力"), (one) => <Named {...one} />, "named"],
              [t("Description", "描述"), (one) => <span className="clamp">{one.description}</span>, "text minor"],
              [t("Effect", "影响"), ({ effect }) => <State state={effect} />, "minor"],
              [t("Domain", "领域"), domainOf, "minor"],
              [t("Offers", "供给"), ({ offers }) => count(offers.length), "number minor"],
              [t("Health", "状态"), (capability) => <Health capability={capability} />],
            ]}
            empty={
              <Empty
                title={t("No capabilities", "没有能力")}
                next={next}
                command={admin && !domain ? "reach apply tools.yaml" : undefined}
              />
            }
          />
          <Pager next={nextPageToken}>{total > 0 && t(`${count(total)} in all`, `共 ${count(total)} 个`)}</Pager>
        </>
      )}
    </Loaded>
  );
}

function Found({ query, domain }: { query: string; domain: string }): ReactNode {
  const { route } = RouterService.method;
  const mayBeName = /^[\w.:/-]{1,256}$/.test(query);
  const byMeaning = useAnswer(route, { intent: query, domain, limit: 20 }, { everyMs: false });
  const byName = useAnswer(route, { capability: query, domain }, { enabled: mayBeName, everyMs: false });
  const named = (mayBeName && byName.data?.candidates.filter(({ capability }) => capability.includes(query))) || [];
  const results = (candidates: Candidate[]): ReactNode => (
    <Table
      label={t("Search results", "搜索结果")}
      first={Math.max(5, named.length + candidates.filter(({ confidence }) => confidence >= 0.01).length)}
      rows={[...named, ...candidates.filter((one) => !named.some(({ capability }) => capability === one.capability))]}
      columns={[
        [t("Capability", "能力"), (one) => <Named name={one.capability} description={one.description} />, "named"],
        [t("Description", "描述"), (one) => <span className="clamp">{one.description}</span>, "text minor"],
        [
          t("Match", "匹配度"),
          (one) =>
            named.includes(one) ? (
              t("By name", "名称匹配")
            ) : (
              <Bar share={one.confidence}>{percent(one.confidence)}</Bar>
            ),
        ],
        [t("Effect", "影响"), ({ effect }) => <State state={effect} />, "minor"],
        [t("Health", "状态"), ({ online }) => <State state={online ? "online" : "offline"} />, "minor"],
      ]}
      empty={
        <Empty
          title={t("Nothing found", "没有找到")}
          next={t("Say it in other words, or clear the domain.", "请换一种说法，或清除领域条件。")}
        />
      }
    />
  );
  return <Loaded answer={byMeaning}>{({ candidates }) => results(candidates)}</Loaded>;
}
