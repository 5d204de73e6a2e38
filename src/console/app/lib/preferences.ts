import { createStore } from "./store";

const chosenLanguage = localStorage.getItem("reach.language") ?? navigator.language;

export const language = createStore<"en" | "zh-CN">(chosenLanguage.startsWith("zh") ? "zh-CN" : "en", (value) => {
  document.documentElement.lang = value;
});

const systemTheme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";

export const theme = createStore(localStorage.getItem("reach.theme") ?? systemTheme, (value) => {
  document.documentElement.dataset.theme = value;
});

export function switchLanguage(): void {
  language.set(language.get() === "en" ? "zh-CN" : "en");
  localStorage.setItem("reach.language", language.get());
}

export function switchTheme(): void {
  theme.set(theme.get() === "dark" ? "light" : "dark");
  localStorage.setItem("reach.theme", theme.get());
}

/** Each text stands beside its translation, so the compiler finds one that is missing. */
export function t(english: string, chinese: string): string {
  return language.get() === "en" ? english : chinese;
}
