import { existsSync, readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";

const ROOT = new URL("../../", import.meta.url);
const pages = ["", "docs/"].flatMap((folder) =>
  readdirSync(new URL(folder, ROOT)).flatMap((name) => (name.endsWith(".md") ? new URL(folder + name, ROOT) : [])),
);

/** The anchors that GitHub gives a page's headings. */
const anchorsOf = (page: URL) =>
  [...readFileSync(page, "utf8").matchAll(/^#+ (.*)/gm)].map(
    ([, heading]) =>
      `#${heading
        .toLowerCase()
        .replace(/[^\p{L}\p{N} _-]/gu, "")
        .replaceAll(" ", "-")}`,
  );

test("every link between the pages leads to a file, and to a heading if it names one", () => {
  const links = pages.flatMap((page) =>
    [...readFileSync(page, "utf8").matchAll(/\]\((?!https?:)([^)\s]+)\)/g)].map(([, target]) => ({
      page: page.pathname,
      target: new URL(target, page),
    })),
  );
  expect(links.length).toBeGreaterThan(50);
  const anchors = new Map(pages.map((page) => [page.pathname, anchorsOf(page)]));
  const broken = links.filter(({ target }) =>
    target.hash ? !anchors.get(target.pathname)?.includes(target.hash) : !existsSync(target),
  );
  expect(broken.map(({ page, target }) => `${page} to ${target.pathname}${target.hash}`)).toEqual([]);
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
