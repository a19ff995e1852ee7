#!/usr/bin/env node
// kubectl runs this for `kubectl tidegate`, which never means a gate on this machine.
process.env.TIDEGATE_API = "cluster";
await import("./main.ts");
