// An app that signs for AWS has no catalog, but the requests that return a credential are named all the same.
// The operations are those of botocore's service models whose answer holds a new key, token, password or sign-in link.
import type { Action } from "../../../crds/external-app.ts";
import type { CompiledMatch, UrlPattern } from "../model/config.ts";

const PARAMS = { target: "x-amz-target", type: "content-type" };

/** `when` is given what stands for the path. A replica of version 1 lacks the headers, and must not deny every call. */
const anywhere = (when: (path: string) => string): CompiledMatch[] =>
  Object.entries({ "/": '""', "/{rest...}": "params.rest" }).map(([path, rest]) => ({
    path,
    headerParams: PARAMS,
    when: `has(params.target) && (${when(rest)})`,
  }));

/** A query API names its operation in a parameter, at any path. A request that does it in another way might be any. */
function named(pattern: string): CompiledMatch[] {
  const inEither = (test: (place: string) => string): string => ["query", "body"].map(test).join(" || ");
  return anywhere(() =>
    [
      `params.target != "" || !(${inEither((place) => `has(${place}.Action)`)})`,
      inEither((place) => `has(${place}.Operation)`),
      inEither((place) => `has(${place}.Action) && ${place}.Action.matches("(?i)${pattern}")`),
    ].join(" || "),
  );
}

/** Likewise for an API that names it in a header beside JSON, or in the path beside CBOR. */
function targeted(pattern: string): CompiledMatch[] {
  const json = 'params.type.matches("^application/x-amz-json-[^,]*$") && params.target != ""';
  const cbor = (path: string): string =>
    `params.type == "application/cbor" && ${path}.matches("^service/[^/]+/operation/[^/]+$")`;
  return anywhere((path) =>
    [
      `!(${json} || ${cbor(path)}) || has(query.Action) || has(query.Operation)`,
      `(params.target + " " + ${path}).matches("(?i)${pattern}")`,
    ].join(" || "),
  );
}

/** Each is a path, after a method if only that one counts. */
const at = (...routes: string[]): CompiledMatch[] =>
  routes.map((route) => {
    const [path = "", method] = route.split(" ").reverse();
    return { path, ...(method && { methods: [method] }) };
  });

/** By the service's labels in a host name. */
const RETURNS_CREDENTIAL: Record<string, CompiledMatch[]> = {
  ec2: named("CreateKeyPair|GetPasswordData"),
  iam: named("Create(AccessKey|VirtualMFADevice)|(Create|Reset)ServiceSpecificCredential|(Create|Update)LoginProfile"),
  redshift: named("GetClusterCredentials|AuthToken"),
  sts: named("Assume|Get.*Token"),

  acm: targeted("ExportCertificate"),
  "api.sagemaker": targeted("Presigned|StartSession"),
  athena: targeted("CreatePresignedNotebookUrl|GetSessionEndpoint"),
  codebuild: targeted("StartSandboxConnection"),
  codepipeline: targeted("JobDetails|PollForJobs"),
  "cognito-identity": targeted("GetCredentialsForIdentity|GetOpenIdToken"),
  "cognito-idp": targeted("InitiateAuth|RespondToAuthChallenge|GetTokens|AddUserPoolClientSecret|CreateUserPoolClient"),
  ecr: targeted("GetAuthorizationToken"),
  "ecr-public": targeted("GetAuthorizationToken"),
  ecs: targeted("ExecuteCommand"),
  elasticmapreduce: targeted("GetClusterSessionCredentials|PresignedURL"),
  gamelift: targeted("CreateBuild|Get(Compute|Instance)Access|GetComputeAuthToken|RequestUploadCredentials"),
  kinesisanalytics: targeted("PresignedUrl"),
  "license-manager": targeted("CreateToken|GetAccessToken"),
  lightsail: targeted(
    "CreateBucketAccessKey|RegistryLogin|(Create|DownloadDefault)KeyPair|InstanceAccessDetails|MasterUserPassword",
  ),
  "redshift-serverless": targeted("GetCredentials|AuthToken"),
  ssm: targeted("GetAccessToken|(Start|Resume)Session"),
  "tunneling.iot": targeted("OpenTunnel|RotateTunnelAccessToken"),
  workmail: targeted("AssumeImpersonationRole"),

  airflow: at("/clitoken/{name}", "/webtoken/{name}"),
  "bedrock-agentcore": at(
    "/identities/api-key",
    "/identities/{kind}/token",
    "/identities/GetWorkloadAccessToken",
    "/identities/GetWorkloadAccessTokenFor{whom}",
  ),
  codeartifact: at("/v1/authorization-token"),
  connect: at("/user/federate/{instance}"),
  datazone: at(
    "/v2/domains/{domain}/environments/{environment}/credentials",
    "GET /v2/domains/{domain}/connections/{connection}",
    "/v2/domains/{domain}/get-portal-login-url",
  ),
  deadline: at(
    "/{version}/farms/{farm}/{kind}/{id}/{use}-roles",
    "/{version}/farms/{farm}/fleets/{fleet}/workers/{worker}/{use}-roles",
  ),
  "eks-auth": at("/clusters/{cluster}/assume-role-for-pod-identity"),
  "emr-containers": at("/virtualclusters/{cluster}/endpoints/{endpoint}/credentials"),
  "emr-serverless": at("/applications/{application}/sessions/{session}/endpoint"),
  "finspace-api": at(
    "/credentials/programmatic",
    "/datasets/{dataset}/dataviewsv2/{view}/external-access-details",
    "/user/{user}/password",
  ),
  iot: at("/keys-and-certificate", "/provisioning-templates/{template}/provisioning-claim"),
  ivschat: at("/CreateChatToken"),
  ivsrealtime: at("/CreateParticipantToken", "/CreateStage"),
  lakeformation: at("/AssumeDecoratedRoleWithSAML", "/GetTemporary{kind}Credentials"),
  oidc: at("/token", "/client/register"),
  "portal.sso": at("/federation/credentials"),
  "s3-control": at("/v20180820/accessgrantsinstance/dataaccess"),
  s3express: ["/", "/{rest...}"].map((path) => ({ path, methods: ["GET"], when: "has(query.session)" })),
};

/** The host is a global, regional, FIPS or VPC endpoint. In a bucket's host, the labels before s3 are its name. */
function serviceAt(host: string): string | undefined {
  if (!/\.(amazonaws\.com(\.cn)?|api\.aws|api\.amazonwebservices\.com\.cn)$/.test(host)) return undefined;
  const labels = host.split(".").map((label) => label.replace(/-fips$|(?<=^s3express)-.*/, ""));
  return labels
    .flatMap((label, index) => [label, `${labels[index - 1]}.${label}`])
    .findLast((name) => Object.hasOwn(RETURNS_CREDENTIAL, name) || /^s3(-[^.]*)?$/.test(name));
}

export function awsActions(urls: UrlPattern[]): Action[] {
  const match = [...new Set(urls.map(({ host }) => host))].flatMap((host) =>
    (RETURNS_CREDENTIAL[serviceAt(host) ?? ""] ?? []).map((any) => ({ ...any, host })),
  );
  const description = "Get new keys, a session or a password";
  return match.length > 0 ? [{ id: "aws.tokens.create", description, default: "DENY", match }] : [];
}
