import type { Header } from "../../lib/http/headers.ts";
import type { RequestHead } from "../../lib/http/request.ts";
import type { CredentialValues } from "../../lib/policy/model/credential-config.ts";
import type { Cancellation } from "./cancellation.ts";
import type { Body, Ending, Response, ResponseHead } from "./message.ts";
import type { Refusal } from "./refusal.ts";

/** The WebSocket that a message is sent on. */
export interface OpenSocket {
  handshake: Exchange;
  /** The addresses that its handshake was cleared for. */
  addresses: string[];
  /** Whether its handshake went out without any credential. */
  bare: boolean;
  /** The credential as of its handshake. A later one is not removed from what comes back, so it may not go in. */
  opened?: { values?: CredentialValues };
  /** The template of the answer to a refused message. */
  refusal?: string;
  /** Sends the message on, with this content if it has been filled, and says whether the origin's connection took it. */
  deliver(payload?: Buffer): Promise<boolean>;
  /** Answers with this text, or else closes the socket. */
  refuse(refusal: Refusal, text?: string): Promise<void>;
}

export interface Exchange {
  /** Whether the client speaks HTTP/2, which the origin is then offered too. */
  multiplexed: boolean;
  method: string;
  /** As sent: a path and query, or a whole URL. */
  target: string;
  /** As sent. HTTP/2's :authority is here as Host. */
  headers: Header[];
  body?: Body;
  /** Whether the client asks for a WebSocket, or sends a message on one. */
  upgrade: boolean;
  /** Set for such a message. */
  socket?: OpenSocket;
  /** Set for a read that the gate makes itself. It may go only to a target that judges the request that it is for. */
  lookup?: { name: string; for: RequestHead; platform?: boolean };
  cancellation: Cancellation;
  /** Sends a 1xx response. A 100 is sent only to a client that expects one, and only once. */
  inform(head: ResponseHead): void;
  respond(response: Response): Promise<Ending>;
}
