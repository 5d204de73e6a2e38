import { existsSync, readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";

const ROOT = new URL("../../", import.meta.url);
const pages = ["", "docs/"].flatMap((folder) =>
  readdirSync(new URL(folder, ROOT)).flatMap((name) => (name.endsWith(".md") ? new URL(folder + name, ROOT) : [])),
);

test("every link between the pages leads to a file", () => {
  const links = pages.flatMap((page) =>
    [...readFileSync(page, "utf8").matchAll(/\]\((?!https?:|#)([^)#\s]+)[^)]*\)/g)].map(([, target]) => ({
      page: page.pathname,
      target: new URL(target, page),
    })),
  );
  expect(links.length).toBeGreaterThan(50);
  expect(
    links.filter(({ target }) => !existsSync(target)).map(({ page, target }) => `${page} to ${target.pathname}`),
  ).toEqual([]);
});

test.each(["README.md", "README.zh-CN.md"])("%s leads to every page, and gives the commands that CI runs", (name) => {
  const readme = readFileSync(new URL(name, ROOT), "utf8");
  expect(
    readdirSync(new URL("docs", ROOT)).filter((page) => page.endsWith(".md") && !readme.includes(`(docs/${page})`)),
  ).toEqual([]);
  const commands = /```sh\n(.*?)```/s
    .exec(readme)[1]
    .replace(/ *#.*/g, "")
    .trim()
    .split(/\n| && /);
  expect(readFileSync(new URL(".ci/run", ROOT), "utf8").split("\n")).toEqual(expect.arrayContaining(commands));
});
