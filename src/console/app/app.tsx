import { AdminService } from "@gen/admin_pb";
import type { ReactNode } from "react";
import { Route, Routes, useMatch } from "react-router";
import { useAnswer } from "./lib/api";
import { language, t } from "./lib/preferences";
import { session } from "./lib/session";
import { signOut } from "./lib/sign-in";
import { AccessPage } from "./pages/access/page";
import { AuthorizePage } from "./pages/authorize";
import { CallPage } from "./pages/calls/call";
import { CallList } from "./pages/calls/list";
import { CallsPage } from "./pages/calls/page";
import { Refusals } from "./pages/calls/refusals";
import { Webhooks } from "./pages/calls/webhooks";
import { CapabilityPage } from "./pages/catalogue/capability";
import { CataloguePage } from "./pages/catalogue/page";
import { ConnectionsPage } from "./pages/connections/page";
import { GovernancePage } from "./pages/governance/page";
import { NotFoundPage } from "./pages/not-found";
import { OverviewPage } from "./pages/overview/page";
import { RoutingPage } from "./pages/routing/page";
import { SignInPage } from "./pages/sign-in";
import { Shell } from "./shell";
import { InTenant } from "./tenant";
import { Dialogs, Toasts } from "./ui/actions";
import { Failure, Loading } from "./ui/states";

export function App(): ReactNode {
  // Nothing below is memoised, so a change of language redraws every text.
  language.use();
  const forConsent = useMatch("/authorize") !== null;
  if (!session.use().token) return <SignInPage forConsent={forConsent} />;
  return forConsent ? <AuthorizePage /> : <SignedIn />;
}

function SignedIn(): ReactNode {
  const me = useAnswer(AdminService.method.whoAmI, {}, { ownTenant: true });
  if (!me.data) {
    return (
      <main className="gate">
        {me.isError ? <Failure error={me.error} retry={() => me.refetch()} /> : <Loading />}
        {me.isError && (
          <button type="button" onClick={() => signOut()}>
            {t("Sign out", "退出登录")}
          </button>
        )}
      </main>
    );
  }
  return (
    <InTenant me={me.data}>
      <Dialogs>
        <Shell>
          <Routes>
            <Route index element={<OverviewPage />} />
            <Route path="catalogue" element={<CataloguePage />} />
            <Route path="catalogue/capability" element={<CapabilityPage />} />
            <Route path="calls" element={<CallsPage />}>
              <Route index element={<CallList />} />
              <Route path="refused" element={<Refusals />} />
              <Route path="webhooks" element={<Webhooks />} />
            </Route>
            <Route path="calls/:callId" element={<CallPage />} />
            <Route path="routing/:section?" element={<RoutingPage />} />
            <Route path="governance/:section?" element={<GovernancePage />} />
            <Route path="access/:section?" element={<AccessPage />} />
            <Route path="connections" element={<ConnectionsPage />} />
            <Route path="*" element={<NotFoundPage />} />
          </Routes>
        </Shell>
      </Dialogs>
      <Toasts />
    </InTenant>
  );
}
