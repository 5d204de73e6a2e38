import {
  Activity,
  Boxes,
  KeyRound,
  Languages,
  LayoutDashboard,
  LogOut,
  Moon,
  Plug,
  Scale,
  Split,
  Sun,
} from "lucide-react";
import { type ReactNode, useEffect, useRef } from "react";
import { NavLink, useLocation, useNavigate } from "react-router";
import icon from "./icon.svg";
import { useIsOverdue } from "./lib/api";
import { switchLanguage, switchTheme, t, theme } from "./lib/preferences";
import { useMe } from "./lib/session";
import { signOut } from "./lib/sign-in";
import { TenantSwitch } from "./tenant";
import { Boundary } from "./ui/boundary";

const AREAS = [
  { to: "/", key: "o", Icon: LayoutDashboard, label: () => t("Overview", "概览") },
  { to: "/catalogue", key: "c", Icon: Boxes, label: () => t("Catalogue", "能力目录") },
  { to: "/calls", key: "l", Icon: Activity, label: () => t("Calls", "调用") },
  { to: "/routing", key: "r", Icon: Split, label: () => t("Routing", "路由") },
  { to: "/governance", key: "v", Icon: Scale, label: () => t("Governance", "治理") },
  { to: "/access", key: "a", Icon: KeyRound, label: () => t("Access", "权限") },
  { to: "/connections", key: "m", Icon: Plug, label: () => t("My connections", "我的连接") },
];

export function Brand(): ReactNode {
  return (
    <span className="brand">
      <img src={icon} alt="" />
      Agent-Reach
    </span>
  );
}

export function Preferences(): ReactNode {
  const dark = theme.use() === "dark";
  const other = dark ? t("Light theme", "浅色主题") : t("Dark theme", "深色主题");
  return (
    <>
      <button type="button" className="icon" lang={t("zh-CN", "en")} onClick={switchLanguage}>
        <Languages />
        {t("中文", "English")}
      </button>
      <button type="button" className="icon" aria-label={other} title={other} onClick={switchTheme}>
        {dark ? <Sun /> : <Moon />}
      </button>
    </>
  );
}

export function Shell({ children }: { children: ReactNode }): ReactNode {
  const { agent, displayName, tenant, admin, operator } = useMe();
  const main = useRef<HTMLElement>(null);
  const { pathname } = useLocation();
  const shown = useRef(pathname);
  useShortcuts();
  // On a new page, the Tab key and a screen reader should start at the top, as they do after a page load.
  useEffect(() => {
    if (shown.current === pathname) return;
    shown.current = pathname;
    scrollTo(0, 0);
    if (!document.activeElement?.closest(".tabs")) main.current?.focus({ preventScroll: true });
  }, [pathname]);
  const leave = t("Sign out", "退出登录");
  return (
    <div className="shell">
      <header className="side">
        <button type="button" className="skip" onClick={() => main.current?.focus()}>
          {t("Skip to content", "跳到正文")}
        </button>
        <Brand />
        <nav aria-label={t("Main", "主导航")}>
          {AREAS.map(({ to, key, Icon, label }) => (
            <NavLink key={to} to={to}>
              <Icon />
              {label()}
              <kbd aria-hidden>g {key}</kbd>
            </NavLink>
          ))}
        </nav>
        <div className="me">
          <strong title={agent}>{displayName || agent}</strong>
          <span className="hint">
            {operator ? t("Operator", "运维者") : admin ? t("Admin", "管理员") : t("Agent", "智能体")} · {tenant}
          </span>
          <TenantSwitch />
        </div>
        <div className="tools">
          <Preferences />
          <button type="button" className="icon" aria-label={leave} title={leave} onClick={() => signOut()}>
            <LogOut />
          </button>
        </div>
      </header>
      <main ref={main} tabIndex={-1}>
        <Boundary key={pathname.split("/")[1]}>{children}</Boundary>
      </main>
      <Overdue />
    </div>
  );
}

function Overdue(): ReactNode {
  if (!useIsOverdue()) return null;
  return (
    <p className="notice warn overdue" role="status">
      {t("Reach is slow to answer. This page may be out of date.", "Reach 响应缓慢，此页面的内容可能已过时。")}
    </p>
  );
}

/** `g` and a letter goes to an area; `/` goes to the page's first field. */
function useShortcuts(): void {
  const navigate = useNavigate();
  useEffect(() => {
    let before = "";
    function onKey(event: KeyboardEvent): void {
      const typing = (event.target as Element).closest("input, textarea, select, [role=dialog]");
      if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
      const area = before === "g" && AREAS.find(({ key }) => key === event.key);
      before = event.key;
      if (area) void navigate(area.to);
      const field = event.key === "/" && document.querySelector<HTMLElement>("main input, main select");
      if (!field) return;
      event.preventDefault();
      field.focus();
    }
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, [navigate]);
}
