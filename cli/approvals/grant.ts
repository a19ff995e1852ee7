// What a terminal says of a session grant before it is made.
import { describeCover, releasesMore } from "../../lib/approvals/covers.ts";
import type { GrantPreview, Release } from "../../lib/approvals/grant-preview.ts";
import { clip } from "../client/print.ts";
import { shortId, wrap } from "./card.ts";

function describeRelease({ id, summary }: Release): string[] {
  if (!summary) return [`│ ${shortId({ id })}  a request that you may not see`];
  const { asks, waiting, method, url } = summary;
  const times = (waiting ?? 1) === 1 ? "" : waiting === 0 ? ", whose client has left" : `, ${waiting} times`;
  const lines = [...asks.map(describeCover), `${clip(`${method} ${url}`, 200)}${times}`].flatMap(wrap);
  return lines.map((line, index) => `│ ${(index === 0 ? shortId({ id }) : "").padEnd(10)}${line}`);
}

export function previewText(preview: GrantPreview): string {
  const { covers, waiting, releases } = preview;
  return `${[
    "┌ The grant allows, with any content, for the session or eight hours:",
    ...covers.flatMap((cover) => wrap(describeCover(cover))).map((line) => `│ ${line}`),
    ...((waiting ?? 1) > 1 ? [`├ It sends all ${waiting} identical requests that wait on this card.`] : []),
    ...(releases.length > 0 ? [`├ It also approves these, which wait now (${releases.length}):`] : []),
    ...releases.flatMap(describeRelease),
    ...(releasesMore(preview) ? [] : ["├ It releases no other waiting request."]),
    "└",
  ].join("\n")}\n`;
}
