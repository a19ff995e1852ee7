displayName: Gmail
urls:
  - https://gmail.googleapis.com/*
  - https://www.googleapis.com/gmail/*
  - https://www.googleapis.com/upload/gmail/*
  - https://www.googleapis.com/resumable/upload/gmail/*
  - https://www.googleapis.com/batch/gmail/*
otherUrls: [https://content-gmail.googleapis.com/*]
auth: {headers: {Authorization: "Bearer {access_token}"}}
# System parameters. $httpHeaders holds headers, and an upload_id alone opens its upload.
credentialPlaces:
  headers: [X-Goog-Api-Key, X-Goog-Iam-Authorization-Token]
  parameters: [access_token, oauth_token, bearer_token, key, $httpHeaders, upload_id]
with:
  rules: [{action: gmail.drafts.create, policy: ASK}]
oauth:
  authorizeUrl: https://accounts.google.com/o/oauth2/v2/auth
  tokenUrl: https://oauth2.googleapis.com/token
  scopes: [https://www.googleapis.com/auth/gmail.modify]
  pkce: false
  authorizeParameters: {access_type: offline, prompt: consent}
  keep: {id_token: id_token}
matching: {verbs: true}
define:
  me: /gmail/v1/users/{userId}
  # A resumable upload goes on with PUT at the path where it began.
  upload: "[/resumable]/upload$me"
  trashes: has(body.addLabelIds) && "TRASH" in body.addLabelIds || has(query.addLabelIds)
  # Google also takes a body's field from the query, as action.forward.
  dotted: query.exists(name, name.contains("."))
  forwards: $dotted || has(body.action) && has(body.action.forward)
resource: ["mailbox {userId}"]

lookups:
  # Sent with its content, a draft goes out as the card showed it, whatever it has become.
  draft:
    for: ["POST $me/drafts/send", "(POST|PUT) $upload/drafts/send"]
    from: {id: body.id query.id}
    path: /gmail/v1/users/{userId}/drafts/{id}?format=raw
    read: {raw: message.raw, thread: message.threadId}
    pin: {body.message.raw: raw, body.message.threadId: thread}
    keepOwn: true
  deleted_email:
    for: ["DELETE $me/messages/{id}", "POST $me/messages/{id}/trash"]
    path: /gmail/v1/users/{userId}/messages/{id}?format=metadata&metadataHeaders=Subject
    read: &email {subject: payload.headers.0.value messages.0.payload.headers.0.value, text: snippet messages.0.snippet}
    card: &deleted {Subject: "{subject}", Begins: "{text}"}
  deleted_emails:
    for: [POST $me/messages/batchDelete]
    from: {id: body.ids query.ids}
    path: /gmail/v1/users/{userId}/messages/{id}?format=metadata&metadataHeaders=Subject
    read: *email
    card: *deleted
  deleted_thread:
    for: ["DELETE $me/threads/{id}", "POST $me/threads/{id}/trash"]
    path: /gmail/v1/users/{userId}/threads/{id}?format=metadata&metadataHeaders=Subject
    read: *email
    card: *deleted
  thing_to_delete:
    for: ["DELETE $me/(drafts|labels)/{id}"]
    read: {name: name message.snippet}
    card: {Deletes: "{name}"}

coverage:
  source: "`@googleapis/gmail`"
  operations: 85 of 85
  writes: 55 of 55
notes:
  - >-
    To stop sending email, deny `gmail.*.send`.
  - >-
    An approval to send a draft is bound to the content on its card. A session grant covers the whole mailbox.

actions:
  gmail.messages.read:
    description: Search and read email
    default: ALWAYS
    match:
      - GET $me/messages[/{id}] $me/history
  gmail.threads.read:
    description: Read conversations
    default: ALWAYS
    match:
      - GET $me/threads[/{id}]
  gmail.attachments.read:
    description: Download attachments
    default: ALWAYS
    match:
      - GET $me/messages/{id}/attachments/{attachment}
  gmail.profile.read:
    description: Read the mailbox's address and size
    default: ALWAYS
    match:
      - GET $me/profile
  gmail.messages.send:
    description: Send an email
    card: {Email: body.raw body as email}
    match:
      - POST $me/messages/send
      - POST,PUT $upload/messages/send
      - also POST $me/settings/filters when $forwards
      - also PUT $me/settings/autoForwarding when has(query.enabled) || has(body.enabled) && body.enabled != false
      - also PUT $me/settings/vacation when has(query.enableAutoReply) || has(body.enableAutoReply) && body.enableAutoReply != false
  gmail.messages.insert:
    description: Put an email into the mailbox as if it had arrived
    card: {Email: body.raw body as email}
    match:
      - POST $me/messages[/import]
      - POST,PUT $upload/messages[/import]
  gmail.messages.modify:
    description: Label, archive, restore or mark email as read
    card: {Add: body.addLabelIds, Remove: body.removeLabelIds}
    match:
      - POST $me/(messages|threads)/{id}/(modify|untrash) $me/messages/batchModify
      - also POST $me/settings/filters when $dotted || has(body.action) && (has(body.action.addLabelIds) || has(body.action.removeLabelIds))
  gmail.messages.trash:
    description: Move email to the trash
    match:
      - POST $me/(messages|threads)/{id}/trash
      - POST $me/(messages|threads)/{id}/modify $me/messages/batchModify when $trashes
      - also POST $me/settings/filters when $dotted || has(body.action) && has(body.action.addLabelIds) && "TRASH" in body.action.addLabelIds
  gmail.messages.delete:
    description: Delete email for good, skipping the trash
    match:
      - DELETE $me/(messages|threads)/{id}
      - POST $me/messages/batchDelete
  gmail.drafts.read:
    description: Read drafts
    default: ALWAYS
    match:
      - GET $me/drafts[/{id}]
  gmail.drafts.create:
    description: Write a draft, without sending it
    default: ALWAYS
    why: A draft stays in the mailbox until someone sends it.
    card: &draft {Email: body.message.raw body as email}
    match:
      - POST $me/drafts
      - POST,PUT $upload/drafts
  gmail.drafts.update:
    description: Rewrite a draft, without sending it
    why: The draft may be one that a person has written, or is about to send.
    card: *draft
    match:
      - PUT ($me|$upload)/drafts/{id}
  gmail.drafts.send:
    description: Send a draft
    card: {Draft: body.id, Email: body.message.raw body as email}
    match:
      - POST $me/drafts/send
      - POST,PUT $upload/drafts/send
  gmail.drafts.delete:
    description: Delete a draft for good
    match:
      - DELETE $me/drafts/{id}
  gmail.labels.read:
    description: List labels
    default: ALWAYS
    match:
      - GET $me/labels[/{id}]
  gmail.labels.write:
    description: Create, rename or delete a label
    match:
      - POST,PUT,PATCH,DELETE $me/labels[/{id}]
  gmail.settings.read:
    description: Read the mailbox's settings, filters and aliases
    default: ALWAYS
    match:
      - GET $me/settings/(autoForwarding|imap|language|pop|vacation) $me/settings/(delegates|filters|forwardingAddresses|sendAs)[/{id}]
  gmail.settings.write:
    description: Change the language, automatic reply, signature or sending aliases
    match:
      - PUT $me/settings/(language|vacation)
      - POST,PUT,PATCH,DELETE $me/settings/sendAs[/{id}[/verify]]
  gmail.filters.write:
    description: Add or remove a filter, which acts on all future email
    card: {Matching: body.criteria, Action: body.action}
    match:
      - POST,DELETE $me/settings/filters[/{id}]
  gmail.forwarding.write:
    description: Let someone else receive or read this mailbox's email
    match:
      - PUT $me/settings/(autoForwarding|imap|pop)
      - POST,DELETE $me/settings/(forwardingAddresses|delegates)[/{id}]
      - POST $me/settings/filters when $forwards
  gmail.keys.manage:
    description: Read or change the mailbox's encryption keys and certificates
    why: A key pair comes with its wrapped private key.
    match:
      - GET,POST,PATCH,DELETE $me/settings/cse/{rest...} $me/settings/sendAs/{id}/smimeInfo[/{rest...}]
  gmail.watch:
    description: Start or stop sending notice of new email to an outside topic
    match:
      - POST $me/(watch|stop)
  gmail.batch:
    description: Send a batch of Gmail requests that the gate cannot read
    match:
      - batch /batch[/gmail/v1]
