import { CSPProvider } from "@base-ui/react/csp-provider";
import { Toast } from "@base-ui/react/toast";
import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { HashRouter } from "react-router";
import { App } from "./app";
import { queries } from "./lib/api";
import { guardMovedButtons } from "./lib/moved-buttons";
import { t } from "./lib/preferences";
import { ignoreRepeatedPresses } from "./lib/repeated-presses";
import { session } from "./lib/session";
import { finishSignIn } from "./lib/sign-in";
import { returnToTenant } from "./pages/connections/authorization";
import { announce, toasts } from "./ui/actions";
import "./styles/base.css";
import "./styles/shell.css";
import "./styles/controls.css";
import "./styles/cards.css";
import "./styles/tables.css";
import "./styles/diagrams.css";

returnToTenant();
const finished = await finishSignIn();
if (finished) session.set(finished);
// A sign-in link that is pasted into an open tab changes only the fragment.
addEventListener("hashchange", () => location.hash.startsWith("#code=") && location.reload());

ignoreRepeatedPresses();
guardMovedButtons(() =>
  announce({
    warning: t(
      "The page changed under the pointer, so that click did nothing. Check what is there now, and click again.",
      "指针下方的内容刚刚发生变化，这次点击未生效。请确认当前内容后再点击。",
    ),
  }),
);

createRoot(document.getElementById("root") as HTMLElement).render(
  <CSPProvider disableStyleElements>
    <QueryClientProvider client={queries}>
      <Toast.Provider toastManager={toasts}>
        <HashRouter>
          <App />
        </HashRouter>
      </Toast.Provider>
    </QueryClientProvider>
  </CSPProvider>,
);
