// Anyone's text, in a form that is safe for a terminal.
import { printable } from "../../lib/terminal-text.ts";

/** JSON.stringify leaves C1 controls and direction overrides as they are, and JSON gets printed to terminals too. */
export function jsonText(value: object, indent?: number): string {
  const escaped = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const json = JSON.stringify(value, null, indent).replace(/[^\n -~]/gu, (character) =>
    printable(character) === character ? character : character.split("").map(escaped).join(""),
  );
  return `${json}\n`;
}

export function printJson(value: object, indent?: number): void {
  process.stdout.write(jsonText(value, indent));
}

/** The cells must be printable already. */
export function columns(header: string[], rows: string[][]): string {
  const widths = header.map((title, column) =>
    rows.reduce((width, row) => Math.max(width, row[column]?.length ?? 0), title.length),
  );
  const format = (row: string[]): string => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("  ");
  return [header, ...rows].map((row) => `${format(row).trimEnd()}\n`).join("");
}

export function clip(text: string, length: number): string {
  const characters = [...printable(text)];
  return characters.length > length ? `${characters.slice(0, length - 1).join("")}…` : characters.join("");
}
