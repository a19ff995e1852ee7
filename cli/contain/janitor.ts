// Clears up after a `run` that was killed.
import { rmSync } from "node:fs";
import { json } from "node:stream/consumers";
import { printable } from "../../lib/terminal-text.ts";
import { type Aftermath, clearUp } from "./aftermath.ts";

const aftermath = (await json(process.stdin)) as Aftermath;
const notes = await clearUp(aftermath);
for (const folder of aftermath.scratch) rmSync(folder, { recursive: true, force: true });
for (const note of notes) console.error(`tidegate: ${printable(note)}`);
