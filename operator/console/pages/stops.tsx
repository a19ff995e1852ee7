// What is stopped, by whom and why, and the means to stop and resume.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { inNamespace } from "../../../lib/api-calls.ts";
import { describeSubject, type Stop, type StopReport, type Whom, whomOf } from "../../../lib/stops/stop.ts";
import { api } from "../api.ts";
import { Empty, Loaded, Problem, Table, useAction, usePages } from "../load.tsx";
import type { PageProps } from "../route.tsx";
import { count, Text } from "../text.tsx";
import { moment } from "../time.ts";
import { usePoll } from "./poll.ts";

const POLL_MS = 3000;
const KINDS = { sandbox: "One sandbox", user: "A user's sandboxes", namespace: "The whole namespace" };

type Order = (verb: "stop" | "resume", whom: Whom, reason?: string) => void;

function newsOf(verb: "stop" | "resume", { stops: [stop], sandboxes, confirmed, unconfirmed }: StopReport): string {
  if (!stop) return "There was no such stop.";
  const done = verb === "stop" ? "Stopped" : "Lifted the stop of";
  const running =
    verb === "stop" && stop.kind !== "sandbox" ? `, with ${count(sandboxes.length, "running agent")}` : "";
  const who = confirmed
    ? "Every replica has confirmed it"
    : `Not confirmed by ${unconfirmed.join(", ") || "the replicas"}`;
  return `${done} ${describeSubject(stop)}${running}. ${who}.`;
}

export function Stops({ namespace, may, query }: PageProps): VNode {
  const stops = usePages<Stop>(inNamespace(namespace, "stops"));
  usePoll(POLL_MS, stops.reload);
  const [news, setNews] = useState({ text: "", confirmed: true });
  const { error, start } = useAction();
  const order: Order = (verb, whom, reason) =>
    start(async () => {
      setNews({ text: "", confirmed: true });
      const report = await api<StopReport>(inNamespace(namespace, verb), { body: { ...whom, reason } });
      setNews({ text: newsOf(verb, report), confirmed: report.confirmed });
      stops.reload();
    });
  const empty = (
    <Empty title="Nothing is stopped">
      A stop ends an agent's open streams, approvals and grants, and refuses its requests until it is resumed.
    </Empty>
  );
  return (
    <>
      {may("stop sandboxes") && <StopForm sandbox={query.get("sandbox") ?? ""} order={order} />}
      <div class="news">
        <p role="status" class={news.confirmed ? undefined : "warning"}>
          <Text>{news.text}</Text>
        </p>
        <Problem error={error} />
      </div>
      <Loaded of={stops} empty={empty}>
        {(items) => (
          <div class="panel grants">
            <Table columns={["Stopped", "Why", "Since", ""]}>
              {items.toReversed().map((stop) => (
                <Row key={stop.id} stop={stop} order={may("resume sandboxes") ? order : undefined} />
              ))}
            </Table>
            <Problem error={stops.error} />
          </div>
        )}
      </Loaded>
    </>
  );
}

function StopForm({ sandbox, order }: { sandbox: string; order: Order }): VNode {
  const [kind, setKind] = useState<Stop["kind"]>("sandbox");
  function submit(event: SubmitEvent & { currentTarget: HTMLFormElement }): void {
    event.preventDefault();
    const fields = new FormData(event.currentTarget);
    const text = (field: string): string | undefined => `${fields.get(field) ?? ""}`.trim() || undefined;
    const name = kind === "namespace" ? null : (text("name") ?? "");
    order("stop", whomOf({ kind, name }), text("reason"));
  }
  return (
    <form class="filters" onSubmit={submit}>
      <label>
        Stop
        <select value={kind} onChange={(event) => setKind(event.currentTarget.value as Stop["kind"])}>
          {Object.entries(KINDS).map(([value, text]) => (
            <option key={value} value={value}>
              {text}
            </option>
          ))}
        </select>
      </label>
      {kind !== "namespace" && (
        <label key={kind}>
          Name
          <input
            name="name"
            required
            defaultValue={kind === "sandbox" ? sandbox : ""}
            autocomplete="off"
            autocapitalize="off"
            spellcheck={false}
          />
        </label>
      )}
      <label>
        Why
        <input name="reason" maxLength={1024} autocomplete="off" placeholder="The agent is not told" />
      </label>
      <button type="submit" class="danger">
        Stop now
      </button>
    </form>
  );
}

function Row({ stop, order }: { stop: Stop; order?: Order }): VNode {
  const { kind, name, by, via, platform, reason } = stop;
  const how = [by && `by ${by}`, via === "label" && "with a label", platform && "for the platform"];
  return (
    <tr>
      <td>
        <Text as="b">{name ?? stop.namespace}</Text>
        <small>{KINDS[kind]}</small>
      </td>
      <td>
        <Text>{reason ?? "No reason was given"}</Text>
      </td>
      <td>
        {moment(stop.stoppedAt, "short")}
        <Text as="small">{how.filter(Boolean).join(", ")}</Text>
      </td>
      <td class="end">
        {order && (
          <button type="button" onClick={() => order("resume", whomOf(stop))}>
            Resume
          </button>
        )}
      </td>
    </tr>
  );
}
