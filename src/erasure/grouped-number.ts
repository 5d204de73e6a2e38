/** What people put between the groups of a telephone, card or identity number. A comma or a line break ends a number. */
const GAP = String.raw`[ .()\u2010-\u2015\u2212-]{0,3}`;
const GROUPED = new RegExp(String.raw`^\(?\+?(?:\d${GAP}){6,31}[\dX]$`, "i");
/** Other groups would give these another meaning: a decimal, a row of decimals, an IP address and a date. */
const NOT_GROUPS = /^\d+\.\d+$|^(?=.* ).*\.\d\d?(?!\d)|^\d{1,3}(?:\.\d{1,3}){3}$|^(?:19|20)\d\d[.-]\d\d?[.-]\d\d?$/;
const CHINA_CODE = /^(?:00)?86(?=1[3-9]\d{9}$)/;
/** A number starts after no digit but those of a country code. */
const START = String.raw`(?<=(?<!\d)(?:\+\d{1,3}|(?:00)?86)?)`;

/**
 * For a number of seven digits or more, gives a test for the same digits in any groups. They must begin and end with a
 * group, so that parts of two other numbers do not add up to it.
 */
export function createGroupedNumberTest(wanted: string): ((text: string) => boolean) | undefined {
  if (!GROUPED.test(wanted) || NOT_GROUPS.test(wanted)) return undefined;
  const digits = wanted.replace(/[^\dX]/gi, "").replace(CHINA_CODE, "");
  const pattern = new RegExp(String.raw`${START}${[...digits].join(GAP)}(?!\d)`, "gi");
  return (text) =>
    text
      .normalize("NFKC")
      .match(pattern)
      ?.some((found) => !NOT_GROUPS.test(found)) ?? false;
}
