import type { WireProtocol } from "../protocol.ts";
import { readCommands } from "./read-push.ts";
import { refuseGit } from "./refusal.ts";

export const git: WireProtocol = {
  readStart: ({ body, exchange }, part) => (part === "push" ? readCommands(body, exchange) : undefined),
  refuse: ({ exchange, found }, refusal) => refuseGit(refusal, exchange, found.verdict),
};
