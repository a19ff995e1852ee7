// AWS Signature Version 4. The client signs with placeholder keys, and the gate signs again with the real ones.

import { createHash, createHmac } from "node:crypto";
import { unescape as percentDecode } from "node:querystring";
import type { Transform } from "node:stream";
import type { SignatureV4CryptoInit } from "@smithy/signature-v4";
import type { AwsAuth } from "../../crds/common.ts";
import { PLACEHOLDER } from "../../crds/names.ts";
import { feed } from "../../lib/digest.ts";
import { type Header, valuesOf, withHeader, without } from "../../lib/http/headers.ts";
import { type RequestHead, splitTarget } from "../../lib/http/request.ts";
import { methodReadings } from "../../lib/policy/match/method-override.ts";
import type { CredentialValues, Fields } from "../../lib/policy/model/credential-config.ts";
import type { Stage } from "../body/stages.ts";
import { badRequest, type Refusal } from "../exchange/refusal.ts";
import { resignChunks } from "./aws-chunks.ts";
import type { Secret } from "./scrubber.ts";

const PAYLOAD = "x-amz-content-sha256";
const UNSIGNED = /^([0-9a-f]{64}|UNSIGNED-PAYLOAD|STREAMING-UNSIGNED-PAYLOAD-TRAILER)$/;
const SIGNED_CHUNKS = /^STREAMING-AWS4-HMAC-SHA256-PAYLOAD(-TRAILER)?$/;
const PRESIGNING = /^X-Amz-(Algorithm|Credential|Date|Expires|SignedHeaders|Signature|Security-Token)(=|$)/;

/**
 * The signer's time grows with the square of a parameter's repeats.
 * @limit requests :: Parameters in a query that is signed for AWS :: {MAX_PARAMETERS} :: 400 `aws_query`
 */
const MAX_PARAMETERS = 2000;

export interface Signing {
  aws: AwsAuth;
  fields: Fields;
}

/** Signs a request to which nothing more will happen. The body must then pass through the stages. */
export type Signer = (
  request: RequestHead,
  body?: Buffer,
) => Promise<{ request: RequestHead; secret: Secret; stages: Stage[] }>;

/** Node's hashes, in the shape that the signer wants. */
class Sha256 {
  readonly #hash;
  readonly #parts: Uint8Array[] = [];
  constructor(key?: string | Uint8Array) {
    this.#hash = key ? createHmac("sha256", key) : createHash("sha256");
  }
  update(data: string | Uint8Array): void {
    this.#parts.push(typeof data === "string" ? Buffer.from(data) : data);
  }
  async digest(): Promise<Uint8Array> {
    for (const part of this.#parts) await feed(this.#hash, part);
    return this.#hash.digest();
  }
}

const presigner = ({ target }: RequestHead): string | null =>
  new URLSearchParams(splitTarget(target).query).get("X-Amz-Credential");

/** A link that someone else has presigned carries its own authority, and AWS refuses a second one. */
export function wantsSignature(request: RequestHead): boolean {
  return presigner(request)?.startsWith(`${PLACEHOLDER}/`) ?? true;
}

/** The key of a presigned link, if it can put nothing in a stranger's account: the placeholder, or a download from S3. */
export function harmlessPresigner(request: RequestHead): string[] {
  const scope = request.target.includes("X-Amz-Credential") ? presigner(request) : null;
  const [, key, service] = /^(\w+)\/\d{8}\/[\w-]+\/([\w-]+)\/aws4_request$/.exec(scope ?? "") ?? [];
  const reads = (): boolean => !request.hasBody && methodReadings(request).every((any) => /^(GET|HEAD)$/.test(any));
  return scope && (key === PLACEHOLDER || (service === "s3" && reads())) ? [scope] : [];
}

/** S3's clients name the body's hash, or say that it is unsigned, so it can stream. Other services' do not. */
export function signsBody(request: RequestHead, values?: CredentialValues): boolean {
  if (!values?.auth.aws || !request.hasBody) return false;
  return valuesOf(request.headers, PAYLOAD).length === 0 && !presigner(request)?.includes("/s3/");
}

function grouped(fields: [name: string, value: string][]): [string, string[]][] {
  const groups = new Map<string, string[]>();
  for (const [name, value] of fields) {
    if (!groups.has(name)) groups.set(name, []);
    groups.get(name)?.push(value);
  }
  return [...groups];
}

function parseQuery(fields: string[]): Record<string, string[]> {
  const decoded = fields.map((field): [string, string] => {
    const [name = "", value = ""] = field.split(/=(.*)/s).map((part) => percentDecode(part.replaceAll("+", " ")));
    return [name, value];
  });
  return Object.fromEntries(grouped(decoded));
}

/** Repeats are joined, and a value's bytes are hashed as they are sent. */
function signable(headers: Header[], listed: Set<string>): Fields {
  return Object.fromEntries(
    grouped(headers.map(([name, value]) => [name.toLowerCase(), value]))
      .filter(([name]) => listed.has(name) || /^(x-amz-.*|host|content-(type|md5))$/.test(name))
      .map(([name, values]) => [name, Buffer.from(values.join(), "latin1").toString()]),
  );
}

/** `sent` is the request as the client made it, whose signature says what to sign for. */
export function signerFor({ aws, fields }: Signing, sent: RequestHead, request: RequestHead): Signer | Refusal {
  const [authorization = ""] = valuesOf(sent.headers, "authorization");
  const presigned = presigner(sent);
  const scope = /\/\d{8}\/([a-z0-9-]{1,64})\/([a-z0-9-]{1,64})\/aws4_request/.exec(presigned ?? authorization);
  const { region = scope?.[1], service = scope?.[2] } = aws;
  if (!region || !service) {
    return badRequest(
      "aws_unsigned",
      "it has no AWS Signature Version 4 to take the region and service from; sign it with any key",
    );
  }
  const [payload] = valuesOf(request.headers, PAYLOAD);
  if (payload !== undefined && !UNSIGNED.test(payload) && !SIGNED_CHUNKS.test(payload)) {
    return badRequest("aws_payload", "Tidegate cannot sign an event stream or a SigV4a payload");
  }

  const { path, query = "" } = splitTarget(request.target);
  const parameters = query.split("&").filter((field) => field && !PRESIGNING.test(field));
  if (parameters.length > MAX_PARAMETERS)
    return badRequest("aws_query", `its query has more than ${MAX_PARAMETERS} parameters, which is too many to sign`);
  const listed = new Set(/SignedHeaders=([^,\s]+)/.exec(authorization)?.[1]?.split(";"));
  return (outgoing, body) => sign({ fields, region, service, presigned, listed, path, parameters }, outgoing, body);
}

interface Scope {
  fields: Fields;
  region: string;
  service: string;
  presigned: string | null;
  /** The headers that the client has signed. */
  listed: Set<string>;
  path: string;
  parameters: string[];
}

async function sign(scope: Scope, request: RequestHead, body?: Buffer): ReturnType<Signer> {
  const { fields, region, service, presigned, listed, path, parameters } = scope;
  let headers = without(request.headers, "x-amz-security-token");
  if (presigned?.includes("/s3/")) headers = withHeader(headers, PAYLOAD, "UNSIGNED-PAYLOAD");
  const isS3 = /^s3(express|-outposts|-object-lambda)?$/.test(service);
  // Most gates never sign, and every start would pay for the signer.
  const { SignatureV4 } = await import("@smithy/signature-v4");
  const signer = new SignatureV4({
    credentials: {
      accessKeyId: fields.access_key_id ?? "",
      secretAccessKey: fields.secret_access_key ?? "",
      sessionToken: fields.session_token || undefined,
    },
    region,
    service,
    sha256: Sha256 as SignatureV4CryptoInit["sha256"],
    uriEscapePath: !isS3,
    applyChecksum: isS3,
  });
  const signingDate = new Date();
  const { method, origin } = request;
  const unsigned = { method, protocol: `${origin.scheme}:`, hostname: origin.host, path, body };
  const signed = await signer.sign(
    { ...unsigned, query: parseQuery(parameters), headers: signable(headers, listed) },
    { signingDate },
  );
  for (const name of ["authorization", "x-amz-date", "x-amz-security-token", PAYLOAD]) {
    const value = signed.headers[name];
    if (value !== undefined) headers = withHeader(headers, name, value);
  }

  const { authorization: header = "", "x-amz-date": time = "" } = signed.headers;
  const signature = header.slice(-64);
  const stream = (): Transform =>
    resignChunks(signature, (kind, text) => {
      const head = `AWS4-HMAC-SHA256-${kind}\n${time}\n${time.slice(0, 8)}/${region}/${service}/aws4_request`;
      return signer.sign(`${head}\n${text}`, { signingDate });
    });
  const target = presigned ? [path, parameters.join("&")].filter(Boolean).join("?") : request.target;
  return {
    request: { ...request, target, headers },
    // An echoed signature would let the sandbox repeat the request by itself for a quarter of an hour.
    secret: { value: signature, placeholder: PLACEHOLDER, inBodies: "mask" },
    stages: SIGNED_CHUNKS.test(valuesOf(request.headers, PAYLOAD)[0] ?? "") ? [{ changes: "bytes", stream }] : [],
  };
}
