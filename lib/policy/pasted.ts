// Text from a chat or a web page looks right, but a tool or a user of that name matches nothing.
import type { FieldPath, Report } from "./problem.ts";

const PASTED = /^[“‘„].*[”’“]$|^[\u00A0\u200B\u202F\u2060\uFEFF]|[\u00A0\u200B\u202F\u2060\uFEFF]$/s;

export const RETYPE = 'a value has curly quotes or an invisible space around it; retype it, with plain " quotes if any';

/** Fields that only people read. */
const PROSE: FieldPath = ["description", "displayName", "label", "caution"];

export const isPasted = (text: string): boolean => PASTED.test(text);

export function checkPasted(value: unknown, report: Report, path: FieldPath = ["spec"]): void {
  if (typeof value === "string" && isPasted(value)) {
    report({ severity: "invalid", reason: "PastedText", path, message: RETYPE });
  }
  if (typeof value !== "object" || value === null) return;
  for (const [key, member] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    if (!PROSE.includes(key)) checkPasted(member, report, [...path, key]);
  }
}
