import { type CreatedRefs, readsOwn } from "../../assess/created-refs.ts";
import type { ForwardPlan } from "../../assess/facts.ts";
import type { Relay, WireProtocol } from "../protocol.ts";
import { readCommands } from "./read-push.ts";
import { refuseGit } from "./refusal.ts";
import { watchReport } from "./report.ts";

/** Anyone can claim to create a ref that exists, so it counts only once the host has agreed. */
function noteCreated(created: CreatedRefs, { verdict, context }: ForwardPlan): Relay | undefined {
  const { push, creates } = verdict ?? {};
  if (!verdict || !push || !creates?.size) return undefined;
  const accepted = (refs: string[]): void => {
    created.add(
      context.sandbox.uid,
      refs.flatMap((ref) => creates.get(ref) ?? []),
    );
    if (readsOwn(verdict)) void created.share(context);
  };
  return { stages: ({ status }) => (status === 200 ? [watchReport(push, accepted)] : []) };
}

export const git = (created: CreatedRefs): WireProtocol => ({
  readStart: ({ body, exchange }, part) => (part === "push" ? readCommands(body, exchange) : undefined),
  relay: (_, plan) => noteCreated(created, plan),
  refuse: ({ exchange, found }, refusal) => refuseGit(refusal, exchange, found.verdict),
});
