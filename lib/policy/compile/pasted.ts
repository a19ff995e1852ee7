// Text from a chat or a web page looks right, but a tool or a user of that name matches nothing.
import type { FieldPath, Report } from "../model/problem.ts";

const PASTED = /^[“‘„].*[”’“]$|^[\u00A0\u200B\u202F\u2060\uFEFF]|[\u00A0\u200B\u202F\u2060\uFEFF]$/s;

export const RETYPE = 'a value has curly quotes or an invisible space around it; retype it, with plain " quotes if any';

/** Fields that only people read. */
const PROSE: FieldPath = ["description", "displayName", "label", "caution"];

export const isPasted = (text: string): boolean => PASTED.test(text);

/** A name that is really a list, a pattern or another tool's variable matches nothing, which turns its rule off. */
function notOneName(text: string, path: FieldPath): string | undefined {
  const field = path.findLast((step) => typeof step === "string");
  if (field !== "users" && field !== "groups" && field !== "action") return undefined;
  if (/\{\{|\$[{(]|^\$[A-Z_]+$/.test(text)) return "this is a template's variable; render the file first";
  // A distinguished name, such as CN=ada,O=acme, is one name.
  if (field !== "action") return /^[^=]*@.*[,;\s].*@/.test(text) ? "write each name as an item of its own" : undefined;
  const several = /[,|]|(^|[_-])\.\*|^\^/.test(text);
  return several ? "a rule has one action, and * is the only pattern; write a rule for each" : undefined;
}

/** What the writer of a condition that does not parse probably meant. */
export function conditionAdvice(when: string): string {
  const code = when.replace(/"[^"]*"|'[^']*'/g, '""');
  if (/[“”‘’]/.test(code)) return '; retype the curly quotes as plain "';
  if (code.includes("{{")) return "; render the template first";
  if (/\b(and|or|not)\s/i.test(code)) return "; CEL writes and, or and not as &&, || and !";
  return /[^=!<>]=[^=]|[=!]==/.test(code) ? "; compare with == or !=" : "";
}

export function checkPasted(value: unknown, report: Report, path: FieldPath = ["spec"]): void {
  const message = typeof value === "string" && (isPasted(value) ? RETYPE : notOneName(value, path));
  if (message) report({ severity: "invalid", reason: "PastedText", path, message });
  if (typeof value !== "object" || value === null) return;
  for (const [key, member] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    if (!PROSE.includes(key)) checkPasted(member, report, [...path, key]);
  }
}
