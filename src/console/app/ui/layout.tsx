import { ChevronLeft } from "lucide-react";
import { Fragment, type ReactNode, useId } from "react";
import { Link, NavLink, useLocation } from "react-router";
import { t } from "../lib/preferences";

interface PageProps {
  title: string;
  lead?: ReactNode;
  badges?: ReactNode;
  actions?: ReactNode;
  parent?: [to: string, label: string];
  tabs?: [to: string, label: string][];
  children: ReactNode;
}

export function Page({ title, lead, badges, actions, parent, tabs, children }: PageProps): ReactNode {
  const { pathname } = useLocation();
  const tab = tabs?.find(([to]) => to.split("?")[0] === pathname)?.[1];
  return (
    <>
      <title>{[...new Set([tab ?? title, title, "Agent-Reach"])].join(" · ")}</title>
      <header className="page-head">
        <div>
          {parent && (
            <Link className="parent" to={parent[0]}>
              <ChevronLeft />
              {parent[1]}
            </Link>
          )}
          <div className="row">
            <h1>{title}</h1>
            {badges}
          </div>
          {lead && <p className="lead">{lead}</p>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </header>
      {tabs && (
        <nav className="tabs" aria-label={t("Sections", "分区")}>
          {tabs.map(([to, label]) => (
            <NavLink key={to} to={to} end>
              {label}
            </NavLink>
          ))}
        </nav>
      )}
      {children}
    </>
  );
}

interface CardProps {
  title?: string;
  hint?: string;
  actions?: ReactNode;
  children: ReactNode;
}

export function Card({ title, hint, actions, children }: CardProps): ReactNode {
  const id = useId();
  return (
    <section className="card" aria-labelledby={title && id}>
      {title && (
        <header>
          <div>
            <h2 id={id}>{title}</h2>
            {hint && <p className="hint">{hint}</p>}
          </div>
          {actions}
        </header>
      )}
      {children}
    </section>
  );
}

/** Labelled values. One that is empty is left out. */
export function Facts({ facts }: { facts: [label: string, value: ReactNode][] }): ReactNode {
  return (
    <dl className="facts">
      {facts
        .filter(([, value]) => value)
        .map(([label, value]) => (
          <Fragment key={label}>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </Fragment>
        ))}
    </dl>
  );
}

export function Figures({ figures }: { figures: [label: string, value: string, note?: string][] }): ReactNode {
  return (
    <dl className="figures">
      {figures.map(([label, value, note]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd className="figure">{value}</dd>
          {note && <dd className="hint">{note}</dd>}
        </div>
      ))}
    </dl>
  );
}
