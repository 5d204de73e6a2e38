import { Component, type ReactNode } from "react";
import { t } from "../lib/preferences";

/** Keeps a fault in one page from blanking the whole console. React has this only for classes. */
export class Boundary extends Component<{ children: ReactNode }, { failed: boolean }> {
  override state = { failed: false };

  static getDerivedStateFromError(): { failed: boolean } {
    return { failed: true };
  }

  override render(): ReactNode {
    if (!this.state.failed) return this.props.children;
    return (
      <p className="notice bad" role="alert">
        {t(
          "The console could not draw this page. Reload it; the browser's developer tools have the cause.",
          "控制台无法显示此页面，请刷新重试。原因可在浏览器的开发者工具中查看。",
        )}
      </p>
    );
  }
}
