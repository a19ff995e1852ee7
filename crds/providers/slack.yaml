displayName: Slack
urls: [https://slack.com/api/*, https://files.slack.com/upload/v1/*, https://files.slack.com/files-pri/*,
  https://files.slack.com/files-tmb/*]
otherUrls: [https://www.slack.com/api/*, https://api.slack.com/api/*]
auth:
  headers: {Authorization: "Bearer {access_token}"}
  # The SDKs repeat the token in the form.
  body: [{field: token, value: "{access_token}", actions: ["*"]}]
credentialPlaces:
  parameters: [token]
  json: [token]
  paths: [/upload/v1/]
  handOuts: [{path: /api/files.getUploadURLExternal, field: upload_url}]
env: [SLACK_TOKEN, SLACK_BOT_TOKEN]
placeholder: xoxb-replaced_by_egress_proxy
oauth:
  authorizeUrl: https://slack.com/oauth/v2/authorize
  tokenUrl: https://slack.com/api/oauth.v2.access
  scopes: [channels:history, channels:read, chat:write, files:write, groups:history, groups:read, im:history, im:read,
    im:write, search:read, users:read]
  scopeParameter: user_scope
  scopeSeparator: ","
  pkce: false
  tokenAt: authed_user
  keep: {team_id: team.id, team_name: team.name}
  terminalErrors: [invalid_refresh_token, token_revoked]
# Slack goes by the method's name alone, so a GET can write.
methodAliases: {POST: [GET, HEAD]}
# A method ignores the arguments that it does not take, so a resource has every one that the request names.
resource:
  - "#{channel_name} ({channel}) and {subject}"
  - "#{channel_name} ({channel})"
  - "{channel} and {subject}"
  - "{channel}"
  - "file {file}"
  - "{subject}"

lookups:
  channel:
    for: [slack.messages.*, slack.reactions.write, slack.pins.write, slack.channels.*, slack.dm.open, "* /api/files.completeUploadExternal"]
    from: {channel: body.channel query.channel body.channel_id query.channel_id}
    path: /api/conversations.info?channel={channel}
    read: {channel_name: channel.name, person: channel.user, shared: channel.is_ext_shared}
    card: {Channel: "#{channel_name}", Direct message to: "{person}", Shared with outsiders: "{shared}"}
  subject:
    for:
      - slack.(messages|channels).*
      - slack.(canvases|lists|reminders|usergroups|admin.settings).write
      - "* /api/files.(completeUploadExternal|upload|remote.(share|remove))"
    from:
      subject: >-
        body.channels query.channels body.channel_ids query.channel_ids body.invite_id query.invite_id body.target_team
        query.target_team body.unfurl_id query.unfurl_id body.canvas_id query.canvas_id body.list_id query.list_id
        body.usergroup query.usergroup body.usergroup_id query.usergroup_id body.reminder query.reminder
        body.external_id query.external_id body.file query.file
  person:
    for: [slack.dm.open, slack.admin.users.write]
    from: {subject: body.users query.users body.user_id query.user_id body.user_ids query.user_ids}
  # Replies are in no channel's history, and a message that is in no thread is its own.
  deleted_message:
    for: ["* /api/chat.delete"]
    from: {channel: body.channel query.channel, ts: body.ts query.ts}
    path: /api/conversations.replies?channel={channel}&ts={ts}&limit=1
    read: {text: messages.0.text}
    card: {Deletes: "{text}"}
  file:
    for: ["* /api/files.(delete|sharedPublicURL|revokePublicURL)", "* /api/canvases.delete"]
    from: {file: body.file query.file body.canvas_id query.canvas_id}
    path: /api/files.info?file={file}
    read: {name: file.title file.name}
    card: {File: "{name}"}

coverage:
  source: "`@slack/web-api`"
  operations: 325 of 325
  writes: 220 of 220
notes:
  - >-
    A card names the channel if the token has `channels:read` or the like.
  - >-
    Socket Mode and RTM use a URL that holds its own credential, so asking for one is `slack.tokens.create`.
  - >-
    A workspace's own host name belongs to no app, and gets no credential.

actions:
  # Messages
  slack.messages.read:
    description: Read messages, threads, reactions and pins
    default: ALWAYS
    match:
      - POST /api/conversations.(history|replies) /api/chat.(getPermalink|scheduledMessages.list)
      - POST /api/reactions.(get|list) /api/(pins|bookmarks|stars).list
  slack.search.read:
    description: Search messages and files
    default: ALWAYS
    match:
      - POST /api/search.(messages|files|all) /api/assistant.search.(context|info)
  slack.messages.write:
    description: Post a message, now or later
    card: &message {Channel: body.channel query.channel, Thread: body.thread_ts, Message: body.text query.text body.markdown_text}
    match:
      - POST /api/chat.(postMessage|postEphemeral|meMessage|scheduleMessage|startStream|appendStream|stopStream)
      - POST /api/files.(completeUploadExternal|upload) with initial_comment blocks
      - also POST /api/files.(completeUploadExternal|upload|remote.share) with channel_id channels
  slack.messages.update:
    description: Edit a message or its link previews
    card: *message
    match:
      - POST /api/chat.(update|unfurl)
  slack.messages.delete:
    description: Delete a message
    card: {Channel: body.channel, Message: body.ts}
    match:
      - POST /api/chat.(delete|deleteScheduledMessage) /api/files.comments.delete
  slack.messages.mark:
    description: Mark messages as read, or save them for later
    match:
      - POST /api/conversations.mark /api/stars.(add|remove)
  slack.reactions.write:
    description: Add or remove an emoji reaction
    card: {Channel: body.channel, Emoji: body.name}
    match:
      - POST /api/reactions.(add|remove)
  slack.pins.write:
    description: Change a channel's pins, bookmarks or featured workflows
    match:
      - POST /api/pins.(add|remove) /api/bookmarks.(add|edit|remove) /api/workflows.featured.(add|remove|set)
  slack.dm.open:
    description: Open or close a direct conversation
    card: {With: body.users}
    match:
      - POST /api/conversations.(open|close)

  # Channels
  slack.channels.read:
    description: List channels and read their details and members
    default: ALWAYS
    match:
      - POST /api/conversations.(list|info|members|listConnectInvites|requestSharedInvite.list)
      - POST /api/users.conversations /api/workflows.featured.list
  slack.channels.create:
    description: Create a channel
    card: {Name: body.name, Private: body.is_private}
    match:
      - POST /api/[admin.|agents.]conversations.create /api/admin.conversations.createForObjects
  slack.channels.update:
    description: Rename a channel, or change its topic or purpose
    match:
      - POST /api/conversations.(rename|setTopic|setPurpose) /api/admin.conversations.rename
  slack.channels.join:
    description: Join or leave a channel
    match:
      - POST /api/conversations.(join|leave)
  slack.channels.invite:
    description: Add people to a channel, or remove them
    card: {Channel: body.channel body.channel_id, People: body.users body.user body.user_ids}
    match:
      - POST /api/conversations.(invite|kick) /api/admin.conversations.invite
      - also POST /api/conversations.inviteShared /api/admin.usergroups.addChannels
      - also POST /api/admin.users.(assign|invite) with channel_ids
  slack.channels.share:
    description: Open a channel to another organization or the whole workspace, or close it again
    match:
      - POST /api/conversations.(inviteShared|(accept|approve|decline)SharedInvite|externalInvitePermissions.set)
      - POST /api/conversations.requestSharedInvite.(approve|deny) /api/team.externalTeams.disconnect
      - POST /api/admin.conversations.(convertToPublic|convertToPrivate|disconnectShared|setTeams|bulkMove)
  slack.channels.archive:
    description: Archive a channel, or take it out of the archive
    match:
      - POST /api/[admin.]conversations.[un]archive /api/admin.conversations.bulkArchive /api/agents.conversations.archive
  slack.channels.delete:
    description: Delete a channel with all its messages
    match:
      - POST /api/admin.conversations.(delete|bulkDelete)

  # Files, canvases and lists
  slack.files.read:
    description: List and download files
    default: ALWAYS
    match:
      - POST /api/files.[remote.](info|list)
      - GET /files-(pri|tmb)/{file...}
  slack.files.write:
    description: Upload or share a file
    card: {File: body.filename body.files, Channel: body.channel_id body.channels, Comment: body.initial_comment}
    match:
      - POST /api/files.(getUploadURLExternal|completeUploadExternal|upload) /upload/v1/{ticket...}
      - POST /api/files.remote.(add|share|update)
  slack.files.publish:
    description: Make a file readable by anyone on the internet, or undo that
    match:
      - POST /api/files.(sharedPublicURL|revokePublicURL)
  slack.files.delete:
    description: Delete a file or a canvas
    match:
      - POST /api/(files|canvases).delete /api/files.remote.remove
  slack.canvases.read:
    description: Read canvases
    default: ALWAYS
    match:
      - POST /api/canvases.(getContent|sections.lookup) /api/agents.conversations.getCanvas
  slack.canvases.write:
    description: Create, edit or share a canvas
    match:
      - POST /api/canvases.(create|edit|access.(set|delete)) /api/conversations.canvases.create
      - POST /api/agents.conversations.setCanvasContent
  slack.lists.read:
    description: Read lists, to-dos and reminders
    default: ALWAYS
    match:
      - POST /api/slackLists.(items.(info|list)|download.get) /api/todos.list /api/reminders.(info|list)
  slack.lists.write:
    description: Create, change, export or share a list, or delete its items
    match:
      - POST /api/slackLists.(create|update|download.start|access.(set|delete)|items.(create|update|delete|deleteMultiple))
  slack.reminders.write:
    description: Set, complete or delete a reminder or to-do
    match:
      - POST /api/reminders.(add|complete|delete) /api/todos.(create|update)

  # People
  slack.users.read:
    description: Read people's profiles, presence and groups
    default: ALWAYS
    match:
      - POST /api/users.(list|info|lookupByEmail|identity|getPresence|profile.get|discoverableContacts.lookup)
      - POST /api/usergroups.[users.]list /api/bots.info /api/dnd.(info|teamInfo) /api/openid.connect.userInfo
  slack.profile.write:
    description: Change a profile, status, presence or do-not-disturb
    match:
      - POST /api/users.(profile.set|setPhoto|deletePhoto|setPresence) /api/dnd.(setSnooze|endSnooze|endDnd)
  slack.usergroups.write:
    description: Create or change a user group or its members
    match:
      - POST /api/usergroups.(create|update|enable|disable|users.update)
      - POST /api/admin.usergroups.(addChannels|addTeams|removeChannels)
  slack.workspace.read:
    description: Read the workspace's details and emoji, or test the connection
    default: ALWAYS
    match:
      - POST /api/(api|auth).test /api/auth.teams.list /api/emoji.list /api/(blocks|apps.manifest).validate
      - POST /api/team.(info|profile.get|preferences.list|externalTeams.list)

  # Apps
  slack.views.write:
    description: Show an app's dialog, home tab or assistant status
    match:
      - POST /api/views.(open|publish|push|update) /api/dialog.open /api/functions.complete(Error|Success)
      - POST /api/assistant.threads.set(Status|SuggestedPrompts|Title) /api/agents.sessions.(rename|setStatus)
      - POST /api/agents.conversations.(removeView|setCommands|setProperties|setView)
      - POST /api/entity.(acknowledgeCommentAction|presentComments|presentDetails)
  slack.calls.write:
    description: Start, change or end a call
    match:
      - POST /api/calls.(add|end|update|participants.(add|remove))
  slack.apps.read:
    description: Read an app's manifest, views and calls, and Slackbot's skills
    default: ALWAYS
    match:
      - POST /api/apps.(manifest.export|event.authorizations.list) /api/agents.conversations.listViews /api/calls.info
      - POST /api/slackbot.(skills|skillSets).(info|list)
  slack.apps.write:
    description: Change, approve or uninstall an app or skill, or revoke its token
    match:
      - POST /api/apps.(manifest.(update|delete)|uninstall|icon.set|managed.permissions.set|auth.external.delete)
      - POST /api/apps.user.connection.(update|bulkUpdate|requestAuth) /api/auth.revoke
      - POST /api/slackbot.(skills|skillSets).(create|update|delete|library.(add|remove)) /api/slackbot.skillSets.items.(add|remove)
      - POST /api/admin.apps.(approve|restrict|uninstall|clearResolution|config.set|requests.cancel|mcp.servers.permissions.set)
  slack.tokens.create:
    description: Get a token, an app's secrets, or a socket that needs no token
    default: DENY
    why: The sandbox would hold a credential, and could use it without the gate.
    match:
      - POST /api/oauth.[v2.[user.]]access /api/oauth.v2.(exchange|(begin|complete)ShortTokenRotation)
      - POST /api/openid.connect.token /api/tooling.tokens.rotate /api/rtm.(connect|start) /api/oauth.token
      - POST /api/apps.(connections.open|manifest.create|auth.external.get)

  # Administration
  slack.admin.inspect:
    description: Read the organization's settings, logs, sessions, billing and private channels' details
    why: These reach past what the signed-in person sees in Slack.
    match:
      - POST /api/team.(accessLogs|integrationLogs|billableInfo|billing.info) /api/slackbot.(feedback|traces).list
      - POST /api/admin.apps.(activities|approved|requests|restricted|mcp.servers[.permissions]).list /api/admin.apps.config.lookup
      - POST /api/admin.(barriers|emoji|functions|slackbot.skills|teams[.admins|.owners]|users[.session]).list
      - POST /api/admin.inviteRequests[.approved|.denied].list /api/admin.(functions|workflows).permissions.lookup
      - POST /api/admin.conversations.(getConversationPrefs|getCustomRetention|getTeams|lookup|search|restrictAccess.listGroups)
      - POST /api/admin.(analytics.getFile|auth.policy.getEntities|roles.listAssignments|teams.settings.info|workflows.search)
      - POST /api/admin.users.(getExpiration|session.getSettings|unsupportedVersions.export) /api/admin.usergroups.listChannels
      - POST /api/admin.conversations.ekm.listOriginalConnectedChannelInfo /api/migration.exchange
  slack.admin.users.write:
    description: Invite, remove or sign out a person, or change a role
    match:
      - POST /api/admin.users.(assign|invite|remove|set(Admin|Owner|Regular|Expiration))
      - POST /api/admin.users.session.(invalidate|reset|resetBulk|setSettings|clearSettings)
      - POST /api/admin.roles.(add|remove)Assignments /api/admin.inviteRequests.(approve|deny)
  slack.admin.settings.write:
    description: Change the organization's settings, retention or restrictions
    match:
      - POST /api/admin.conversations.((set|remove)CustomRetention|setConversationPrefs|[un]linkObjects|restrictAccess.(add|remove)Group)
      - POST /api/admin.teams.(create|settings.set(DefaultChannels|Description|Discoverability|Icon|Name))
      - POST /api/admin.barriers.(create|update|delete) /api/admin.emoji.(add|addAlias|remove|rename)
      - POST /api/admin.auth.policy.(assign|remove)Entities /api/admin.functions.permissions.set
      - POST /api/admin.workflows.(unpublish|collaborators.(add|remove)) /api/admin.slackbot.skills.([un]publish|setAutoEnabled)
