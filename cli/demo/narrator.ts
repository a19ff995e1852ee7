import { printable } from "../../lib/terminal-text.ts";
import { painter } from "../painter.ts";

const paint = painter(process.stdout);
const WIDTH = 76;

function wrapped(text: string): string[] {
  return printable(text).match(new RegExp(`\\S.{0,${WIDTH - 4}}(?=\\s|$)|\\S+`, "g")) ?? [];
}

export function heading(text: string): void {
  console.log(`\n${paint("bold", text)}`);
}

export function say(text: string): void {
  for (const line of wrapped(text)) console.log(`   ${line}`);
}

/** What the agent does. */
export function typed(prompt: string, text: string): void {
  console.log(`   ${paint("dim", prompt)} ${paint("cyan", text)}`);
}

/** What the agent gets back. */
export function answered(text: string): void {
  for (const line of wrapped(text)) console.log(`     ${line}`);
}

/** Prints a claim only if it is true, and ends the demo if it is not. */
export function observed(holds: boolean, claim: string): void {
  if (!holds) throw new Error(`the demo expected this, and it did not happen: ${claim}`);
  console.log(`   ${paint("green", "✓")} ${wrapped(claim).join("\n     ")}`);
}
