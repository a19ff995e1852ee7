import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { inNamespace } from "../../lib/api-calls.ts";
import type { Approval } from "../../lib/approvals/approval.ts";
import type { ShownBody } from "../../lib/approvals/request.ts";
import { send } from "./api.ts";
import { Loaded, useLoad } from "./load.tsx";
import { useShortcuts } from "./shortcuts.ts";
import { count, Text } from "./text.tsx";

/** How much more of a body each click lays out. */
const STEP = 256 * 1024;

export function WholeRequest({ approval }: { approval: Approval }): VNode {
  const [open, setOpen] = useState(false);
  useShortcuts({ v: () => setOpen(!open) });
  const { method, url, headers, body } = approval.request;
  return (
    <details class="whole" open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        Whole request <kbd data-key="V" />
        <span>
          {count(headers.length, "header")}
          {body && `, ${count(body.bytes, "byte")} of body`}
        </span>
      </summary>
      {open && (
        <>
          <pre>
            <Text lines>{[`${method} ${url}`, ...headers.map((header) => header.join(": "))].join("\n")}</Text>
          </pre>
          {body && <Body approval={approval} body={body} />}
        </>
      )}
    </details>
  );
}

function Body({ approval: { namespace, id, decision }, body }: { approval: Approval; body: ShownBody }): VNode {
  const [shown, setShown] = useState(STEP);
  const onlyStart = body.truncated && decision !== null;
  const whole = useLoad(`${id} ${onlyStart}`, async (signal) => {
    if (onlyStart) return { text: body.content, blob: undefined };
    const blob = await (await send(inNamespace(namespace, "approvals", id, "body"), { signal })).blob();
    return { text: body.encoding === "utf8" ? await blob.text() : body.content, blob };
  });

  function download(blob: Blob): void {
    const href = URL.createObjectURL(blob);
    Object.assign(document.createElement("a"), { href, download: `request-${id.slice(0, 8)}.bin` }).click();
    URL.revokeObjectURL(href);
  }

  return (
    <Loaded of={whole}>
      {({ text, blob }) => (
        <>
          {onlyStart && <p class="warning">Only the start of this body was kept after the decision.</p>}
          {body.encoding === "base64" && (
            <p class="warning">The body is not text. This is {body.truncated ? "its start" : "all of it"} in base64.</p>
          )}
          <pre>
            <Text lines>{text.slice(0, shown)}</Text>
          </pre>
          <div class="more">
            {text.length > shown && (
              <button type="button" onClick={() => setShown(shown + STEP)}>
                Show more ({count(text.length - shown, "character")} left)
              </button>
            )}
            {blob && (
              <button type="button" onClick={() => download(blob)}>
                Download the body
              </button>
            )}
          </div>
        </>
      )}
    </Loaded>
  );
}
