displayName: GitHub
urls: [https://api.github.com/*, https://uploads.github.com/*]
git: {urls: [https://github.com/*], username: x-access-token}
auth: {headers: {Authorization: "Bearer {access_token}"}}
env: [GITHUB_TOKEN, GH_TOKEN]
mounts: [/api/v3, /api/uploads, /api]
methodAliases: {PATCH: [POST]}
lowerCase: [owner, repo, org, username]
graphql: /graphql
define:
  repo: (/repos/{owner}/{repo}|/repositories/{repository_id})

actions:
  github.git.fetch:
    description: Clone or fetch a repository
    default: ALWAYS
    match:
      - fetch /{owner}/{repo}
  github.git.push:
    description: Push to a branch or tag, or delete one
    match:
      - push /{owner}/{repo}
  github.user.read:
    description: Read the signed-in account's profile
    default: ALWAYS
    match:
      - GET /user
      - query viewer
  github.repos.read:
    description: List repositories and read their details
    default: ALWAYS
    match:
      - GET /user/repos $repo
  github.issues.read:
    description: Read issues and their comments
    default: ALWAYS
    match:
      - GET $repo/issues[/{number}[/comments]]
  github.issues.create:
    description: Open an issue
    match:
      - POST $repo/issues
      - mutation createIssue
  github.comments.create:
    description: Comment on an issue or pull request
    match:
      - POST $repo/issues/{number}/comments
      - mutation addComment
  github.pulls.create:
    description: Open a pull request
    match:
      - POST $repo/pulls
      - mutation createPullRequest
  github.pulls.merge:
    description: Merge a pull request or a branch, now or once its checks pass
    match:
      - PUT $repo/pulls/{number}/merge
      - POST $repo/merges
      - mutation mergePullRequest mergeBranch enablePullRequestAutoMerge enqueuePullRequest
  github.repos.delete:
    description: Delete a repository with all its code, issues and history
    match:
      - DELETE $repo
