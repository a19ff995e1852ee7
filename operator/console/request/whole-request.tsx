import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { inNamespace } from "../../../lib/api-calls.ts";
import type { Approval } from "../../../lib/approvals/approval.ts";
import type { Contents } from "../../../lib/cards/contents.ts";
import { textOf } from "../../../lib/cards/files.ts";
import { send } from "../api.ts";
import { Loaded, useLoad } from "../load.tsx";
import { count, Text } from "../text.tsx";
import { Download, Fields, Value } from "./fields.tsx";

export function WholeRequest(props: { approval: Approval; open: boolean; setOpen(open: boolean): void }): VNode {
  const { approval, open, setOpen } = props;
  const { headers, body } = approval.request;
  const summary = useRef<HTMLElement>(null);
  useLayoutEffect(() => void (open && summary.current?.focus()), [open]);
  return (
    <details class="whole" open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary ref={summary}>
        Whole request <kbd data-key="V" />
        <span>
          {count(headers.length, "header")}
          {body && `, ${count(body.bytes, "byte")} of body`}
        </span>
      </summary>
      {open && <Request approval={approval} />}
    </details>
  );
}

/** Without `bytes` if the body is no longer kept whole. */
async function read(approval: Approval, signal: AbortSignal): Promise<Contents & { bytes?: Uint8Array }> {
  const { namespace, id, decision, request } = approval;
  if (request.body?.truncated && decision)
    return { parts: [], notes: ["Only the start of this body was kept after the decision."] };
  const response = request.body && (await send(inNamespace(namespace, "approvals", id, "body"), { signal }));
  const bytes = new Uint8Array((await response?.arrayBuffer()) ?? new ArrayBuffer(0));
  // The reader of email is larger than all the rest of the console.
  const { contentsOf } = await import("../../../lib/cards/contents.ts");
  return { ...(await contentsOf(approval, bytes)), bytes };
}

function Request({ approval }: { approval: Approval }): VNode {
  const { method, url, headers, body } = approval.request;
  const whole = useLoad(approval.id, async (signal) => {
    const contents = await read(approval, signal);
    return { ...contents, text: (contents.bytes && textOf(contents.bytes)) ?? body?.content ?? "" };
  });
  return (
    <Loaded of={whole}>
      {({ parts, notes, bytes, text }) => (
        <>
          {parts.map(({ title, fields }, index) => (
            <section key={index}>
              <Text as="h2">{title}</Text>
              <Fields fields={fields} />
            </section>
          ))}
          {notes.map((note) => (
            <p key={note} class="warning">
              {note}
            </p>
          ))}
          <section>
            <h2>Headers and body</h2>
            <pre>
              <Text lines>{[`${method} ${url}`, ...headers.map((header) => header.join(": "))].join("\n")}</Text>
            </pre>
            {body?.encoding === "base64" && (
              <p>The body is not text. This is {body.truncated ? "its start" : "all of it"} in base64.</p>
            )}
            {body && (
              <pre>
                <Value value={text} />
              </pre>
            )}
            {body && bytes && (
              <Download file={{ name: `request-${approval.id.slice(0, 8)}`, type: "", bytes }}>
                Download the body
              </Download>
            )}
          </section>
        </>
      )}
    </Loaded>
  );
}
