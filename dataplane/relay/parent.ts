// Speaking to a parent proxy. Nothing that it writes is repeated, since its error pages may quote its own login.
import type { Socket } from "node:net";
import type { Via } from "../../lib/destination/parent.ts";
import { type Endpoint, formatEndpoint } from "../../lib/endpoint.ts";
import { type Header, valuesOf } from "../../lib/http/headers.ts";
import { ParentError } from "../exchange/failure.ts";
import { MAX_HEADER_BYTES, type ResponseHead } from "../exchange/message.ts";
import { formatHead } from "../http1/head.ts";

/**
 * The parent has a name to look up and a connection to make, and should get to say which of them failed.
 * @limit connections :: The parent proxy's answer to a CONNECT :: {ANSWER_MS} :: 502
 */
const ANSWER_MS = 30_000;
/** Squid's names for the failures that come before it has sent anything. */
const UNSENT = /^ERR_(ACCESS_DENIED|CANNOT_FORWARD|CONNECT_FAIL|DNS_FAIL|FORWARDING_DENIED)\b/;
const HEAD_END = /\r?\n\r?\n/;
const NOT_HTTP = "its answer is not HTTP";

export const loginHeaders = ({ proxy: { login } }: Via): Header[] =>
  login === undefined ? [] : [["Proxy-Authorization", `Basic ${Buffer.from(login).toString("base64")}`]];

function errorOf(status: number): ParentError {
  if (status === 407 || status === 401) return new ParentError("parent_login", `status ${status}`);
  return new ParentError(status >= 500 ? "parent_failed" : "parent_denied", `status ${status}`);
}

/** Whether the answer to a plain request is the parent's refusal. Any other passes for the origin's. */
export function refusalIn({ status, headers }: ResponseHead): ParentError | undefined {
  const own = status === 407 || (status >= 400 && UNSENT.test(valuesOf(headers, "x-squid-error")[0] ?? ""));
  return own ? errorOf(status) : undefined;
}

/** Resolves with the final head's status, and leaves what follows that head unread. */
function readStatus(socket: Socket): Promise<number> {
  return new Promise((resolve, reject) => {
    let text = "";
    let total = 0;
    const finish = (outcome: number | string): void => {
      clearTimeout(timer);
      socket.off("readable", read).off("end", hungUp).off("close", hungUp);
      if (typeof outcome === "number") resolve(outcome);
      else reject(new ParentError("parent_failed", outcome));
    };
    const hungUp = (): void => finish("it hung up");
    const timer = setTimeout(finish, ANSWER_MS, "no answer in time");
    /** Undefined until the head is whole. */
    function outcomeSoFar(): number | string | undefined {
      for (let end = HEAD_END.exec(text); end; end = HEAD_END.exec(text)) {
        const status = Number(/^HTTP\/1\.[01] ([1-5]\d\d)\s/.exec(text)?.[1]);
        if (!status) return NOT_HTTP;
        text = text.slice(end.index + end[0].length);
        if (status >= 200) return status;
      }
      return total > MAX_HEADER_BYTES ? NOT_HTTP : undefined;
    }
    function read(): void {
      const chunk: Buffer = socket.read() ?? Buffer.alloc(0);
      text += chunk.toString("latin1");
      total += chunk.length;
      const outcome = outcomeSoFar();
      if (outcome === undefined) return;
      finish(outcome);
      if (text) socket.unshift(Buffer.from(text, "latin1"));
    }
    socket.on("readable", read).once("end", hungUp).once("close", hungUp);
  });
}

/** Turns a connection to the parent into one to `target`, or destroys it. */
export async function tunnelThrough(socket: Socket, via: Via, target: Endpoint): Promise<Socket> {
  const authority = formatEndpoint(target);
  try {
    const headers: Header[] = [["Host", authority], ["User-Agent", "tidegate"], ...loginHeaders(via)];
    socket.write(formatHead(`CONNECT ${authority} HTTP/1.1`, headers), "latin1");
    const status = await readStatus(socket);
    if (status >= 300) throw errorOf(status);
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}
