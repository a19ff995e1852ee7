// A stand-in for the part of GitHub's API that pull requests need. Its GraphQL is run by the reference implementation.
import { buildSchema, graphql } from "graphql";

const schema = buildSchema(`
  interface Node { id: ID! }
  interface RepositoryNode { repository: Repository! }
  interface Comment { body: String! }
  interface GitObject { oid: String! }
  type Commit implements Node & GitObject { id: ID!, repository: Repository!, oid: String!, messageHeadline: String! }
  type User { login: String! }
  type Count { totalCount: Int! }
  type Repository implements Node { id: ID!, name: String!, owner: User!, object(expression: String): GitObject }
  type Issue implements Node & RepositoryNode { id: ID!, repository: Repository!, number: Int!, title: String! }
  type Gist implements Node { id: ID! }
  type Discussion { number: Int!, title: String!, repository: Repository! }
  type PullRequest implements Node & RepositoryNode {
    id: ID!, repository: Repository!, number: Int!, title: String!, url: String!, baseRefName: String!, headRefName: String!
    headRefOid: String!, commits: Count!, changedFiles: Int!, additions: Int!, deletions: Int!
  }
  type IssueComment implements Node & RepositoryNode & Comment { id: ID!, repository: Repository!, issue: Issue!, body: String! }
  input MergePullRequestInput { pullRequestId: ID!, expectedHeadOid: String, mergeMethod: String, commitBody: String }
  input CreatePullRequestInput { repositoryId: ID!, title: String, body: String, baseRefName: String, headRefName: String, draft: Boolean, maintainerCanModify: Boolean }
  type Done { clientMutationId: String, pullRequest: PullRequest }
  type Query { node(id: ID!): Node }
  type Mutation { mergePullRequest(input: MergePullRequestInput!): Done, createPullRequest(input: CreatePullRequestInput!): Done }
`);

const repository = (owner, name) => ({ __typename: "Repository", id: `R_${owner}`, name, owner: { login: owner } });

/** What gh asks before it opens or merges a pull request. */
export function cannedForGh(query, { owner } = {}) {
  if (!/^\s*(query|fragment) \w/.test(query)) return undefined;
  const repository = { id: owner === "acme" ? "R_Acme" : "R_stranger", name: "app", owner: { login: owner } };
  const pullRequest = {
    id: "PR_7",
    number: 7,
    state: "OPEN",
    mergeStateStatus: "CLEAN",
    baseRefName: "main",
    headRefName: "fix",
  };
  const known = {
    defaultBranchRef: { name: "main" },
    viewerPermission: "WRITE",
    pullRequests: { nodes: [] },
    pullRequest,
  };
  return /__type\b/.test(query) ? {} : { repository: { ...repository, ...known } };
}

/** `canned` answers the queries that only a client asks, which the schema lacks. */
export function standInGitHub(canned = (_query, _variables) => undefined) {
  const [ours, theirs] = [repository("Acme", "app"), repository("stranger", "drop")];
  const pull = {
    ...{ __typename: "PullRequest", id: "PR_7", repository: ours, number: 7, title: "Fix the login" },
    ...{
      baseRefName: "main",
      headRefName: "fix",
      headRefOid: "a".repeat(40),
      url: "https://github.com/acme/app/pull/7",
    },
    ...{ commits: { totalCount: 2 }, changedFiles: 3, additions: 40, deletions: 5 },
  };
  const issue = { __typename: "Issue", id: "I_3", repository: ours, number: 3, title: "It is slow" };
  const comment = { __typename: "IssueComment", id: "IC_1", repository: ours, issue, body: "Still slow" };
  const nodes = [ours, theirs, pull, issue, comment, { __typename: "Gist", id: "G_1" }];
  const site = { pull, merged: [], created: [], down: false };
  const merge = (expected) => {
    if (expected && expected !== pull.headRefOid) throw new Error("Head branch was modified.");
    site.merged.push(pull.headRefOid);
    return {};
  };
  const rootValue = {
    node: ({ id }) => nodes.find((node) => node.id === id) ?? new Error("No such node."),
    mergePullRequest: ({ input }) => merge(input.expectedHeadOid),
    createPullRequest: ({ input }) => site.created.push(input.title) && { pullRequest: pull },
  };
  const documents = () => ({
    "/repositories/1": ours,
    "/repositories/2": theirs,
    "/repos/acme/app/releases/5": { name: "", tag_name: "v1.2" },
    "/repos/acme/app/commits": [{ sha: pull.headRefOid, commit: { message: "Fix it" } }],
    "/repositories/1/commits": [{ sha: pull.headRefOid, commit: { message: "Fix it" } }],
    "/repos/acme/app/pulls/7": {
      ...{ title: pull.title, commits: 2, changed_files: 3, additions: 40, deletions: 5 },
      ...{ base: { ref: pull.baseRefName, repo: ours }, head: { ref: "fix", sha: pull.headRefOid } },
    },
  });
  site.answer = async ({ method, url, body }, response) => {
    const reply = (status, value) =>
      response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(value));
    const path = url.replace(/^\/api(\/v3)?|\?.*/g, "");
    const sent = body.length > 0 ? JSON.parse(body) : {};
    if (site.down && (method === "GET" || sent.query?.startsWith("query($id"))) return reply(502, {});
    if (path === "/graphql") {
      // Types that this schema lacks are left out of the gate's query.
      const source = sent.query.replace(/\.\.\. on (\w+) (\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\})/g, (all, type) =>
        schema.getType(type) && type !== "Discussion" ? all : "",
      );
      const data = canned(sent.query, sent.variables);
      return reply(200, data ? { data } : await graphql({ schema, source, rootValue, variableValues: sent.variables }));
    }
    if (method === "GET") return reply(documents()[path] ? 200 : 404, documents()[path] ?? {});
    try {
      return reply(200, path.endsWith("/merge") ? merge(sent.sha) : {});
    } catch ({ message }) {
      return reply(409, { message });
    }
  };
  return site;
}
