#!/usr/bin/env node
import { printable } from "../lib/terminal-text.ts";
import { cacheCode } from "./code-cache.ts";

cacheCode();

// A pod waits for these two, so they load no other command's options.
const inPod = process.argv[2] === "init" || process.argv[2] === "sidecar";
const { createProgram } = await (inPod ? import("./commands/pod.ts") : import("./program.ts"));

try {
  await createProgram().parseAsync();
} catch (error) {
  const message = error instanceof Error ? error.message : String(error);
  process.stderr.write(`tidegate: ${message.split("\n").map(printable).join("\n")}\n`, () => process.exit(1));
}
