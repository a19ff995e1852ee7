# Under each root, an action and the requests that have its effect beside their own. "without" lists some that do not.
https://api.github.com:
  github.refs.write:
    - POST /repos/a/b/releases {"tag_name":"v1"}
    - POST /repos/a/b/releases?draft=false {"draft":true}
    - PATCH /repos/a/b/releases/1 {"draft":false}
    - mutation revertPullRequest
  without github.refs.write: ['POST /repos/a/b/releases {"draft":true}', 'PATCH /repos/a/b/releases/1 {"body":"a"}']
  github.issues.label: ['POST /repos/a/b/issues {"labels":["a"]}', 'mutation createIssue (input:{labelIds:["1"]})']
  without github.issues.label: ['POST /repos/a/b/issues {"title":"a"}', 'mutation createIssue (input:{title:"a"})']
  github.pulls.merge: ['POST /repos/a/b/deployments {"ref":"a"}', 'mutation createDeployment (input:{refId:"1"})']
  without github.pulls.merge: ['POST /repos/a/b/deployments {"auto_merge":false}']
  github.copilot.write: ['POST /repos/a/b/issues/1/assignees {"assignees":["copilot-swe-agent[bot]"]}']
  without github.copilot.write: ['POST /repos/a/b/issues {"assignees":["ada"]}', 'PATCH /repos/a/b/issues/1 {"state":"closed"}']
  github.collaborators.write: ['POST /orgs/a/teams {"repo_names":["a/b"]}']
  github.runners.write: [DELETE /enterprises/a/actions/runners/1]
https://gmail.googleapis.com/gmail/v1/users/me/settings:
  gmail.messages.send:
    - POST /filters {"action":{"forward":"ada@example.com"}}
    - POST /filters?action.forward=ada@example.com {"action":{}}
    - PUT /vacation {"enableAutoReply":true}
    - PUT /autoForwarding {"enabled":true}
  without gmail.messages.send: ['POST /filters {"action":{"addLabelIds":["1"]}}', 'PUT /vacation {"enableAutoReply":false}']
  gmail.messages.trash: ['POST /filters {"action":{"addLabelIds":["TRASH"]}}']
https://www.googleapis.com:
  gcal.events.update: [POST /calendar/v3/calendars/c/events/import]
  gdrive.sharing.write: ['PATCH /drive/v3/files/1 {"writersCanShare":true}']
https://slack.com/api:
  slack.messages.write: ['POST /files.completeUploadExternal {"channel_id":"C1"}']
  slack.channels.invite: [POST /conversations.inviteShared]
https://api.linear.app:
  linear.agents.write: ['mutation issueUpdate (input:{delegateId:"1"})']
https://api.notion.com/v1:
  notion.blocks.update: ['PATCH /pages/1/markdown {"type":"update_content"}']
https://api.hubapi.com/crm:
  hubspot.contacts.read: [POST /v3/objects/contacts/search, POST /objects/2026-03/0-1/search, POST /v3/exports/export/async]
  without hubspot.contacts.read: [POST /v3/objects/deals/search]
  hubspot.deals.write: [POST /imports/2026-03]
  hubspot.associations.write: ['POST /v3/objects/notes {"associations":[{}]}', 'POST /v3/objects/notes/batch/create {"inputs":[{"associations":[{}]}]}']
  without hubspot.associations.write: ['POST /v3/objects/notes {"associations":[]}', 'POST /v3/objects/notes/batch/create {"inputs":[{}]}']
https://acme.zendesk.com/api/v2:
  zendesk.users.write: ['POST /tickets {"ticket":{"requester":{}}}', PUT /tickets/1/mark_as_spam]
  without zendesk.users.write: ['POST /tickets {"ticket":{"subject":"a"}}']
https://api.anthropic.com/v1:
  anthropic.inference: [POST /messages/batches]
https://api.openai.com/v1:
  openai.inference: [POST /batches]
https://generativelanguage.googleapis.com/v1beta:
  gemini.inference: ["POST /models/any:batchGenerateContent"]
