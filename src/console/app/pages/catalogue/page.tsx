import { type Capability, RegistryService } from "@gen/registry_pb";
import type { ReactNode } from "react";
import { useAddress } from "../../lib/address";
import { useAnswer } from "../../lib/api";
import { count, NONE } from "../../lib/format";
import { t } from "../../lib/preferences";
import { useMe } from "../../lib/session";
import { Field, Filters } from "../../ui/forms";
import { Card, Page } from "../../ui/layout";
import { CapabilityLink, Health, State } from "../../ui/marks";
import { Empty, Loaded } from "../../ui/states";
import { PAGE_SIZE, Pager, Table } from "../../ui/table";
import { PendingList } from "./pending";
import { ByMeaning } from "./search";

const LONGEST_NAME = 256;

export function CataloguePage(): ReactNode {
  const [get] = useAddress();
  const [query, domain] = [get("q"), get("domain")];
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
      {!query && <PendingList />}
      {query.length <= LONGEST_NAME && <ByName query={query} domain={domain} />}
      {query && <ByMeaning query={query} domain={domain} />}
    </Page>
  );
}

/** Every capability whose name contains the query, whatever its state. */
function ByName({ query, domain }: { query: string; domain: string }): ReactNode {
  const [get, set] = useAddress();
  const { admin } = useMe();
  const request = { nameContains: query, domain, pageSize: PAGE_SIZE, pageToken: get("page") };
  const list = useAnswer(RegistryService.method.list, request);
  const domainOf = ({ domain }: Capability): ReactNode =>
    domain ? (
      <button type="button" className="link" onClick={() => set({ domain })}>
        {domain}
      </button>
    ) : (
      NONE
    );
  const empty = query ? (
    <p className="hint padded">
      {domain
        ? t(`No name in the domain ${domain} contains it.`, `领域 ${domain} 中没有名称包含它。`)
        : t("No name contains it.", "没有名称包含它。")}
    </p>
  ) : (
    <Empty
      filters={["domain"]}
      title={t("No capabilities", "没有能力")}
      next={
        admin
          ? t("Declare your tools in a file, and apply it:", "在文件中声明工具，然后应用：")
          : t("Ask an admin for a scope or a role.", "请向管理员申请权限范围或角色。")
      }
      command={admin ? "reach apply tools.yaml" : undefined}
    />
  );
  return (
    <Card title={query ? t("By name", "按名称") : undefined}>
      <Loaded answer={list}>
        {({ capabilities, nextPageToken, total }) => (
          <>
            <Table
              label={t("Capabilities", "能力")}
              rows={capabilities}
              rowKey={({ name }) => name}
              columns={[
                [t("Capability", "能力"), ({ name }) => <CapabilityLink name={name} />],
                [t("Description", "描述"), (one) => <span className="clamp">{one.description}</span>, "text"],
                [t("Effect", "影响"), ({ effect }) => <State state={effect} />],
                [t("Domain", "领域"), domainOf],
                [t("Offers", "供给"), ({ offers }) => count(offers.length), "number"],
                [t("Health", "状态"), (capability) => <Health capability={capability} />],
              ]}
              empty={empty}
            />
            <Pager next={nextPageToken}>{total > 0 && t(`${count(total)} in all`, `共 ${count(total)} 个`)}</Pager>
          </>
        )}
      </Loaded>
    </Card>
  );
}
