// The gate's own host. It is answered before any EgressPolicy or app is looked at, and is never resolved or dialled.
import { SELF_HOST } from "../../crds/names.ts";
import { type Header, valuesOf } from "../../lib/http/headers.ts";
import { type RequestHead, splitTarget } from "../../lib/http/request.ts";
import { within } from "../../lib/step-budget.ts";
import type { State } from "../assess/facts.ts";
import type { PolicyContext } from "../assess/identity.ts";
import { NO_TRAILERS, type Response } from "../exchange/message.ts";
import { type Refusal, refuse } from "../exchange/refusal.ts";
import type { OwnBudget } from "./budgets.ts";
import { detail, overview, pathOf } from "./text.ts";
import { selfView } from "./view.ts";

const START = `GET http://${SELF_HOST}/ lists what this sandbox may do.`;
const READ_ONLY = refuse("bad_request", "self_method", `${SELF_HOST} can only be read. ${START}`);
const NO_PAGE = refuse("bad_request", "self_path", `${SELF_HOST} has no such page. ${START}`, 404);
const TOO_LONG = refuse(
  "bad_request",
  "too_costly",
  "This namespace has too many actions and rules for Tidegate to list. Requests are judged as usual, and a refusal says why.",
);

/**
 * The list is made on the event loop. This is enough for every built-in catalog at once, under 512 rules each.
 * @limit workers :: Steps for a page of `tidegate.internal` :: {VIEW_STEPS} :: 400 `too_costly`
 */
const VIEW_STEPS = 500_000;

export function selfPage(
  state: State,
  context: PolicyContext,
  request: RequestHead,
  budgets: OwnBudget[] = [],
): Response<Buffer> | Refusal {
  if (request.method !== "GET" && request.method !== "HEAD") return READ_ONLY;
  const view = within(VIEW_STEPS, () => selfView(state, context, budgets));
  if (!view) return TOO_LONG;
  const { path } = splitTarget(request.target);
  const target = view.targets.find((any) => pathOf(any) === path);
  if (!target && path !== "/") return NO_PAGE;
  const asJson = /^application\/json\s*($|;)/i.test(valuesOf(request.headers, "accept").join());
  const content = Buffer.from(asJson ? JSON.stringify(target ?? view) : target ? detail(target) : overview(view));
  const headers: Header[] = [
    ["Content-Type", asJson ? "application/json" : "text/plain; charset=utf-8"],
    ["Content-Length", String(content.length)],
    ["Cache-Control", "no-store"],
    ["X-Content-Type-Options", "nosniff"],
  ];
  return { status: 200, headers, body: { content, trailers: NO_TRAILERS, charged: true } };
}
