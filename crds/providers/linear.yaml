displayName: Linear
urls: [https://api.linear.app/*]
otherUrls: [https://uploads.linear.app/*]
auth:
  headers: {Authorization: "Bearer {access_token}"}
  variants: [{prefix: lin_api_, headers: {Authorization: "{access_token}"}}]
# The OAuth endpoints on the same host take these in a form.
credentialPlaces: {parameters: [access_token, refresh_token, client_secret]}
env: [LINEAR_API_KEY]
with:
  # A personal API key goes without "Bearer".
  credential: [{env: LINEAR_API_KEY, auth: {headers: {Authorization: "{access_token}"}}}, {env: LINEAR_ACCESS_TOKEN}]
oauth:
  authorizeUrl: https://linear.app/oauth/authorize
  tokenUrl: https://api.linear.app/oauth/token
  scopes: [read, write]
  scopeSeparator: ","
  authorizeParameters: {actor: user}
graphql: /graphql
# The SDK selects these with every user and team, so they are masked. Under an alias, which hides them, they ask.
mask: [calendarHash, inviteHash]
define:
  write: (Create|Update|Delete)
resource: ["team {team}"]

lookups:
  team:
    for: ["mutation issue[Batch](Create|Update)"]
    from: {id: args.input.teamId args.input.issues.teamId}
    graphql: "query($id: String!) { team(id: $id) { key name } }"
    read: {team: data.team.key, name: data.team.name}
    card: {Team: "{name} ({team})"}
  issue:
    for: ["mutation issue(Update|BatchUpdate|Delete|Archive|Unarchive|AddLabel|RemoveLabel)", mutation (comment|attachment)Create]
    from: {id: args.id args.ids args.input.issueId}
    graphql: "query($id: String!) { issue(id: $id) { identifier title team { key } } }"
    read: {issue: data.issue.identifier, title: data.issue.title, team: data.issue.team.key}
    card: {Issue: "{issue} {title}"}
  project:
    for: [mutation project(Update|Delete|Archive)]
    from: {id: args.id}
    graphql: "query($id: String!) { it: project(id: $id) { name: name } }"
    read: {name: data.it.name}
    card: {Project: "{name}"}
  document:
    for: [mutation document(Update|Delete)]
    from: {id: args.id}
    graphql: "query($id: String!) { it: document(id: $id) { name: title } }"
    read: {name: data.it.name}
    card: {Document: "{name}"}
  initiative:
    for: [mutation initiative(Update|Delete)]
    from: {id: args.id}
    graphql: "query($id: String!) { it: initiative(id: $id) { name: name } }"
    read: {name: data.it.name}
    card: {Initiative: "{name}"}
  customer:
    for: [mutation customerDelete]
    from: {id: args.id}
    graphql: "query($id: String!) { it: customer(id: $id) { name: name } }"
    read: {name: data.it.name}
    card: {Customer: "{name}"}
  comment:
    for: [mutation commentDelete]
    from: {id: args.id}
    graphql: "query($id: String!) { it: comment(id: $id) { name: body } }"
    read: {name: data.it.name}
    card: {Comment: "{name}"}
  deleted_team:
    for: [mutation teamDelete]
    from: {id: args.id}
    graphql: "query($id: String!) { team(id: $id) { key name } }"
    read: {team: data.team.key, name: data.team.name}
    card: {Team: "{name} ({team})"}

coverage:
  source: "The documents in `@linear/sdk`"
  operations: 501 of 506
  writes: 346 of 346
notes:
  - >-
    An API key (`lin_api_`) goes out without `Bearer`.
  - >-
    A query can walk from its root field to anything that the token may read, so limit reads by the token's scope.
  - >-
    A query that selects `clientSecret` is `linear.tokens.create`. One that selects a webhook's `secret`, or a masked
    field under an alias, is `linear.admin.inspect`. GraphQL that the gate cannot read is denied by default, and a
    WebSocket is refused.

actions:
  # Issues
  linear.issues.read:
    description: Read and search issues
    default: ALWAYS
    match:
      - query issue[s] issueSearch searchIssues semanticSearch issue(VcsBranch|FigmaFileKey)Search issueRelation[s]
      - query issuePriorityValues issue(FilterSuggestion|RepositorySuggestions|TitleSuggestionFromCustomerRequest)
  linear.issues.create:
    description: Create an issue
    card: &titled {Title: args.input.title args.input.name, Text: args.input.description args.input.content}
    match:
      - mutation issue[Batch]Create
  linear.issues.update:
    description: Edit, assign, move, label or link an issue
    card: {Issue: args.id args.ids, Changes: args.input}
    match:
      - mutation issue[Batch]Update issue(Add|Remove)Label issueRelation$write issue(Subscribe|Unsubscribe|Reminder)
      - mutation issueExternalSyncDisable
  linear.issues.archive:
    description: Archive an issue, or bring it back
    match:
      - mutation issue(Archive|Unarchive)
  linear.issues.delete:
    description: Delete an issue
    match:
      - mutation issueDelete
      - mutation issue[Batch]Update with input.trashed
      - mutation issueArchive with trash
  linear.issues.import:
    description: Import issues from another tracker, or undo an import
    why: The checks before an import call the other tracker.
    match:
      - mutation issueImport(Create(Asana|CSVJira|Clubhouse|Github|Jira)|Delete|Process|Update) jiraProjectBatchMigrate
      - query issueImport(CheckCSV|CheckSync|JqlCheck)
  linear.comments.read:
    description: Read comments
    default: ALWAYS
    match:
      - query comment[s]
  linear.comments.create:
    description: Post a comment
    card: &comment {Issue: args.input.issueId, Comment: args.input.body}
    match:
      - mutation commentCreate
      - mutation attachmentCreate with input.commentBody input.commentBodyData
  linear.comments.update:
    description: Edit or resolve a comment
    card: *comment
    match:
      - mutation comment(Update|Resolve|Unresolve)
  linear.comments.delete:
    description: Delete a comment
    match:
      - mutation commentDelete
  linear.reactions.write:
    description: Add or remove an emoji reaction
    match:
      - mutation reaction(Create|Delete)
  linear.attachments.read:
    description: Read the links and files attached to issues and projects
    default: ALWAYS
    match:
      - query attachment[s|Issue|Sources|sForURL] entityExternalLink
      - GET https://uploads.linear.app/{file...}
  linear.attachments.write:
    description: Attach, change or remove a link, or upload a file
    match:
      - mutation (attachment|entityExternalLink)$write attachmentSyncToSlack (fileUpload|importFileUpload|imageUploadFromUrl)
      - mutation attachmentLink(Discord|Front|GitHubIssue|GitHubPR|GitLabMR|Intercom|JiraIssue|Salesforce|Slack|URL|Zendesk)
  linear.files.delete:
    description: Delete an uploaded file for good
    match:
      - mutation fileUploadDangerouslyDelete
  linear.labels.read:
    description: Read labels, statuses and templates
    default: ALWAYS
    match:
      - query (issue|project|initiative)Label[s] workflowState[s] projectStatus[es] template[s|Search|sForIntegration] emoji[s]
  linear.labels.write:
    description: Create, change or delete a label, status, template or emoji
    match:
      - mutation (issue|project|initiative)Label(Create|Update|Delete|Restore|Retire) template$write emoji(Create|Delete)
      - mutation (workflowState|projectStatus)(Create|Update|Archive) projectStatusUnarchive

  # Planning
  linear.projects.read:
    description: Read projects, their milestones and updates
    default: ALWAYS
    match:
      - query project[Milestone|Relation|Update][s] searchProjects projectFilterSuggestion
  linear.projects.create:
    description: Create a project
    card: *titled
    match:
      - mutation projectCreate
  linear.projects.update:
    description: Change a project or its milestones, or post an update on it
    card: {Project: args.id args.input.projectId, Changes: args.input}
    match:
      - mutation project(Update|Unarchive|AddLabel|RemoveLabel|ExternalSyncDisable) project(Milestone|Relation|Update)$write
      - mutation projectMilestoneMove projectUpdate(Archive|Unarchive) createProjectUpdateReminder
  linear.projects.delete:
    description: Delete or archive a project
    match:
      - mutation project(Delete|Archive)
      - mutation projectUpdate with input.trashed
  linear.cycles.read:
    description: Read cycles
    default: ALWAYS
    match:
      - query cycle[s]
  linear.cycles.write:
    description: Create, change, shift or archive cycles
    match:
      - mutation cycle(Create|Update|Archive|ShiftAll|StartUpcomingCycleToday) teamCyclesDelete
  linear.initiatives.read:
    description: Read initiatives and roadmaps
    default: ALWAYS
    match:
      - query initiative[Relation|ToProject|Update][s] initiativeFilterSuggestion roadmap[ToProject][s]
  linear.initiatives.write:
    description: Create or change an initiative or roadmap, or post an update on it
    card: *titled
    match:
      - mutation (initiative[Update]|roadmap)(Create|Update|Archive|Unarchive) initiative(Add|Remove)Label
      - mutation (initiativeRelation|initiativeToProject|roadmapToProject)$write createInitiativeUpdateReminder
  linear.initiatives.delete:
    description: Delete an initiative or roadmap
    match:
      - mutation (initiative|roadmap)Delete
      - mutation initiativeUpdate with input.trashed
  linear.documents.read:
    description: Read and search documents
    default: ALWAYS
    match:
      - query document[s|ContentHistory] searchDocuments
  linear.documents.write:
    description: Create, edit or restore a document
    card: *titled
    match:
      - mutation document(Create|Update|Unarchive)
  linear.documents.delete:
    description: Delete a document
    match:
      - mutation documentDelete
      - mutation documentUpdate with input.trashed
  linear.sharing.write:
    description: Change who can see an issue or a document
    match:
      - mutation (issue|document)(Share|Unshare) documentUpdate(General|Workspace)Access
      - also mutation issue[Batch]Update with input.inheritsSharedAccess
  linear.releases.read:
    description: Read releases, their notes and pipelines
    default: ALWAYS
    match:
      - query release[Note|Pipeline|Stage][s] releaseSearch issueToRelease[s] (latestRelease|recentReleases|releasePipeline)ByAccessKey
  linear.releases.write:
    description: Create, change, complete or delete a release or its pipeline
    match:
      - mutation release[Note|Pipeline]$write release[Pipeline|Stage](Archive|Unarchive) releaseStage(Create|Update)
      - mutation release(Complete|Sync|UpdateByPipeline)[ByAccessKey] issueToRelease(Create|Delete|DeleteByIssueAndRelease)
  linear.customers.read:
    description: Read customers and their requests
    default: ALWAYS
    match:
      - query customer[Need|Tier][s] customerStatus[es]
  linear.customers.write:
    description: Create or change a customer or a request
    match:
      - mutation customer(Create|Update|Upsert|Unsync) customer(Status|Tier)$write
      - mutation customerNeed(Create|CreateFromAttachment|Update|Archive|Unarchive)
  linear.customers.delete:
    description: Delete or merge a customer, or delete a request
    match:
      - mutation customer(Delete|Merge|NeedDelete)
  linear.agents.read:
    description: Read agent sessions, activities and skills
    default: ALWAYS
    match:
      - query agent(Activity|Activities|Session[s]|Skill[s])
  linear.agents.write:
    description: Start or report on an agent session, or change a skill
    match:
      - mutation agentActivityCreate agentSession(CreateOnComment|CreateOnIssue|Update|UpdateExternalUrl) agentSkill$write
      - also mutation issue(Create|Update|BatchUpdate) with input.delegateId

  # People and settings
  linear.viewer.read:
    description: Read the signed-in account's profile, inbox, views and favorites
    default: ALWAYS
    match:
      - query viewer userViewPreferences notification[Subscription][s] inboxNotifications favorite[s]
      - query customView[s|HasSubscribers]
  linear.viewer.update:
    description: Change the signed-in account's inbox, views, favorites or preferences
    match:
      - mutation notification(Update|Archive|Unarchive|(Archive|MarkRead|MarkUnread|Snooze|Unsnooze)All) inboxNotificationUpdate
      - mutation (notificationSubscription|favorite|customView|viewPreferences)$write pushSubscription(Create|Delete)
      - mutation notificationCategoryChannelSubscriptionUpdate user(FlagUpdate|SettingsUpdate|SettingsFlagsReset) emailUnsubscribe
      - query pushSubscriptionTest
    why: pushSubscriptionTest is a query that sends a notification.
  linear.users.read:
    description: Read people and the workspace's details
    default: ALWAYS
    match:
      - query user[s] externalUser[s] organization[Exists] applicationInfo rateLimitStatus quotas usageAlert[s]
      - query workspace(PinnedResources|ResourceSections)
  linear.users.write:
    description: Invite, suspend or sign out a person, or change a role or profile
    match:
      - mutation user(Update|ChangeRole|Suspend|Unsuspend|RevokeSession|RevokeAllSessions|UnlinkFromIdentityProvider)
      - mutation organizationInvite$write resendOrganizationInvite[ByEmail] teamMembership$write
      - mutation logout[Session|AllSessions|OtherSessions]
  linear.teams.read:
    description: Read teams, their members and schedules
    default: ALWAYS
    match:
      - query team[Membership][s] administrableTeams team(PinnedResources|ResourceSections) timeSchedule[s]
      - query triageResponsibilit(y|ies) slaConfigurations
  linear.teams.write:
    description: Create a team, or change its settings and automations
    match:
      - mutation team(Create|Update|Unarchive|KeyDelete) (team|workspace)(PinnedResource|ResourceSection)$write
      - mutation (timeSchedule|triageResponsibility|gitAutomationState|gitAutomationTargetBranch)$write
      - mutation timeSchedule(UpsertExternal|RefreshIntegrationSchedule)
  linear.teams.delete:
    description: Delete a team with all its issues
    match:
      - mutation teamDelete
  linear.workspace.update:
    description: Change the workspace's settings or plan
    match:
      - mutation organization(Update|DomainDelete|StartTrial|StartTrialForPlan|CancelDelete)
  linear.workspace.export:
    description: Export the workspace's issues as a file
    match:
      - mutation createCsvExportReport
  linear.workspace.delete:
    description: Delete the whole workspace
    match:
      - mutation organizationDelete[Challenge]
  linear.admin.inspect:
    description: Read webhooks, intake addresses, integrations, invitations, sessions and the audit log
    why: A webhook comes with its signing secret, and settings come with private feed addresses.
    match:
      - query webhook[s] emailIntakeAddress[es] integration[s|HasScopes|Template|Templates|sSettings] archivedIntegrations
      - query organizationInvite[s] (authentication|user)Sessions userSettings audit(Entries|EntryTypes) jiraProject[s]
      - nested secret
      - aliased calendarHash inviteHash
  linear.webhooks.write:
    description: Add, change or remove a webhook or an email intake address
    card: {Address: args.input.url, Events: args.input.resourceTypes}
    match:
      - mutation (webhook|emailIntakeAddress)$write webhookRotateSecret emailIntakeAddress(Rotate|RefreshSesDomainStatus)
  linear.integrations.write:
    description: Connect, change or remove an integration with another service
    match:
      - mutation integration(Archive|Delete|Request|TemplateCreate|TemplateDelete|sSettingsCreate|sSettingsUpdate)
      - mutation integration(Discord|Figma|Front|Gong|GoogleSheets|JiraPersonal|Loom|Salesforce|SentryConnect|Zendesk)
      - mutation integrationGitHub(EnterpriseServerConnect|Personal) integrationMicrosoft(PersonalConnect|Teams)
      - mutation integrationGithub(CommitCreate|Connect|ImportConnect|ImportRefresh|RemoveCodeAccess)
      - mutation integrationGitlab(Connect|Rotate|TestConnection|UpdateRotationSettings|UpdateToken)
      - mutation integrationIntercom[Delete|SettingsUpdate] integrationAsksConnectChannel airbyteIntegrationConnect
      - mutation integrationSlack[Asks|CustomViewNotifications|CustomerChannelLink|ImportEmojis|Personal|Post|ProjectPost]
      - mutation integrationSlack(OrAsksUpdateSlackTeamName|OrgProjectUpdatesPost) refreshGoogleSheetsData
      - mutation user(DiscordConnect|ExternalUserDisconnect)
      - POST /oauth/revoke
  linear.feedback.write:
    description: Write to Linear's support, or report an event to its analytics
    match:
      - mutation contactCreate trackAnonymousEvent
  linear.tokens.create:
    description: Sign in, or get a new token
    default: DENY
    why: The sandbox would hold a credential, and could use it without the gate.
    match:
      - mutation (emailToken|google|samlToken)UserAccountAuth emailUserAccountAuthChallenge
      - POST /oauth/token
      - nested clientSecret
