#!/usr/bin/env node
import { printable } from "../lib/terminal-text.ts";
import { createProgram } from "./program.ts";

try {
  await createProgram().parseAsync();
} catch (error) {
  const message = error instanceof Error ? error.message : String(error);
  process.stderr.write(`tidegate: ${message.split("\n").map(printable).join("\n")}\n`, () => process.exit(1));
}
