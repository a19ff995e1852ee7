// The vendors' own clients, holding only a placeholder, through the real gate.
import { Readable } from "node:stream";
import Anthropic from "@anthropic-ai/sdk";
import { ApiError, GoogleGenAI } from "@google/genai";
import { calendar } from "@googleapis/calendar";
import { drive } from "@googleapis/drive";
import { gmail } from "@googleapis/gmail";
import { sheets } from "@googleapis/sheets";
import { LinearClient } from "@linear/sdk";
import { Client as Notion } from "@notionhq/client";
import { Octokit } from "@octokit/rest";
import { WebClient } from "@slack/web-api";
import OpenAI from "openai";
import { expect, onTestFinished, test, vi } from "vitest";
import { TOKEN } from "../../support/gate.ts";
import { PLACEHOLDER, stage } from "./stage.ts";

const quiet = { debug() {}, info() {}, warn() {}, error() {}, setLevel() {}, getLevel() {}, setName() {} };
const repo = { owner: "acme", repo: "shop" };

async function github(answer) {
  const gate = await stage("github", { deny: ["github.pulls.merge", "github.reviews.approve"], answer });
  return { ...gate, octokit: new Octokit({ auth: PLACEHOLDER, log: quiet, request: { fetch: gate.fetch } }) };
}

test("Octokit over REST", async () => {
  const { octokit, origin, allowed, asked, denied } = await github(() => ({ number: 7 }));
  const { issues, pulls, repos } = octokit.rest;
  const issue = await allowed("github.issues.read", () => issues.get({ ...repo, issue_number: 7 }));
  expect(issue.data).toEqual({ number: 7 });
  await allowed("github.contents.read", () => repos.getContent({ ...repo, path: "src/main.ts" }));
  await allowed("github.contents.read", () => repos.getContent({ ...repo, path: "" }));
  await allowed("github.refs.read", () => repos.getBranch({ ...repo, branch: "agent/fix" }));
  await allowed("github.git_data.read", () =>
    repos.compareCommitsWithBasehead({ ...repo, basehead: "main...agent/fix" }),
  );

  await asked("github.issues.create", () => issues.create({ ...repo, title: "Tide tables" }));
  expect(JSON.parse(origin.requests.at(-1).body)).toEqual({ title: "Tide tables" });
  await asked("github.releases.write", () =>
    repos.uploadReleaseAsset({ ...repo, release_id: 1, name: "a.txt", data: "a" }),
  );
  const review = (event) => pulls.createReview({ ...repo, pull_number: 7, event });
  await asked("github.reviews.write", () => review("COMMENT"));

  await denied("github.reviews.approve", () => review("APPROVE"));
  const error = await denied("github.pulls.merge", () => pulls.merge({ ...repo, pull_number: 7 }));
  expect(error).toMatchObject({ status: 403, response: { data: { error: "policy_denied" } } });
  await denied("github.pulls.merge", () => repos.merge({ ...repo, base: "main", head: "agent/fix" }));
  await denied("github.pulls.merge", () => octokit.request("PUT /repositories/42/pulls/7/merge"));
});

test("Octokit over GraphQL", async () => {
  const { octokit, allowed, asked, denied } = await github(() => ({ data: { viewer: { login: "ada" } } }));
  const mutate = (field, type, input) =>
    octokit.graphql(`mutation ($input: ${type}!) { ${field}(input: $input) { clientMutationId } }`, { input });
  expect(await allowed("github.user.read", () => octokit.graphql("{ viewer { login } }"))).toEqual({
    viewer: { login: "ada" },
  });
  await asked("github.issues.create", () =>
    mutate("createIssue", "CreateIssueInput", { repositoryId: "R", title: "T" }),
  );
  await denied("github.pulls.merge", () =>
    mutate("done: mergePullRequest", "MergePullRequestInput", { pullRequestId: "P" }),
  );
  await denied("github.reviews.approve", () =>
    mutate("addPullRequestReview", "AddPullRequestReviewInput", { event: "APPROVE" }),
  );
});

test("on github.com the token goes to git alone, as a Basic password", async () => {
  const { fetch, origin } = await github(() => ({}));
  await fetch("https://github.com/acme/shop.git/info/refs?service=git-upload-pack");
  await fetch("https://github.com/acme/shop/releases/download/v1/shop.tgz");
  const basic = `Basic ${btoa(`x-access-token:${TOKEN}`)}`;
  expect(origin.requests.map(({ headers }) => headers.authorization)).toEqual([basic, undefined]);
});

test("@slack/web-api", async () => {
  const answer = () => ({
    ok: true,
    channels: [{ id: "C1" }],
    upload_url: "https://files.slack.com/upload/v1/abc",
    file_id: "F1",
  });
  const { fetch, origin, allowed, asked, denied } = await stage("slack", { deny: ["slack.messages.delete"], answer });
  const slack = new WebClient(PLACEHOLDER, { fetch, logger: quiet, retryConfig: { retries: 0 } });
  expect(await allowed("slack.channels.read", () => slack.conversations.list())).toMatchObject({
    channels: [{ id: "C1" }],
  });
  await asked("slack.messages.write", () => slack.chat.postMessage({ channel: "C1", text: "High tide" }));
  expect(new URLSearchParams(String(origin.requests.at(-1).body)).get("text")).toBe("High tide");
  await asked("slack.files.write", () => slack.filesUploadV2({ channel_id: "C1", filename: "a.txt", content: "a" }), 3);
  const error = await denied("slack.messages.delete", () => slack.chat.delete({ channel: "C1", ts: "1" }));
  expect(error.statusCode).toBe(403);
});

test("@linear/sdk", async () => {
  const answer = () => ({
    data: { viewer: { id: "U1", name: "Ada" }, issueCreate: { success: true }, issueUpdate: { success: true } },
  });
  const { fetch, allowed, asked, denied } = await stage("linear", { deny: ["linear.issues.delete"], answer });
  const linear = new LinearClient({ apiKey: PLACEHOLDER, fetch });
  expect(await allowed("linear.viewer.read", () => linear.viewer)).toMatchObject({ name: "Ada" });
  expect(await asked("linear.issues.create", () => linear.createIssue({ teamId: "T1", title: "T" }))).toMatchObject({
    success: true,
  });
  await asked("linear.issues.update", () => linear.updateIssue("I1", { title: "Renamed" }));
  expect((await denied("linear.issues.delete", () => linear.deleteIssue("I1"))).status).toBe(403);
  await denied("linear.issues.delete", () => linear.updateIssue("I1", { trashed: true }));
});

const google = (version, fetch) => ({
  version,
  fetchImplementation: fetch,
  retry: false,
  headers: { Authorization: `Bearer ${PLACEHOLDER}` },
});

test("@googleapis/gmail", async () => {
  const { fetch, allowed, asked, denied } = await stage("gmail", {
    deny: ["gmail.*.send"],
    answer: () => ({ id: "1" }),
  });
  const { messages, drafts } = gmail(google("v1", fetch)).users;
  const email = "To: grace@example.com\r\nSubject: Tide\r\n\r\nHigh";
  const raw = Buffer.from(email).toString("base64url");
  const me = { userId: "me" };
  expect((await allowed("gmail.messages.read", () => messages.get({ ...me, id: "1" }))).data).toEqual({ id: "1" });
  await allowed("gmail.drafts.create", () => drafts.create({ ...me, requestBody: { message: { raw } } }));
  await asked("gmail.messages.trash", () =>
    messages.modify({ ...me, id: "1", requestBody: { addLabelIds: ["TRASH"] } }),
  );
  expect((await denied("gmail.messages.send", () => messages.send({ ...me, requestBody: { raw } }))).status).toBe(403);
  await denied("gmail.messages.send", () =>
    messages.send({ ...me, media: { mimeType: "message/rfc822", body: email } }),
  );
  await denied("gmail.drafts.send", () => drafts.send({ ...me, requestBody: { id: "1" } }));
});

test("@googleapis/drive and sheets", async () => {
  const { fetch, allowed, asked, denied } = await stage("google-drive", {
    deny: ["gdrive.sharing.write"],
    answer: () => ({}),
  });
  const { files, permissions } = drive(google("v3", fetch));
  const { values } = sheets(google("v4", fetch)).spreadsheets;
  const cells = { spreadsheetId: "S", range: "Q1 plan!A1:B2" };
  await allowed("gdrive.files.read", () => files.list({ q: "name = 'plan'" }));
  await allowed("gdrive.sheets.read", () => values.get(cells));
  await allowed("gdrive.sheets.read", () => values.get({ ...cells, range: "Tides!a:c" }));
  await asked("gdrive.sheets.update", () => values.append({ ...cells, requestBody: { values: [[1]] } }));
  await asked("gdrive.files.create", () =>
    files.create({ requestBody: { name: "a" }, media: { body: Readable.from(["a"]) } }),
  );
  await denied("gdrive.sharing.write", () => permissions.create({ fileId: "F", requestBody: { type: "anyone" } }));
  await denied("gdrive.sharing.write", () =>
    drive(google("v2", fetch)).permissions.insert({ fileId: "F", requestBody: {} }),
  );
});

test("@googleapis/calendar", async () => {
  const { fetch, allowed, asked, denied } = await stage("google-calendar", {
    deny: ["gcal.events.delete"],
    answer: () => ({}),
  });
  const { events } = calendar(google("v3", fetch));
  const event = { calendarId: "ada@example.com", eventId: "E" };
  await allowed("gcal.events.read", () => events.get(event));
  await asked("gcal.events.update", () => events.patch({ ...event, requestBody: { summary: "Tide" } }));
  await denied("gcal.events.delete", () => events.patch({ ...event, requestBody: { status: "cancelled" } }));
});

test("@notionhq/client", async () => {
  const { fetch, allowed, asked, denied } = await stage("notion", {
    deny: ["notion.blocks.delete"],
    answer: () => ({}),
  });
  const notion = new Notion({ auth: PLACEHOLDER, fetch, logger() {} });
  await allowed("notion.search", () => notion.search({ query: "tide" }));
  await asked("notion.pages.update", () => notion.pages.update({ page_id: "P", properties: {} }));
  await denied("notion.blocks.delete", () => notion.pages.update({ page_id: "P", in_trash: true }));
});

test("@anthropic-ai/sdk", async () => {
  const options = { deny: ["anthropic.files.delete"], answer: () => ({ id: "1" }), header: ["x-api-key", TOKEN] };
  const { fetch, allowed, asked, denied } = await stage("anthropic", options);
  const client = new Anthropic({ apiKey: PLACEHOLDER, authToken: null, baseURL: "https://api.anthropic.com", fetch });
  const prompt = { model: "any", max_tokens: 1, messages: [{ role: "user", content: "Hello" }] };
  expect(await allowed("anthropic.inference", () => client.messages.create(prompt))).toEqual({ id: "1" });
  await allowed("anthropic.inference", () => client.beta.messages.create(prompt));
  await asked("anthropic.batches.write", () => client.messages.batches.create({ requests: [] }));
  const error = await denied("anthropic.files.delete", () => client.beta.files.delete("F"));
  expect(error).toBeInstanceOf(Anthropic.PermissionDeniedError);
});

test("openai", async () => {
  const { fetch, allowed, asked, denied } = await stage("openai", {
    deny: ["openai.files.delete"],
    answer: () => ({ id: "1" }),
  });
  const client = new OpenAI({ apiKey: PLACEHOLDER, baseURL: "https://api.openai.com/v1", fetch });
  expect(await allowed("openai.inference", () => client.responses.create({ model: "any", input: "Hello" }))).toEqual({
    id: "1",
  });
  await asked("openai.batches.write", () => client.batches.cancel("B"));
  expect(await denied("openai.files.delete", () => client.files.delete("F"))).toBeInstanceOf(
    OpenAI.PermissionDeniedError,
  );
  await denied("openai.tokens.create", () => client.realtime.clientSecrets.create({}));
});

test("@google/genai", async () => {
  const { fetch, allowed, asked, denied } = await stage("gemini", {
    deny: ["gemini.files.delete"],
    answer: () => ({ name: "1", candidates: [{ content: { parts: [{ text: "Hi" }] } }] }),
    header: ["x-goog-api-key", TOKEN],
  });
  // The SDK takes no fetch of its own.
  vi.stubGlobal("fetch", fetch);
  onTestFinished(() => vi.unstubAllGlobals());
  const client = new GoogleGenAI({ apiKey: PLACEHOLDER, vertexai: false });
  const prompt = { model: "gemini-2.5-pro", contents: "Hello" };
  expect((await allowed("gemini.inference", () => client.models.generateContent(prompt))).text).toBe("Hi");
  await allowed("gemini.inference", () => client.models.countTokens(prompt));
  await allowed("gemini.inference", () => client.models.embedContent(prompt));
  await asked("gemini.batches.write", () => client.batches.cancel({ name: "batches/B" }));
  expect(await denied("gemini.files.delete", () => client.files.delete({ name: "files/f" }))).toBeInstanceOf(ApiError);
  await denied("gemini.tokens.create", () => client.authTokens.create({ config: {} }));
});
