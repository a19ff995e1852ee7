// How far a catalog reaches: to side effects, to a provider's other hosts, and to AWS, which has no catalog.
import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { PLACEHOLDER } from "../../../crds/names.ts";
import { issueLeaf } from "../../../lib/pki/authority.ts";
import { CATALOGS } from "../../../lib/policy/match/catalog.ts";
import { AWS_KEYS } from "../../support/aws.ts";
import { send } from "../../support/client.ts";
import { compile, policy, resource, secret, startGate } from "../../support/gate.ts";
import { brief, judgeUnder } from "../../support/judge.ts";
import { originAuthority, startOrigin } from "../../support/origin.ts";

const token = secret("token", { access_token: "a-token-0123456789" });
const credentials = { secretRef: { name: "token" } };
const app = (provider, spec = {}, name = provider) =>
  resource("ExternalApp", name, { provider, parameters: { subdomain: "acme" }, credentials, ...spec });
const rules = (name, list) => policy(list, { targetRef: { kind: "ExternalApp", name } }, name);
const originAt = async (host) => startOrigin(undefined, await issueLeaf(originAuthority, [host]));

describe("a side effect", () => {
  const effects = parse(readFileSync(new URL("catalog-effects.yaml", import.meta.url), "utf8"));
  const rows = Object.entries(effects).flatMap(([root, actions]) =>
    Object.entries(actions).map((row) => [...row, root]),
  );

  test.each(rows)("%s", (key, requests, root) => {
    const action = key.replace("without ", "");
    const [provider] = [...CATALOGS].find(([, { actions }]) => actions[action]);
    const under = (list) => judgeUnder([token, app(provider), ...(list ? [rules(provider, list)] : [])]);
    const [plain, denying] = [under(), under([{ action, policy: "DENY" }])];
    for (const request of requests) {
      const [, verb, subject, json] = /^(\S+) (\S+)(?: (.*))?$/.exec(request);
      const ask = (judge) =>
        verb === "mutation"
          ? judge("POST", `${root}/graphql`, { json: { query: `mutation { ${subject}${json ?? ""} }` } })
          : judge(verb, root + subject, { json: json ?? {} });
      const { policy: usual, actions, details = [] } = ask(plain);
      expect([...actions.map(({ id }) => id), ...details.map((any) => any.action)], request).not.toContain(action);
      expect(ask(denying).policy, request).toBe(key === action ? "DENY" : usual);
    }
  });

  test("asks only if a rule says so", () => {
    const create = { action: "github.issues.create", policy: "ALWAYS" };
    const labelled = (...more) =>
      judgeUnder([token, app("github"), rules("github", [create, ...more])])(
        "POST",
        "https://api.github.com/repos/a/b/issues",
        { json: { labels: ["bug"] } },
      );
    expect(brief(labelled())).toBe("ALWAYS github.issues.create github#1");
    expect(brief(labelled({ action: "github.issues.label", policy: "ASK" }))).toBe("ASK github.issues.label github#2");
  });

  test("of an app's own action leaves the request unspecified, and is refused for git", () => {
    const shop = (match) =>
      resource("ExternalApp", "shop", {
        urls: ["https://api.shop.test/*"],
        actions: [{ id: "own", default: "ALWAYS", match: [{ ...match, sideEffect: true }] }],
      });
    expect(brief(judgeUnder([shop({ path: "/a" })])("POST", "/a"))).toBe("ASK unspecified default");
    expect(compile([shop({ path: "/a", git: "push" })]).diagnostics[0].message).toContain("has a side effect");
  });
});

describe("a provider's other hosts", () => {
  const RAW = "https://raw.githubusercontent.com/acme/shop/refs/heads/main/a.txt";

  test("a private file gets the credential, unless a rule denies its repository", async () => {
    const origin = await originAt("raw.githubusercontent.com");
    const deny = rules("github", [{ action: "github.contents.read", policy: "DENY", when: 'params.repo == "vault"' }]);
    const gate = await startGate([token, app("github"), deny], { origins: { "raw.githubusercontent.com": origin } });
    expect((await send(gate, `${RAW}?token=FROM_A_DOWNLOAD_URL`)).status).toBe(200);
    expect((await send(gate, RAW.replace("shop", "Vault"))).error).toBe("policy_denied");
    expect(origin.requests.map(({ headers }) => headers.authorization)).toEqual(["Bearer a-token-0123456789"]);
  });

  test("an app with urls has only those", () => {
    const narrowed = (...urls) => judgeUnder([token, app("github", { urls })])("GET", RAW);
    expect(brief(narrowed("https://api.github.com/*"))).toBe("unowned");
    expect(brief(narrowed("https://raw.githubusercontent.com/acme/*"))).toBe("ALWAYS github.contents.read default");
  });

  test("lead around no rule that holds on the first host alone", () => {
    const contacts = "/crm/v3/objects/contacts";
    const aliasOf = (...apps) => brief(judgeUnder([token, ...apps])("GET", `https://api.hubspot.com${contacts}/1`));
    const own = { id: "mine", default: "DENY", match: [{ host: "api.hubapi.com", path: `${contacts}/{id}` }] };
    const narrower = app("hubspot", { urls: [`https://api.hubapi.com${contacts}/*`] }, "contacts");
    expect(aliasOf(app("hubspot"), app("slack"))).toMatch(/^ALWAYS/);
    expect(aliasOf(app("hubspot", { actions: [own] }))).toBe("unowned");
    expect(aliasOf(app("hubspot"), narrower)).toBe("unowned");
  });

  test("one that another app names is that app's alone", () => {
    const resources = [token, app("openai"), app("openai", { urls: ["https://eu.api.openai.com/v1/*"] }, "europe")];
    const owner = (host) => judgeUnder(resources)("GET", `https://${host}.api.openai.com/v1/models`).target.name;
    expect(compile(resources).diagnostics).toEqual([]);
    expect([owner("eu"), owner("us")]).toEqual(["europe", "openai"]);
  });
});

describe("an app that signs for AWS", () => {
  const aws = (host) => [
    secret("aws", AWS_KEYS),
    resource("ExternalApp", "shop", {
      urls: [`https://${host}/*`],
      credentials: { secretRef: { name: "aws" } },
      auth: { aws: {} },
    }),
    policy([{ action: "unspecified", policy: "ALWAYS" }]),
  ];
  const FORM = { "Content-Type": "application/x-www-form-urlencoded; charset=utf-8" };

  test.each([
    ["DENY", "sts.amazonaws.com", "/", "Action=AssumeRole&Version=2011-06-15"],
    ["DENY", "sts-fips.us-east-1.amazonaws.com", "/any?Action=GetSessionToken", ""],
    ["DENY", "vpce-1.sts.eu-west-1.vpce.amazonaws.com", "/?Action=GetCallerIdentity", "Action=GetFederationToken"],
    ["DENY", "sts.eu-west-1.api.aws", "/", "Action=GetCallerIdentity&Action=AssumeRoot"],
    ["DENY", "sts.amazonaws.com", "/service/sts/operation/AssumeRole", ""],
    ["DENY", "iam.amazonaws.com", "/", "Action=CreateAccessKey"],
    ["DENY", "iam.cn-north-1.amazonaws.com.cn", "/", "Action=ResetServiceSpecificCredential"],
    ["DENY", "1.s3-control.eu-west-1.amazonaws.com", "/v20180820/accessgrantsinstance/dataaccess", ""],
    ["DENY", "ec2.eu-west-1.amazonaws.com", "/", "Action=CreateKeyPair"],
    ["ALWAYS", "ec2.eu-west-1.amazonaws.com", "/", "Action=DescribeKeyPairs"],
    ["ALWAYS", "sts.amazonaws.com", "/", "Action=GetCallerIdentity&Version=2011-06-15"],
    ["ALWAYS", "iam.amazonaws.com", "/?Action=ListAccessKeys", ""],
    ["ALWAYS", "sts.s3.eu-west-1.amazonaws.com", "/a.txt", ""],
    ["ALWAYS", "iam.shop.test", "/", ""],
  ])("%s: %s%s %s", (verdict, host, target, body) => {
    expect(brief(judgeUnder(aws(host))("POST", `https://${host}${target}`, { headers: FORM, body }))).toBe(
      verdict === "DENY" ? "DENY aws.tokens.create default" : "ALWAYS unspecified shop#1",
    );
  });

  const ECR = "api.ecr.eu-west-1.amazonaws.com";
  const target = (name, type = "application/x-amz-json-1.1") => ({
    "Content-Type": type,
    "X-Amz-Target": `S_1.${name}`,
  });
  const CBOR = { "Content-Type": "application/cbor" };
  const BUCKET = "b--use1-az4--x-s3.s3express-use1-az4.us-east-1.amazonaws.com";

  test.each([
    ["DENY", `POST ${ECR}/`, target("GetAuthorizationToken")],
    ["DENY", "POST ecr-fips.us-east-1.api.aws/any", target("getauthorizationtoken")],
    ["DENY", `POST ${ECR}/`, { "Content-Type": "application/x-amz-json-1.1" }],
    ["DENY", `POST ${ECR}/`, target("ListImages", FORM["Content-Type"])],
    ["DENY", `POST ${ECR}/?Action=GetAuthorizationToken`, target("ListImages")],
    ["DENY", `POST ${ECR}/service/S_1/operation/GetAuthorization%54oken`, CBOR],
    ["DENY", `POST ${ECR}/service/S_1/operation/ListImages`, target("GetAuthorizationToken", "application/cbor")],
    ["DENY", "POST sts.amazonaws.com/?Action=GetCallerIdentity", target("GetSessionToken", FORM["Content-Type"])],
    ["DENY", "POST api-fips.sagemaker.us-east-1.amazonaws.com/", target("CreatePresignedDomainUrl")],
    ["DENY", "POST api.tunneling.iot.us-east-1.amazonaws.com/", target("OpenTunnel")],
    ["DENY", "POST codeartifact.us-east-1.amazonaws.com/v1/authorization-token?domain=a", {}],
    ["DENY", `GET ${BUCKET}/?session`, {}],
    ["ALWAYS", `POST ${ECR}/`, target("ListImages")],
    ["ALWAYS", `POST ${ECR}/service/S_1/operation/ListImages`, CBOR],
    ["ALWAYS", "POST runtime.sagemaker.us-east-1.amazonaws.com/endpoints/a/invocations", {}],
    ["ALWAYS", "GET ecr.s3.eu-west-1.amazonaws.com/a.txt", {}],
    ["ALWAYS", `GET ${BUCKET}/session`, {}],
  ])("%s: %s %j", (verdict, request, headers) => {
    const [method, url] = request.split(" ");
    const body = method === "POST" ? "a=1" : undefined;
    expect(brief(judgeUnder(aws(url.split("/")[0]))(method, `https://${url}`, { headers, body }))).toBe(
      verdict === "DENY" ? "DENY aws.tokens.create default" : "ALWAYS unspecified shop#1",
    );
  });

  test("ECR gets no request for a login, also not under a repeated header", async () => {
    const origin = await originAt(ECR);
    const gate = await startGate(aws(ECR), { origins: { [ECR]: origin } });
    const Authorization = `AWS4-HMAC-SHA256 Credential=${PLACEHOLDER}/20200101/eu-west-1/ecr/aws4_request, SignedHeaders=host, Signature=0`;
    async function errorOf(...names) {
      const more = names.slice(1).map((name) => ["x-amz-target", `S_1.${name}`]);
      const headers = [...Object.entries({ Authorization, ...target(names[0]) }), ...more];
      return (await send(gate, `https://${ECR}/`, { method: "POST", headers, body: "{}" })).error;
    }
    expect(await errorOf("ListImages")).toBeUndefined();
    expect(await errorOf("GetAuthorizationToken")).toBe("policy_denied");
    expect(await errorOf("ListImages", "GetAuthorizationToken")).toBe("policy_denied");
    expect(origin.requests).toHaveLength(1);
  });
});

test("only a rule that names tokens lifts their default of DENY", () => {
  const verdictUnder = (...policies) =>
    brief(
      judgeUnder([
        secret("shop", { access_token: "real-token" }),
        resource("ExternalApp", "shop", { provider: "github", credentials: { secretRef: { name: "shop" } } }),
        ...policies.map((rules, index) => policy([rules].flat(), {}, ["shop", "strict"][index])),
      ])("POST", "https://api.github.com/app/installations/1/access_tokens"),
    );
  const rule = (action, policy = "ALWAYS") => ({ action, policy });
  for (const broad of [rule("*"), rule("github.*", "ASK"), rule("*.create")])
    expect(verdictUnder(broad)).toBe("DENY github.tokens.create default");
  expect(verdictUnder(rule("*", "DENY"))).toBe("DENY github.tokens.create shop#1");
  expect(verdictUnder([rule("*.tokens.*", "ASK"), rule("*")])).toBe("ASK github.tokens.create shop#1");
  // A rule for "*" that asks is not got round, from another policy or from below.
  expect(verdictUnder(rule("github.tokens.create"), rule("*", "ASK"))).toBe("ASK github.tokens.create strict#1");
  expect(verdictUnder([rule("*", "ASK"), rule("github.tokens.create")])).toBe("DENY github.tokens.create default");
  expect(verdictUnder(rule("github.tokens.create"))).toBe("ALWAYS github.tokens.create shop#1");
});
