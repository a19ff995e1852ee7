displayName: GitHub
urls: [https://api.github.com/*, https://uploads.github.com/*]
otherUrls: [https://raw.githubusercontent.com/*]
git: {urls: [https://github.com/*], username: x-access-token}
downloads:
  - https://codeload.github.com/*
  - https://raw.githubusercontent.com/*
  - https://gist.githubusercontent.com/*
  - https://objects.githubusercontent.com/*
  - https://release-assets.githubusercontent.com/*
  - https://github-cloud.githubusercontent.com/*
  - https://media.githubusercontent.com/*
  - https://results-receiver.actions.githubusercontent.com/*
  - https://pipelines.actions.githubusercontent.com/*
  # Git LFS.
  - https://github-cloud.s3.amazonaws.com/*
  - https://lfs.github.com/*
  # Logs and artifacts of workflow runs. Anyone can own another name under this domain.
  - https://productionresultssa0.blob.core.windows.net/*
  - https://productionresultssa1.blob.core.windows.net/*
  - https://productionresultssa2.blob.core.windows.net/*
  - https://productionresultssa3.blob.core.windows.net/*
  - https://productionresultssa4.blob.core.windows.net/*
  - https://productionresultssa5.blob.core.windows.net/*
  - https://productionresultssa6.blob.core.windows.net/*
  - https://productionresultssa7.blob.core.windows.net/*
  - https://productionresultssa8.blob.core.windows.net/*
  - https://productionresultssa9.blob.core.windows.net/*
  - https://productionresultssa10.blob.core.windows.net/*
  - https://productionresultssa11.blob.core.windows.net/*
  - https://productionresultssa12.blob.core.windows.net/*
  - https://productionresultssa13.blob.core.windows.net/*
  - https://productionresultssa14.blob.core.windows.net/*
  - https://productionresultssa15.blob.core.windows.net/*
  - https://productionresultssa16.blob.core.windows.net/*
  - https://productionresultssa17.blob.core.windows.net/*
  - https://productionresultssa18.blob.core.windows.net/*
  - https://productionresultssa19.blob.core.windows.net/*
auth: {headers: {Authorization: "Bearer {access_token}"}}
# Enterprise Server took these as parameters for longer than github.com did.
credentialPlaces: {parameters: [access_token, client_secret]}
env: [GITHUB_TOKEN, GH_TOKEN, GH_ENTERPRISE_TOKEN]
with:
  # The order is gh's own.
  credential: [{env: GH_TOKEN}, {env: GITHUB_TOKEN}, {command: gh auth token --hostname github.com}]
  rules:
    # In an empty repository even main is new. Where these do not match, a policy of the user's own decides alone.
    - action: github.git.push
      policy: ALWAYS
      when: >-
        $checkout && git.own && !git.force && git.ref.startsWith("refs/heads/")
        && !(git.ref in ["refs/heads/main", "refs/heads/master"])
    - {action: github.pulls.create, policy: ALWAYS, when: $checkout}
oauth:
  authorizeUrl: https://github.com/login/oauth/authorize
  tokenUrl: https://github.com/login/oauth/access_token
  scopes: [repo, read:org, read:user]
  terminalErrors: [bad_refresh_token]
mounts: [/api/v3, /api/uploads, /api]
methodAliases: {PATCH: [POST]}
matching: {lowerCase: [owner, repo, org, username]}
graphql: /graphql
mask: [temp_clone_token, temp_download_token]
define:
  repo: (/repos/{owner}/{repo}|/repositories/{repository_id})
  org: (/orgs/{org}|/organizations/{org_id})
  user: (/users/{username}|/user/{account_id})
  team: ($org/teams/{team}|/organizations/{org_id}/team/{team_id}|/teams/{team_id})
  issue: $repo/issues/{number}
  pull: $repo/pulls/{number}
  run: $repo/actions/runs/{run_id}
  enterprise: /enterprises/{enterprise}
  more: /{rest...}
  copilot: has(body.agent_assignment) || has(body.assignees) && body.assignees.exists(one, one.matches("(?i)copilot"))
resource: ["{owner}/{repo}", "{org}", "repository {repository_id}"]

lookups:
  repository:
    for: ["* /repositories/{repository_id}*"]
    path: /repositories/{repository_id}
    read: {owner: owner.login, repo: name}
    card: {Repository: "{owner}/{repo}"}
  repository_name:
    for: [query repository]
    from: {owner: args.owner, repo: args.name}
  owner_name:
    for: [query repositoryOwner]
    from: {owner: args.login}
  commit_repository:
    for: [mutation createCommitOnBranch]
    from: {owner/repo: args.input.branch.repositoryNameWithOwner}
  node:
    for: [mutation *, query node, query nodes]
    from:
      id: >-
        args.id args.ids args.input.id args.input.repositoryId args.input.issueId args.input.pullRequestId
        args.input.subjectId args.input.assignableId args.input.labelableId args.input.lockableId args.input.starrableId
        args.input.subscribableId args.input.subIssueId args.input.parentIssueId args.input.issueCommentId
        args.input.pullRequestReviewId args.input.pullRequestReviewCommentId args.input.pullRequestReviewThreadId
        args.input.threadId args.input.inReplyTo args.input.refId args.input.branchProtectionRuleId args.input.checkRunId
        args.input.checkSuiteId args.input.discussionId args.input.commentId args.input.deploymentId
        args.input.repositoryVulnerabilityAlertId args.input.branch.id args.input.linkedBranchId args.input.sourceId
        args.input.repositoryRulesetId args.input.canonicalId args.input.duplicateId args.input.workflowRunId
    graphql: >-
      query($id: ID!) { node(id: $id) { __typename
      ... on Repository { ...Name }
      ... on RepositoryNode { repository { ...Name } }
      ... on Issue { number title }
      ... on PullRequest { number title }
      ... on Discussion { number title }
      ... on IssueComment { issue { number title } }
      ... on PullRequestReview { pullRequest { number title } }
      ... on PullRequestReviewComment { pullRequest { number title } }
      ... on PullRequestReviewThread { repository { ...Name } pullRequest { number title } }
      ... on DiscussionComment { discussion { number title repository { ...Name } } }
      ... on Ref { label: name repository { ...Name } }
      ... on Label { label: name repository { ...Name } }
      ... on BranchProtectionRule { label: pattern protects: repository { ...Name } }
      ... on CheckRun { label: name repository { ...Name } }
      ... on CheckSuite { repository { ...Name } }
      ... on Release { repository { ...Name } }
      ... on Commit { repository { ...Name } }
      ... on LinkedBranch { within: ref { label: name repository { ...Name } } }
      ... on WorkflowRun { checkSuite { repository { ...Name } } }
      ... on RepositoryRuleset { label: name source { ...Name } }
      ... on Environment { label: name }
      ... on Deployment { repository { ...Name } } } }
      fragment Name on Repository { name owner { login } }
    read:
      type: data.node.__typename
      owner: >-
        data.node.repository.owner.login data.node.discussion.repository.owner.login data.node.protects.owner.login
        data.node.within.repository.owner.login data.node.checkSuite.repository.owner.login data.node.source.owner.login
        data.node.owner.login
      repo: >-
        data.node.repository.name data.node.discussion.repository.name data.node.protects.name
        data.node.within.repository.name data.node.checkSuite.repository.name data.node.source.name data.node.name
      number: data.node.number data.node.issue.number data.node.pullRequest.number data.node.discussion.number
      title: data.node.title data.node.issue.title data.node.pullRequest.title data.node.discussion.title
      name: data.node.label data.node.within.label
    card: {Repository: "{owner}/{repo}", Number: "#{number} {title}", Name: "{name}"}
  deleted_text:
    for: [mutation delete*Comment]
    from: {id: args.input.id}
    graphql: "query($id: ID!) { node(id: $id) { ... on Comment { body } } }"
    read: {text: data.node.body}
    card: {Deletes: "{text}"}
  # GitHub refuses a whole query if the token lacks a scope for any of its types, so these stand apart.
  deleted_project:
    for: ["mutation deleteProjectV2[Field|Item|StatusUpdate|View|Workflow]"]
    from:
      id: >-
        args.input.projectId args.input.fieldId args.input.itemId args.input.statusUpdateId args.input.viewId
        args.input.workflowId
    graphql: >-
      query($id: ID!) { node(id: $id) { __typename ... on ProjectV2 { title } ... on ProjectV2FieldCommon { name }
      ... on ProjectV2View { name } ... on ProjectV2Workflow { name } ... on ProjectV2StatusUpdate { body }
      ... on ProjectV2Item { content { ... on DraftIssue { title } ... on Issue { title } ... on PullRequest { title } } } } }
    read: {type: data.node.__typename, name: data.node.title data.node.name data.node.body data.node.content.title}
    card: &kind {Name: "{name} ({type})"}
  deleted_classic_project:
    for: ["mutation deleteProject[Card|Column]"]
    from: {id: args.input.projectId args.input.cardId args.input.columnId}
    graphql: >-
      query($id: ID!) { node(id: $id) { __typename
      ... on Project { name } ... on ProjectColumn { name } ... on ProjectCard { note } } }
    read: {type: data.node.__typename, name: data.node.name data.node.note}
    card: *kind
  deleted_package:
    for: [mutation deletePackageVersion]
    from: {id: args.input.packageVersionId}
    graphql: "query($id: ID!) { node(id: $id) { ... on PackageVersion { version package { name } } } }"
    read: {name: data.node.package.name, version: data.node.version}
    card: {Deletes: "{name} {version}"}
  deleted_issue_type:
    for: ["mutation deleteIssue(Type|Field)"]
    from: {id: args.input.issueTypeId args.input.fieldId}
    graphql: "query($id: ID!) { node(id: $id) { ... on IssueType { name } ... on IssueFieldCommon { name } } }"
    read: {name: data.node.name}
    card: {Deletes: "{name}"}
  deleted_list:
    for: [mutation deleteUserList]
    from: {id: args.input.listId}
    graphql: "query($id: ID!) { node(id: $id) { ... on UserList { name } } }"
    read: {name: data.node.name}
    card: {Deletes: "{name}"}
  deleted_address:
    for: ["mutation delete(IpAllowListEntry|VerifiableDomain)"]
    from: {id: args.input.ipAllowListEntryId args.input.id}
    graphql: "query($id: ID!) { node(id: $id) { ... on IpAllowListEntry { allowListValue } ... on VerifiableDomain { domain } } }"
    read: {name: data.node.allowListValue data.node.domain}
    card: {Deletes: "{name}"}

  # GitHub cannot pin a pull request's base, so that is read again.
  pull_request:
    for: ["PUT $pull/merge[-async]"]
    path: ..
    read: &pull
      {owner: base.repo.owner.login, repo: base.repo.name, title: title, base: base.ref, branch: head.ref, head: head.sha,
        commits: commits, files: changed_files, additions: additions, deletions: deletions}
    card: &merge
      Pull request: "{owner}/{repo}#{number} {title}"
      Branch: "{branch} into {base}"
      Head: "{head}"
      Size: "{commits} commits, {files} files, +{additions} −{deletions}"
    pin: {body.sha: head}
    unchanged: [base]
  updated_pull_request:
    for: [PUT $pull/update-branch]
    path: ..
    read: *pull
    card: *merge
    pin: {body.expected_head_sha: head}
    unchanged: [base]
  reviewed_pull_request:
    for: [POST $pull/reviews]
    path: ..
    read: *pull
    card: *merge
    pin: {body.commit_id: head}
    keepOwn: true
  pull_request_node:
    for: ["mutation (mergePullRequest|enablePullRequestAutoMerge|enqueuePullRequest|updatePullRequestBranch)"]
    from: {id: args.input.pullRequestId}
    graphql: &pullQuery >-
      query($id: ID!) { node(id: $id) { ... on PullRequest {
      baseRefName headRefName headRefOid commits { totalCount } changedFiles additions deletions } } }
    read: &pullNode
      {base: data.node.baseRefName, branch: data.node.headRefName, head: data.node.headRefOid,
        commits: data.node.commits.totalCount, files: data.node.changedFiles, additions: data.node.additions,
        deletions: data.node.deletions}
    card: &size
      Branch: "{branch} into {base}"
      Head: "{head}"
      Size: "{commits} commits, {files} files, +{additions} −{deletions}"
    pin: {args.input.expectedHeadOid: head}
    unchanged: [base]
  reviewed_pull_request_node:
    for: [mutation addPullRequestReview]
    from: {id: args.input.pullRequestId}
    graphql: *pullQuery
    read: *pullNode
    card: *size
    pin: {args.input.commitOID: head}
    keepOwn: true
  merged_commit:
    for: ["POST /repos/{owner}/{repo}/merges"]
    from: {branch: body.head}
    path: /repos/{owner}/{repo}/commits?sha={branch}&per_page=1
    read: {head: 0.sha, message: 0.commit.message}
    card: {Branch: "{branch}", Head: "{head} {message}"}
    pin: {body.head: head}
  merged_commit_by_id:
    for: ["POST /repositories/{repository_id}/merges"]
    from: {branch: body.head}
    path: /repositories/{repository_id}/commits?sha={branch}&per_page=1
    read: {head: 0.sha, message: 0.commit.message}
    card: {Branch: "{branch}", Head: "{head} {message}"}
    pin: {body.head: head}
  merged_commit_node:
    for: [mutation mergeBranch]
    from: {id: args.input.repositoryId, branch: args.input.head}
    graphql: >-
      query($id: ID!, $branch: String!) { node(id: $id) { ... on Repository {
      object(expression: $branch) { oid ... on Commit { messageHeadline } } } } }
    read: {head: data.node.object.oid, message: data.node.object.messageHeadline}
    card: {Branch: "{branch}", Head: "{head} {message}"}
    pin: {args.input.head: head}
  later_merge:
    for: [mutation enablePullRequestAutoMerge, POST $repo/merge-upstream]
    caution: This merges whatever the branch holds when GitHub gets to it.

  thing_to_delete:
    for:
      - DELETE $repo/(releases[/assets]|[issues/|pulls/]comments|milestones|keys|rulesets|autolinks|deployments)/{id}
      - DELETE $repo/actions/(runs/{run_id}|(artifacts|runners|policies)/{id})
      - DELETE $repo/(pulls/{number}/reviews|environments/{environment}/deployment-branch-policies)/{id}
      - DELETE $org/(rulesets|actions/(runners|policies)|campaigns)/{id}
      - DELETE (/user|$user|$org)/packages$more
      - DELETE /teams/{team_id}
      - DELETE /user/(keys|gpg_keys|ssh_signing_keys)/{id}
      - DELETE /gists/{id}[/comments/{comment_id}]
    read: {name: name title tag_name display_title body description key_prefix environment html_url}
    card: {Deletes: "{name}"}

coverage:
  source: "`@octokit/openapi` (github.com, Enterprise Cloud and Server), `@octokit/graphql-schema`"
  operations: 1894 of 1946
  writes: 1084 of 1084
notes:
  - >-
    On github.com, git and Git LFS get the token as a Basic password. Web pages, release downloads and the archive and
    package hosts get no credential.
  - >-
    To stop changes to a branch, deny `github.git.push`, `github.refs.write`, `github.contents.write` and
    `github.pulls.merge`. To stop a workflow from running new code, deny `github.workflows.run` too.
  - >-
    To stop reading code, deny `github.git.fetch`, `github.contents.read`, `github.git_data.read`,
    `github.pulls.read`, `github.search.read`, `github.repos.read`, `github.graphql.*`, `github.user.read`,
    `github.users.read` and `github.orgs.read`. A GraphQL query can walk from its root field to anything that the
    token may read, so a narrow token is safer.
  - >-
    To stop closing a pull request, deny `github.pulls.update` and `github.issues.update`.
  - >-
    `params.owner` and `params.repo` are known for git, REST, raw.githubusercontent.com, `query repository` and node
    ids. In a search or `createCommitOnBranch`, a condition on them cannot be evaluated. Nor can one on `params.path`
    at raw.githubusercontent.com.
  - >-
    An approved merge, update or review is bound to the commit on its card. A pull request's base is read again after
    the yes, and can still change in the moment before the merge. Auto-merge, syncing a fork and starting a workflow
    act on whatever the branch holds later.
  - >-
    A short-lived link to one file or archive, such as `download_url`, reaches the sandbox, since clients follow it.
  - >-
    A query that selects `tempCloneToken` or `recoveryCodes` is `github.tokens.create`. GraphQL that the gate cannot
    read might be too, so it is denied by default. A WebSocket at the GraphQL path is refused.

actions:
  # Code
  github.git.fetch:
    description: Clone or fetch a repository
    default: ALWAYS
    verbatim: true
    match:
      - fetch /{owner}/{repo}
  github.git.push:
    description: Push to a branch or tag, or delete one
    verbatim: true
    match:
      - push /{owner}/{repo}
  github.contents.read:
    description: Read a repository's files, or download it as an archive
    default: ALWAYS
    verbatim: true
    match:
      - GET $repo/contents[/|/{path...}] $repo/readme[/{path...}] $repo/(tarball|zipball)[/{ref...}]
      - GET $repo/license $repo/codeowners/errors
      # A branch's name may hold slashes, so the file's path is not known.
      - GET https://raw.githubusercontent.com/{owner}/{repo}$more
  github.contents.write:
    description: Commit a new, changed or deleted file
    card: {File: params.path, Branch: body.branch args.input.branch, Message: body.message args.input.message}
    match:
      - PUT,DELETE $repo/contents/{path...}
      - POST $repo/code-scanning/alerts/{number}/autofix/commits
      - mutation createCommitOnBranch
  github.git_data.read:
    description: Read commits, trees, blobs and differences
    default: ALWAYS
    match:
      - GET $repo/git/(trees|blobs|commits|tags)/{sha...} $repo/commits[/{ref...}] $repo/compare/{range...}
      - GET $repo/activity $repo/hash-algorithm
  github.git_data.create:
    description: Store a commit, tree, blob or tag object without moving any branch
    match:
      - POST $repo/git/(trees|blobs|commits|tags)
  github.refs.read:
    description: List branches and tags, and read their protection
    default: ALWAYS
    match:
      - GET $repo/branches[/{branch...}] $repo/tags $repo/git/(ref|matching-refs)/{ref...} $repo/git/refs[/{ref...}]
  github.refs.write:
    description: Create, move, rename or delete a branch or tag
    card: {Ref: params.ref body.ref args.input.name, Commit: body.sha args.input.oid, Force: body.force args.input.force}
    match:
      - POST $repo/git/refs
      - PATCH,DELETE $repo/git/refs/{ref...}
      # A branch's name may hold slashes, so only the end of the path tells a rename from a change of protection.
      - POST $repo/branches/{rest...} when params.rest.endsWith("/rename") || !params.rest.contains("/protection")
      - mutation (create|update|delete)Ref updateRefs createLinkedBranch
      # A release makes its tag when it is published.
      - also POST $repo/releases when has(query.draft) || !has(body.draft) || body.draft != true
      - also PATCH $repo/releases/{id} with tag_name draft
      - also POST /user/codespaces/{name}/exports
      - also mutation revertPullRequest
  github.protection.read:
    description: Read the rulesets that protect branches and tags
    default: ALWAYS
    match:
      - GET ($repo|$org)/rulesets[$more] $repo/rules/branches/{branch...}
  github.protection.write:
    description: Change or remove branch protection or a ruleset
    match:
      - PUT,DELETE $repo/branches$more
      - PATCH $repo/branches$more when !params.rest.endsWith("/rename")
      - POST,PUT,DELETE ($repo|$org)/rulesets[/{id}]
      - mutation (create|update|delete)(BranchProtectionRule|RepositoryRuleset)
      - POST,DELETE $repo/tags/protection[/{id}]
      - PATCH,DELETE ($repo|$org)/pre-receive-hooks/{id}
      - also POST,PUT,DELETE $enterprise/rulesets[/{id}]

  # Repositories
  github.repos.read:
    description: List repositories and read their details and statistics
    default: ALWAYS
    match:
      - GET $repo (/user|$user|$org)/repos /repositories /installation/repositories
      - GET $repo/(contributors|forks|languages|topics|subscribers|autolinks[/{id}]|stargazers[$more])
      - GET $repo/(stats|traffic|community|properties)$more
  github.graphql.repo.read:
    description: Read a repository and anything linked to it, through GraphQL
    default: ALWAYS
    match:
      - query repository repositoryOwner
  github.graphql.node.read:
    description: Read any object by its id or URL, through GraphQL
    default: ALWAYS
    match:
      - query node nodes resource relay id
  github.search.read:
    description: Search repositories, code, commits, issues and people
    default: ALWAYS
    match:
      - GET /search/(repositories|code|commits|issues|labels|topics|users)
      - query search
  github.repos.create:
    description: Create a repository
    card: {Name: body.name args.input.name, Private: body.private, Visibility: body.visibility args.input.visibility}
    match:
      - POST (/user|$org)/repos $repo/generate
      - mutation createRepository cloneTemplateRepository
      - also POST /user/codespaces/{name}/publish
  github.repos.fork:
    description: Copy a repository into a fork
    match:
      - POST $repo/forks
  github.repos.update:
    description: Change a repository's name or settings
    match:
      - PATCH $repo $repo/properties/values
      - PUT $repo/topics
      - POST,DELETE $repo/autolinks[/{id}]
      - PUT,DELETE $repo/(immutable-releases|lfs)
      - mutation updateRepository[WebCommitSignoffSetting] updateTopics (accept|decline)TopicSuggestion
      - mutation setRepositoryCustomPropertyValues
  github.repos.visibility:
    description: Make a repository public or private
    match:
      - PATCH $repo with private visibility
  github.repos.archive:
    description: Archive a repository, or take it out of the archive
    match:
      - PATCH $repo with archived
      - mutation [un]archiveRepository
  github.repos.transfer:
    description: Hand a repository to another owner
    card: {New owner: body.new_owner}
    match:
      - POST $repo/transfer
  github.repos.delete:
    description: Delete a repository with all its code, issues and history
    match:
      - DELETE $repo
  github.migrations.manage:
    description: Export or import whole repositories
    why: An export holds every repository in it, with its issues and history.
    match:
      - GET,POST,DELETE (/user|$org)/migrations[$more]
      - GET,PUT,PATCH,DELETE $repo/import[$more]
      - mutation abort(QueuedMigrations|RepositoryMigration) start(Organization|Repository)Migration
      - mutation createMigrationSource createAttributionInvitation (grant|revoke)[EnterpriseOrganizations]MigratorRole

  # Issues
  github.issues.read:
    description: Read issues, their comments, labels and milestones
    default: ALWAYS
    match:
      - GET $repo/(issues|labels|milestones|assignees)[$more] [/user|$org]/issues ($repo|$org)/issue-types
      - GET $org/issue-fields $repo/comments[$more]
  github.issues.create:
    description: Open an issue
    card: &titled {Title: body.title args.input.title, Text: body.body args.input.body}
    match:
      - POST $repo/issues
      - mutation createIssue convertProjectCardNoteToIssue convertProjectV2DraftIssueItemToIssue
  github.issues.update:
    description: Edit, close, reopen, assign or link an issue
    card: {State: body.state, Title: body.title args.input.title, Text: body.body args.input.body}
    match:
      - PATCH $issue $issue/sub_issues/priority
      - POST,DELETE $issue/(assignees|sub_issue|sub_issues) $issue/(dependencies/blocked_by|relates_to)[/{id}]
      - POST,PUT,DELETE $issue/issue-field-values[/{id}]
      - POST $issue/suggestions/{id}/(approve|dismiss)
      - mutation (update|close|reopen|pin|unpin)Issue updateIssueIssueType setIssueStatus unmarkIssueAsDuplicate
      - mutation (add|remove)(BlockedBy|RelatesTo|SubIssue|CloseIssueReferences) reprioritizeSubIssue deleteLinkedBranch
      - mutation addAssigneesToAssignable removeAssigneesFromAssignable replaceActorsForAssignable
      - mutation (create|update|set|delete)IssueFieldValue (apply|reject)PendingIssueSuggestions
      - also POST $repo/pulls with issue
  github.issues.label:
    description: Put labels on an issue or pull request, or take them off
    match:
      - POST,PUT,DELETE $issue/labels[/{name...}]
      - PATCH $issue with labels
      - mutation addLabelsToLabelable (remove|clear)LabelsFromLabelable
      - mutation updateIssue updatePullRequest with input.labelIds input.labels
      - also POST $repo/issues with labels
      - also mutation createIssue with input.labelIds input.issueTemplate
  github.issues.transfer:
    description: Move an issue to another repository
    match:
      - mutation transferIssue
  github.issues.delete:
    description: Delete an issue for good
    match:
      - mutation deleteIssue
  github.labels.write:
    description: Create, change or delete labels, milestones, and issue types and fields
    match:
      - POST,PATCH,DELETE $repo/labels[/{name...}] $repo/milestones[/{id}]
      - POST,PUT,PATCH,DELETE $org/issue-(types|fields)[/{id}]
      - mutation (create|update|delete)(Label|IssueType|IssueField)
  github.comments.create:
    description: Comment on an issue, pull request or commit
    card: &text {Comment: body.body args.input.body}
    match:
      - POST $issue/comments $repo/commits/{sha}/comments
      - mutation addComment
  github.comments.update:
    description: Edit or pin a comment
    card: *text
    match:
      - PATCH $repo[/issues|/pulls]/comments/{id}
      - PUT,DELETE $repo/issues/comments/{id}/pin
      - mutation update(IssueComment|PullRequestReviewComment) [un]pinIssueComment
  github.comments.delete:
    description: Delete a comment
    match:
      - DELETE $repo[/issues|/pulls]/comments/{id}
      - mutation delete(IssueComment|PullRequestReviewComment)
  github.reactions.write:
    description: Add or remove an emoji reaction or an upvote
    match:
      - POST,DELETE $repo/(issues|[issues/|pulls/]comments|releases)/{id}/reactions[/{reaction_id}]
      - mutation (add|remove)(Reaction|Upvote)
  github.moderation.read:
    description: See who is blocked and where interaction is limited
    default: ALWAYS
    match:
      - GET (/user|$org)/blocks[/{blocked}] (/user|$org|$repo)/interaction-limits ($org|$repo)/interaction-limits$more
  github.moderation.write:
    description: Lock a conversation, hide a comment, block someone or limit who may take part
    match:
      - PUT,DELETE $issue/lock (/user|$org)/blocks/{blocked} (/user|$org|$repo)/interaction-limits
      - PUT,PATCH,DELETE ($org|$repo)/interaction-limits$more
      - mutation [un]lockLockable [un]minimizeComment set(Organization|Repository|User)InteractionLimit
      - mutation (add|remove)PullRequestCreationCapBypassUsers [un]archivePullRequest

  # Pull requests
  github.pulls.read:
    description: Read pull requests, their changes and reviews
    default: ALWAYS
    match:
      - GET $repo/pulls[/{number}[$more]] $repo/stacks[/{id}]
  github.pulls.create:
    description: Open a pull request
    card:
      Title: body.title args.input.title
      From: body.head args.input.headRefName
      Into: body.base args.input.baseRefName
      Text: body.body args.input.body
    match:
      - POST $repo/pulls
      - mutation (create|revert)PullRequest
  github.pulls.update:
    description: Edit, close or reopen a pull request, or ask for reviews
    card: *titled
    match:
      - PATCH $pull
      - POST,DELETE $pull/requested_reviewers[/rerequest]
      - POST $repo/stacks[/{id}/(add|unstack)]
      - mutation (update|close|reopen|dequeue)PullRequest convertPullRequestToDraft markPullRequestReadyForReview
      - mutation disablePullRequestAutoMerge requestReviews[ByLogin] rerequestReviews requestCopilotCodeReview
  github.pulls.merge:
    description: Merge a pull request or a branch, now or once its checks pass
    card:
      Commit: body.sha body.expected_head_sha args.input.expectedHeadOid
      Method: body.merge_method args.input.mergeMethod
      Into: body.base args.input.base
    match:
      - PUT $pull/(merge|merge-async)
      - POST $repo/(merges|merge-upstream)
      - mutation mergePullRequest mergeBranch enablePullRequestAutoMerge enqueuePullRequest
      # These merge the base into the head, and any branch can be the head of a pull request.
      - PUT $pull/update-branch
      - mutation updatePullRequestBranch
      # A deployment first merges the default branch into its ref, unless it is told not to.
      - also POST $repo/deployments when has(query.auto_merge) || !has(body.auto_merge) || body.auto_merge != false
      - also mutation createDeployment when !has(args.input.autoMerge) || args.input.autoMerge != false
  github.reviews.write:
    description: Review a pull request, or comment on its code
    card: &review {Verdict: body.event args.input.event, File: body.path args.input.path, Text: body.body args.input.body}
    match:
      - POST $pull/reviews[/{id}/events] $pull/comments[/{id}/replies]
      - PUT,DELETE $pull/reviews/{id}
      - mutation (add|submit|update|delete)PullRequestReview addPullRequestReview(Comment|Thread|ThreadReply)
      - mutation [un]resolveReviewThread [un]markFileAsViewed
  github.reviews.approve:
    description: Approve a pull request
    card: *review
    match:
      - POST $pull/reviews[/{id}/events] when has(query.event) || has(body.event) && !(body.event in ["COMMENT", "REQUEST_CHANGES"])
      - mutation (add|submit)PullRequestReview when has(args.input.event) && !(args.input.event in ["COMMENT", "REQUEST_CHANGES"])
  github.reviews.dismiss:
    description: Dismiss someone's review, so that it no longer blocks a merge
    match:
      - PUT $pull/reviews/{id}/dismissals
      - mutation dismissPullRequestReview
  github.checks.read:
    description: Read the results of checks
    default: ALWAYS
    match:
      - GET $repo/check-(runs|suites)$more $repo/statuses/{ref...}
  github.checks.write:
    description: Report a check or a commit status, which can unblock a merge
    match:
      - POST $repo/check-(runs|suites) $repo/statuses/{sha...}
      - PATCH $repo/check-runs/{id} $repo/check-suites/preferences
      - mutation (create|update)CheckRun createCheckSuite updateCheckSuitePreferences

  # Releases and deployments
  github.releases.read:
    description: Read releases and download their files
    default: ALWAYS
    match:
      - GET $repo/releases[$more] $repo/immutable-releases
  github.releases.write:
    description: Publish or edit a release, or upload its files
    card: {Tag: body.tag_name, Name: body.name query.name, Draft: body.draft, Notes: body.body}
    match:
      - POST $repo/releases[/{id}/assets]
      - PATCH $repo/releases[/assets]/{id}
  github.releases.delete:
    description: Delete a release or one of its files
    match:
      - DELETE $repo/releases[/assets]/{id}
  github.packages.read:
    description: Read packages, their versions and attestations
    default: ALWAYS
    why: Attestations are looked up in bulk by POST.
    match:
      - GET (/user|$user|$org)/(packages[$more]|docker/conflicts) ($repo|$user|$org)/attestations$more $org/artifacts$more
      - POST ($user|$org)/attestations/bulk-list
  github.packages.write:
    description: Restore a package, or record an attestation or where an artifact is
    match:
      - POST (/user|$user|$org)/packages$more $repo/attestations $org/artifacts/metadata$more
  github.packages.delete:
    description: Delete a package, a version or an attestation
    match:
      - DELETE (/user|$user|$org)/packages$more ($user|$org)/attestations$more
      - POST ($user|$org)/attestations/delete-request
      - mutation deletePackageVersion
  github.deployments.read:
    description: Read deployments, environments and the Pages site's state
    default: ALWAYS
    match:
      - GET $repo/(deployments|pages)[$more] $repo/environments[/{environment}]
      - GET $repo/environments/{environment}/(deployment-branch-policies|deployment_protection_rules)[$more]
  github.deployments.write:
    description: Start a deployment, report its state or delete it
    card: {Ref: body.ref, Environment: body.environment args.input.environment}
    match:
      - POST,DELETE $repo/deployments[/{id}[/statuses]]
      - mutation createDeployment[Status] deleteDeployment
  github.deployments.approve:
    description: Approve or reject a deployment or workflow run that waits for a person
    match:
      - POST $run/(approve|pending_deployments|deployment_protection_rule)
      - mutation (approve|reject)Deployments
  github.environments.write:
    description: Change or delete an environment and the rules that protect it
    match:
      - PUT,DELETE $repo/environments/{environment}
      - POST,PUT,DELETE $repo/environments/{environment}/(deployment-branch-policies|deployment_protection_rules)[/{id}]
      - mutation (create|update|delete|pin|reorder)Environment
  github.pages.write:
    description: Publish, change or take down a Pages site
    match:
      - POST,PUT,DELETE $repo/pages[$more]

  # Actions
  github.workflows.read:
    description: Read workflows, their runs, logs, artifacts, runners and settings
    default: ALWAYS
    match:
      - GET $repo/actions/(artifacts|concurrency_groups|runs|workflows)[$more] $repo/actions/(caches|jobs$more)
      - GET ($repo|$org)/actions/(permissions|policies|runners)[$more] ($repo|$org)/actions/(cache|oidc)$more
      - GET $org/actions/(hosted-runners|runner-groups)[$more]
  github.workflows.run:
    description: Start a workflow or run it again, with the repository's secrets
    card: {Workflow: params.workflow, Ref: body.ref, Inputs: body.inputs body.client_payload}
    caution: The workflow's code is not in the request. A new run uses whatever is pushed to its branch by then.
    match:
      - POST $repo[/actions/workflows/{workflow}]/dispatches $run/(rerun|rerun-failed-jobs) $repo/actions/jobs/{id}/rerun
      - POST $repo/check-(runs|suites)/{id}/rerequest
      - mutation rerequestCheckSuite
  github.workflows.cancel:
    description: Cancel a workflow run
    match:
      - POST $run/(cancel|force-cancel)
  github.workflows.delete:
    description: Delete workflow runs, logs, artifacts or caches
    match:
      - DELETE $run[/logs] $repo/actions/artifacts/{id} $repo/actions/caches[/{id}]
  github.workflows.configure:
    description: Turn workflows on or off, or change what they may do
    match:
      - PUT $repo/actions/workflows/{workflow}/(enable|disable)
      - POST,PUT,DELETE ($repo|$org)/actions/(cache$more|oidc$more|permissions[$more]|policies[/{id}])
      - PATCH $repo/actions/cache/usage-policy
      - also PUT $enterprise/actions/permissions[$more]
  github.runners.write:
    description: Add, change or remove the machines that run workflows
    match:
      - DELETE ($repo|$org)/actions/runners/{id}
      - POST,PUT,DELETE ($repo|$org)/actions/runners/{id}/labels[/{name}]
      - POST,PUT,PATCH,DELETE $org/actions/(hosted-runners|runner-groups)[$more]
      - also POST,PUT,PATCH,DELETE $enterprise/actions/(runners$more|(hosted-runners|runner-groups)[$more])
  github.secrets.read:
    description: List the names of secrets, never their values
    default: ALWAYS
    match:
      - GET ($repo|$org)/(actions|agents|codespaces|dependabot)/secrets[$more] /user/codespaces/secrets[$more]
      - GET $repo/environments/{environment}/secrets[$more] $repo/(actions|agents)/organization-secrets
      - GET $org/private-registries[$more]
  github.secrets.write:
    description: Set or delete a secret, or change which repositories get it
    match:
      - PUT,DELETE ($repo|$org)/(actions|agents|codespaces|dependabot)/secrets/{name}
      - PUT,DELETE ($org/(actions|agents|codespaces|dependabot)|/user/codespaces)/secrets/{name}/repositories[/{id}]
      - PUT,DELETE ($repo/environments/{environment}|/user/codespaces)/secrets/{name}
      - POST,PATCH,DELETE $org/private-registries[/{name}]
  github.variables.reveal:
    description: Read the values of workflow variables
    why: Variables come back in plain text, and people put secrets in them.
    match:
      - GET (($repo|$org)/(actions|agents)|$repo/environments/{environment})/variables[$more]
      - GET $repo/(actions|agents)/organization-variables
  github.variables.write:
    description: Set or delete a workflow variable
    match:
      - POST,PUT,PATCH,DELETE (($repo|$org)/(actions|agents)|$repo/environments/{environment})/variables[$more]

  # People and access
  github.user.read:
    description: Read the signed-in account's profile
    default: ALWAYS
    match:
      - GET /user /user/(emails|public_emails|social_accounts|followers|following[/{username}])
      - query viewer
  github.users.read:
    description: Read other people's profiles and public keys
    default: ALWAYS
    match:
      - GET /users[/{username}] $user/(followers|following[/{other}]|hovercard|social_accounts|keys|gpg_keys|ssh_signing_keys)
      - GET /user/{account_id} when params.account_id.matches("^[^a-z]")
      - query user
  github.user.update:
    description: Change the signed-in account's profile, status or email addresses
    match:
      - PATCH /user /user/email/visibility
      - POST,DELETE /user/(emails|social_accounts)
      - mutation changeUserStatus
  github.collaborators.read:
    description: See who has access to a repository
    default: ALWAYS
    match:
      - GET $repo/(collaborators[$more]|invitations|teams) /user/repository_invitations
  github.collaborators.write:
    description: Give or take away access to a repository
    card: {Person: params.username, Permission: body.permission args.input.permission}
    match:
      - PUT,DELETE $repo/collaborators/{username} $team/repos/{owner}/{repo} $org/outside_collaborators/{username}
      - PATCH,DELETE ($repo/invitations|/user/repository_invitations)/{id}
      - mutation updateTeamsRepository removeOutsideCollaborator accessUserNamespaceRepository
      - also POST $org/repos with team_id
      - also POST $org/teams with repo_names
      - also POST $repo/transfer with team_ids
      - also mutation createRepository with input.teamId
  github.orgs.read:
    description: Read organizations, their members, teams and settings
    default: ALWAYS
    match:
      - GET $org /organizations (/user|$user)/orgs /user/teams /user/memberships/orgs[/{org}] $org/teams $team[$more]
      - GET $org/(members|public_members)[/{username}] $org/(memberships/{username}|outside_collaborators|failed_invitations)
      - GET $org/(invitations|organization-roles)[$more] $org/(security-managers|organization-fine-grained-permissions)
      - GET $org/(properties|insights|settings/network-settings)$more $org/settings/(immutable-releases|network-configurations)[$more]
      - query organization
  github.members.write:
    description: Invite or remove a member of an organization or team, or change a role
    card: {Person: params.username body.email body.invitee_id, Role: body.role}
    match:
      - PUT,DELETE ($org|$team)/(members|memberships)/{username} $org/public_members/{username}
      - POST,DELETE $org/invitations[/{id}]
      - PUT,DELETE $org/(organization-roles|security-managers)$more
      - PATCH /user/memberships/orgs/{org}
      - mutation addEnterpriseOrganizationMember (invite|remove)Enterprise(Admin|Member)
      - mutation cancelEnterprise(Admin|Member)Invitation acceptEnterprise(Administrator|Member)Invitation
      - mutation updateEnterprise(Administrator|OwnerOrganization)Role
      - POST,PATCH,DELETE $org/(custom-repository-roles|custom_roles)[/{id}]
      - POST $org/organization-roles
      - PATCH $org/organization-roles/{id} $team/team-sync/group-mappings
      - PATCH,DELETE $team/external-groups
      - POST,PUT,PATCH,DELETE /scim/v2/(organizations/{org}|enterprises/{enterprise})$more
      - also POST $org/teams with maintainers
  github.teams.write:
    description: Create, change or delete a team
    match:
      - POST $org/teams
      - PATCH,DELETE $team
      - mutation updateTeamReviewAssignment
  github.orgs.update:
    description: Change an organization's settings
    match:
      - PATCH $org
      - POST,PUT,PATCH,DELETE $org/properties$more $org/settings/(immutable-releases|network-configurations)[$more]
      - mutation updateOrganization(AllowPrivateRepositoryForking|WebCommitSignoff)Setting updateNotificationRestrictionSetting
      - mutation (create|update|delete|promote)RepositoryCustomProperty (add|approve|verify|delete)VerifiableDomain
      - mutation (create|update|delete)IpAllowListEntry updateIpAllowList[ForInstalledApps|UserLevelEnforcement]EnabledSetting
      - PATCH,DELETE $org/announcement
      - PATCH /organizations/{org_id}/org-properties/values
  github.orgs.delete:
    description: Delete an organization with all its repositories, or move it out of its enterprise
    match:
      - DELETE $org
      - mutation (remove|transfer)EnterpriseOrganization
  github.enterprise.manage:
    description: Read or change an enterprise's settings
    why: An enterprise's record holds its sign-in recovery codes.
    match:
      - GET,POST,PUT,PATCH,DELETE $enterprise$more
      - query enterprise enterprise(Administrator|Member)Invitation[ByToken]
      - mutation createEnterpriseOrganization (set|remove)EnterpriseIdentityProvider (add|remove)EnterpriseSupportEntitlement
      - mutation updateEnterprise(Profile|CopilotCodeReviewPolicy) updateEnterpriseTwoFactorAuthentication(DisallowedMethods|Required)Setting
      - mutation updateEnterprise(AllowPrivateRepositoryForking|DefaultRepositoryPermission|DeployKey|OrganizationProjects|RepositoryProjects)Setting
      - mutation updateEnterpriseMembersCan(ChangeRepositoryVisibility|CreateRepositories|DeleteIssues|DeleteRepositories)Setting
      - mutation updateEnterpriseMembersCan(InviteCollaborators|MakePurchases|UpdateProtectedBranches|ViewDependencyInsights)Setting
      # Enterprise Server.
      - GET,POST,PUT,PATCH,DELETE (/admin|/enterprise|/manage/v1)$more
      - PUT,DELETE $user/(site_admin|suspended)
  github.keys.read:
    description: List the account's and a repository's public keys
    default: ALWAYS
    match:
      - GET (/user/(keys|gpg_keys|ssh_signing_keys)|$repo/keys)[/{id}]
  github.keys.write:
    description: Add or remove an SSH, deploy or signing key, which gives access that outlasts this session
    match:
      - POST,DELETE (/user/(keys|gpg_keys|ssh_signing_keys)|$repo/keys)[/{id}]
  github.apps.read:
    description: List installed apps and the tokens that have access
    default: ALWAYS
    match:
      - GET /app /app/(installation-requests|installations[/{id}]) /apps/{slug} ($repo|$org|$user)/installation
      - GET $org/installations /user/installations[$more] $org/personal-access-(tokens|token-requests)[$more]
  github.apps.write:
    description: Grant, suspend or revoke the access of an app or a token
    match:
      - PUT,DELETE /app/installations/{id}[/suspended] /user/installations$more
      - DELETE /applications/{client_id}/(grant|token) /installation/token
      - POST $org/personal-access-(tokens|token-requests)[/{id}] /credentials/revoke
      - POST,DELETE $org/credential-authorizations$more
      - DELETE /applications/grants/{id} /authorizations/{id}
  github.tokens.create:
    description: Get a new token or recovery code
    default: DENY
    why: The sandbox would hold a credential, and could use it without the gate.
    match:
      - POST /app/installations/{id}/access_tokens /app-manifests/{code}/conversions
      - PATCH /applications/{client_id}/token[/scoped]
      - POST ($repo|$org|$enterprise)/actions/runners/(registration-token|remove-token|generate-jitconfig)
      - mutation regenerateEnterpriseIdentityProviderRecoveryCodes regenerateVerifiableDomainToken
      - nested tempCloneToken recoveryCodes
      # With these, gh gets the tokens of a codespace's tunnel.
      - GET /user/codespaces/{name} with internal refresh
      - POST /authorizations /admin/users/{username}/authorizations
      - PUT /authorizations/clients$more
      - PATCH /authorizations/{id}
      - GET /manage/v1/config/settings
  github.webhooks.reveal:
    description: Read webhooks' addresses and what was sent to them
    why: A webhook's address is often its secret.
    match:
      - GET ($repo|$org)/hooks[$more] /app/hook$more
      - also GET /admin/hooks[/{id}]
  github.webhooks.write:
    description: Add, change or remove a webhook, which sends events to an outside address
    card: {Address: body.config.url body.url, Events: body.events}
    match:
      - POST,PATCH,DELETE ($repo|$org)/hooks[$more] /app/hook$more
      - also POST,PATCH,DELETE /admin/hooks[$more]

  # Security
  github.security.read:
    description: Read code scanning and dependency alerts, and security settings
    default: ALWAYS
    match:
      - GET ($repo|$org)/code-scanning$more $repo/(code-quality|dependency-graph)$more $org/code-security$more
      - GET ($repo|$org)/(dependabot/alerts|security-advisories) $repo/(dependabot/alerts|security-advisories)/{id}
      - GET $repo/(automated-security-fixes|vulnerability-alerts|private-vulnerability-reporting|code-security-configuration)
      - GET $org/(dependabot/repository-access|campaigns[/{id}])
  github.secret_scanning.reveal:
    description: Read the leaked secrets that scanning has found
    why: An alert holds the secret itself.
    match:
      - GET ($repo|$org)/secret-scanning$more
      - PATCH $repo/secret-scanning/alerts/{number}
      - also GET $enterprise/secret-scanning/alerts
  github.alerts.write:
    description: Dismiss, reopen or report a security alert or advisory
    match:
      - PATCH $repo/(code-scanning|dependabot|secret-scanning)/alerts/{number}
      - POST $repo/code-scanning/(alerts/{number}/autofix|sarifs|codeql/variant-analyses) $repo/dependency-graph/snapshots
      - DELETE $repo/code-scanning/(analyses|codeql/databases)/{id}
      - POST,PATCH $repo/security-advisories[$more]
      - POST,PATCH,DELETE $org/campaigns[/{id}]
      - mutation dismissRepositoryVulnerabilityAlert
      - POST,PATCH,DELETE $repo/dismissal-requests$more
  github.security.write:
    description: Turn security scanning on or off, or bypass push protection
    match:
      - PUT,DELETE $repo/(automated-security-fixes|vulnerability-alerts|private-vulnerability-reporting)
      - PATCH $repo/(code-scanning/default-setup|code-quality/setup) ($repo|$org)/code-scanning/ai-scan
      - PATCH $repo with security_and_analysis
      - POST,PATCH,DELETE ($repo|$org)/secret-scanning/custom-patterns[/{id}] $org/secret-scanning/pattern-configurations
      - POST $repo/secret-scanning/push-protection-bypasses $org/{product}/(enable_all|disable_all)
      - POST,PUT,PATCH,DELETE $org/code-security$more $org/dependabot/repository-access[/default-level]
      - PATCH,DELETE $repo/bypass-(requests|responses)$more

  # The rest
  github.discussions.write:
    description: Start, answer, edit or close a discussion
    card: *titled
    match:
      - mutation (create|update|close|reopen)Discussion (add|update)DiscussionComment addDiscussionPollVote
      - mutation [un]markDiscussionCommentAsAnswer
      - also POST $repo/releases with discussion_category_name
      - also PATCH $repo/releases/{id} with discussion_category_name
  github.discussions.delete:
    description: Delete a discussion or a comment in one
    match:
      - mutation deleteDiscussion[Comment]
  github.projects.read:
    description: Read project boards
    default: ALWAYS
    match:
      - GET ($org|$user)/projectsV2[$more]
  github.projects.write:
    description: Create or change a project board, its fields or its items
    match:
      - POST,PATCH,DELETE ($org|$user)/projectsV2/{project}$more
      - mutation (create|update)ProjectV2[Field|StatusUpdate|View] copyProjectV2 createProjectV2IssueField
      - mutation addProjectV2(DraftIssue|ItemById) [un]archiveProjectV2Item clearProjectV2ItemFieldValue
      - mutation updateProjectV2(Collaborators|DraftIssue|ItemFieldValue|ItemPosition) [un]markProjectV2AsTemplate
      - mutation deleteProjectV2(Field|Item|StatusUpdate|View|Workflow) (linkProjectV2To|unlinkProjectV2From)(Repository|Team)
      - mutation (create|update|clone|import)Project (add|update|move|delete)Project(Card|Column)
      - mutation linkRepositoryToProject unlinkRepositoryFromProject
      - also mutation createIssue updateIssue updatePullRequest with input.projectIds input.projectV2Ids
  github.projects.delete:
    description: Delete a project board
    match:
      - mutation deleteProject[V2]
  github.gists.read:
    description: Read gists
    default: ALWAYS
    match:
      - GET /gists[$more] $user/gists
  github.gists.write:
    description: Publish, change or delete a gist, which anyone with its link can read
    card: {Public: body.public, Files: body.files}
    match:
      - POST,PATCH,DELETE /gists[/{id}[/forks|/comments[/{comment_id}]]]
  github.activity.read:
    description: Read notifications, events, stars and subscriptions
    default: ALWAYS
    match:
      - GET /notifications[$more] $repo/(notifications|subscription) [$repo|$org|/networks/{owner}/{repo}]/events
      - GET $user/(events|received_events)[$more] (/user|$user)/(starred|subscriptions) /user/starred/{owner}/{repo}
  github.activity.write:
    description: Star, watch or follow, or mark notifications as read
    match:
      - PUT,PATCH,DELETE /notifications[$more] $repo/(notifications|subscription)
      - PUT,DELETE /user/starred/{owner}/{repo} /user/following/{username} /gists/{id}/star
      - mutation (add|remove)Star [un]follow(User|Organization) updateSubscription
      - mutation (create|update|delete)UserList updateUserListsForItem
  github.feeds.reveal:
    description: List the account's private feeds
    why: A private feed's address holds a token.
    match:
      - GET /feeds
  github.codespaces.read:
    description: List codespaces
    default: ALWAYS
    match:
      - GET (/user|$repo|$org[/members/{username}])/codespaces $repo/codespaces/(devcontainers|machines|new|permissions_check)
      - GET /user/codespaces/{name}[/machines|/exports/{id}] when params.name != "secrets"
  github.codespaces.write:
    description: Create, start, publish or delete a codespace, which is billed
    match:
      - POST (/user|$repo|$pull)/codespaces /user/codespaces/{name}/(exports|publish|start|stop)
      - PATCH,DELETE /user/codespaces/{name}
      - POST,PUT,DELETE $org/members/{username}/codespaces$more $org/codespaces/access[/selected_users]
  github.copilot.read:
    description: Read Copilot's seats, settings, spaces and tasks
    default: ALWAYS
    match:
      - GET ($repo|$org)/copilot$more $org/members/{username}/copilot ($org|$user)/copilot-spaces[$more]
      - GET /agents[/repos/{owner}/{repo}]/tasks[/{id}]
  github.copilot.write:
    description: Give Copilot a task, or change its seats, settings or spaces
    match:
      - POST /agents/repos/{owner}/{repo}/tasks
      - POST,PUT,DELETE $org/copilot$more ($org|$user)/copilot-spaces[$more]
      - mutation updateOrganizationCopilotCodeReview(Policy|RunnerConfiguration|Settings) updateRepositoryCopilotCodeReviewSettings
      - also POST $repo/issues $issue/assignees when $copilot
      - also PATCH $issue $repo/dependabot/alerts/{number} when $copilot
      - also mutation (create|update)Issue addAssigneesToAssignable replaceActorsForAssignable with input.agentAssignment
  github.billing.read:
    description: Read usage, budgets and purchases
    default: ALWAYS
    match:
      - GET ($org|$user)/settings/billing$more /user/marketplace_purchases[/stubbed] /marketplace_listing$more
  github.billing.write:
    description: Change a budget, or start or end a paid sponsorship
    match:
      - POST,PATCH,DELETE $org/settings/billing$more
      - mutation createSponsors(Listing|Tier|hip|hips) (publish|retire)SponsorsTier cancelSponsorship
      - mutation updateSponsorshipPreferences updatePatreonSponsorability
  github.meta.read:
    description: Read GitHub's public reference data and the rate limit, or render Markdown
    default: ALWAYS
    why: Rendering Markdown is a POST that stores nothing.
    match:
      - GET / /(meta|rate_limit|versions|zen|octocat|emojis) /(advisories|licenses|codes_of_conduct|gitignore/templates)[/{id}]
      - POST /markdown[/raw]
      - query rateLimit meta license[s] code[s]OfConduct topic sponsorables security(Advisories|Advisory|Vulnerabilities)
      - query marketplace(Categories|Category|Listing|Listings)
