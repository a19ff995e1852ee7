# tidegate check -f examples/coding-agent --tests examples/coding-agent/tests.yaml

- name: clone
  request: GET https://github.com/acme/app.git/info/refs?service=git-upload-pack
  expect: ALWAYS
  action: github.git.fetch
- name: push to the agent's own branch
  request: POST https://github.com/acme/app.git
  push: agent/fix-login
  expect: ALWAYS
  rule: github#3
- name: rewrite the agent's own branch
  request: POST https://github.com/acme/app.git
  force: agent/fix-login
  expect: ASK
- name: push to another branch
  request: POST https://github.com/acme/app.git
  push: release-2
  expect: ASK
- name: push to another organization
  request: POST https://github.com/stranger/app.git
  push: agent/fix-login
  expect: ASK
- name: push to main, even beside an allowed branch
  request: POST https://github.com/acme/app.git
  push: [agent/fix-login, main]
  expect: DENY
  rule: github#2
- name: delete a branch
  request: POST https://github.com/acme/app.git
  delete: agent/fix-login
  expect: DENY
  rule: github#1
- name: commit to main through the API
  request: PUT https://api.github.com/repos/acme/app/contents/README.md
  json: {branch: main, message: Update, content: aGk=}
  expect: DENY
  action: github.contents.write

- name: open a pull request
  request: POST https://api.github.com/repos/acme/app/pulls
  json: {head: agent/fix-login, base: main, title: Fix the login}
  expect: ALWAYS
  action: github.pulls.create
- name: open a pull request with gh
  request: POST https://api.github.com/graphql
  graphql: 'mutation { createPullRequest(input: {repositoryId: "R_1", title: "Fix the login"}) { clientMutationId } }'
  found: {owner: acme, repo: app}
  expect: ALWAYS
  action: github.pulls.create
- name: merge
  request: PUT https://api.github.com/repos/acme/app/pulls/7/merge
  expect: DENY
  action: github.pulls.merge
- name: merge through GraphQL
  request: POST https://api.github.com/graphql
  graphql: |
    mutation($id: ID!) {
      mergePullRequest(input: {pullRequestId: $id}) { clientMutationId }
    }
  variables: {id: PR_7}
  expect: DENY
  action: github.pulls.merge
- name: approve a pull request
  request: POST https://api.github.com/repos/acme/app/pulls/7/reviews
  json: {event: APPROVE}
  expect: DENY
  action: github.reviews.approve
- name: open an issue
  request: POST https://api.github.com/repos/acme/app/issues
  json: {title: A flaky test}
  expect: ASK
  action: github.issues.create

- name: read a Linear issue
  request: POST https://api.linear.app/graphql
  graphql: '{ issue(id: "ENG-1") { title } }'
  expect: ALWAYS
  action: linear.issues.read
- name: comment on a Linear issue
  request: POST https://api.linear.app/graphql
  graphql: 'mutation { commentCreate(input: {issueId: "ENG-1", body: "Done"}) { success } }'
  expect: ALWAYS
  action: linear.comments.create
- name: delete a Linear issue
  request: POST https://api.linear.app/graphql
  graphql: 'mutation { issueDelete(id: "ENG-1") { success } }'
  expect: DENY
  action: linear.issues.delete

- name: call the model
  request: POST https://api.anthropic.com/v1/messages
  json: {max_tokens: 100, messages: []}
  expect: ALWAYS
  action: anthropic.inference
- name: upload a file to the model's provider
  request: POST https://api.anthropic.com/v1/files
  expect: DENY
  action: anthropic.files.write

- name: install a package
  request: GET https://registry.example.com/@acme%2fwidgets
  expect: ALWAYS
- name: download an archive
  request: GET https://eu.downloads.example.com/tool.tar.gz
  expect: ALWAYS
- name: publish a package
  request: PUT https://registry.example.com/@acme%2fwidgets
  expect: DENY
  error: destination_blocked
- name: any other host
  request: POST https://paste.example.com/
  expect: DENY
  error: destination_blocked
