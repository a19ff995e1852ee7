import { expectsContinue } from "../../lib/http/request.ts";
import { isSmall } from "../body/request-body.ts";
import { signsBody } from "../credentials/aws.ts";
import { fillsBody } from "../credentials/choose.ts";
import { type Allowed, type Passage, type Wait, wait } from "./passage.ts";

/** What an allowed request still needs before it can go out: its body in memory, or a fresh token. */
export function prepare(passage: Passage, { request, verdict, credentials, supply }: Allowed): Wait | undefined {
  const { body, exchange } = passage;
  if (!body.raw) {
    const mightHelp = verdict.kind === "verdict" && verdict.unread !== undefined && !expectsContinue(request);
    const worthReading = isSmall(request) && (mightHelp || fillsBody(request, credentials));
    if (worthReading || signsBody(request, supply)) return wait(body.read(exchange));
  }
  if (!supply.renew || (passage.renewed && supply.filling)) return undefined;
  passage.renewed = true;
  return wait(supply.renew());
}
