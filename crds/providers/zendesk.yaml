displayName: Zendesk
urls:
  - https://{subdomain}.zendesk.com/api/v2/*
  - https://{subdomain}.zendesk.com/attachments/token/*
  - https://{subdomain}.zendesk.com/oauth/tokens*
auth: {headers: {Authorization: "Bearer {access_token}"}}
# Zendesk reads no credential in a URL or a body. Its token parameter names an upload.
credentialPlaces: {headers: [Authorization]}
env: [ZENDESK_TOKEN]
oauth:
  authorizeUrl: https://{subdomain}.zendesk.com/oauth/authorizations/new
  tokenUrl: https://{subdomain}.zendesk.com/oauth/tokens
  scopes: [read, tickets:write, hc:write, side_conversations:write, macros:write]
  tokenFormat: json
  expiresIn: 86400
  repeatScopes: true
methodAliases: {PUT: [PATCH]}
matching: {suffixes: [.json]}
define:
  v2: /api/v2
  ticket: /api/v2/tickets/{id}
  more: /{rest...}
  rules: /api/v2/(triggers|automations|slas|group_slas|routing|trigger_categories|queues)
  object: /api/v2/custom_objects/{key}
  assets: /api/v2/it_asset_management
# A bulk request has a word such as destroy_many in the place of an id.
resource: ["{id} {ids}", "{rest} {ids}", "{ids}"]

lookups:
  bulk:
    for: ["(PUT|PATCH|DELETE) $v2/(tickets|users|organizations)/{id}", zendesk.tickets.delete, "* $v2/(deleted|suspended)_tickets$more"]
    from: {ids: query.ids query.external_ids body.ids body.tickets.id body.users.id body.organizations.id}
  ticket:
    for: [(PUT|DELETE) $ticket, PUT $ticket/mark_as_spam, POST $ticket/merge]
    path: /api/v2/tickets/{id}
    read: {subject: ticket.subject}
    card: {Subject: "{subject}"}
  thing_to_delete:
    for:
      - DELETE $v2/(users|organizations|views)/{id}
      - DELETE ($rules|$v2/(macros|groups|help_center|(ticket|user|organization)_fields|ticket_forms|brands))$more
    read:
      name: >-
        user.name organization.name view.title trigger.title automation.title sla_policy.title macro.title group.name
        article.title section.name category.name ticket_field.title user_field.title organization_field.title
        ticket_form.name brand.name
    card: {Deletes: "{name}"}

coverage:
  source: "A model-transcribed list of the Support API's operations"
  operations: 617 of 617
  writes: 297 of 297
notes:
  - >-
    Set `parameters: {subdomain: acme}`. A pasted URL such as `https://acme.zendesk.com/agent` also works.
  - >-
    For an API token, set `auth: {basic: {username: "ada@example.com/token", password: "{access_token}"}}`.
  - >-
    The card of a bulk deletion shows only ids.

actions:
  # Tickets
  zendesk.tickets.read:
    description: Read tickets, their comments and history
    default: ALWAYS
    match:
      - GET $v2/tickets[/{id}] $ticket/(comments|audits)[$more] $ticket/(related|tags|collaborators|followers|email_ccs|incidents)
      - GET $v2/(requests|deleted_tickets|suspended_tickets|job_statuses)[$more] $v2/(problems|ticket_audits|tags)
      - GET $v2/users/{user_id}/tickets/{role} $v2/attachments/{id}
      - GET $ticket/(conversation_log|skips|task_lists) $v2/tickets/messaging$more $v2/users/{user_id}/(tickets/{role}/count|requests|skips)
      - GET $v2/(activities|email_notifications|approval_requests|bookmarks|skips|ticket_content_pins)[/{id}] $v2/tags/count
      - GET $v2/channels/twitter$more /attachments/token$more
  zendesk.search:
    description: Search tickets, people and organizations
    default: ALWAYS
    why: Suggestions are also asked for by POST.
    match:
      - GET $v2/search[/export|/count] $v2/autocomplete/tags
      - POST $v2/autocomplete/tags $v2/(users|problems)/autocomplete
      - GET $v2/{type}/{id}/relationship_fields/{field}/{source}
  zendesk.incremental.read:
    description: Export the tickets, people and organizations that changed
    default: ALWAYS
    match:
      - GET $v2/incremental$more
  zendesk.ticket_metrics.read:
    description: Read reply and resolution times
    default: ALWAYS
    match:
      - GET $v2/ticket_metrics[/{id}] $ticket/metrics
  zendesk.satisfaction_ratings.read:
    description: Read customers' ratings
    default: ALWAYS
    match:
      - GET $v2/satisfaction_(ratings|reasons)[/{id}]
  zendesk.tickets.create:
    description: Create a ticket, which may email the customer
    card: {Subject: body.ticket.subject, Requester: body.ticket.requester, Comment: body.ticket.comment}
    match:
      - POST $v2/tickets[/create_many] $v2/imports/tickets[/create_many] $v2/requests
      - POST $v2/channels/(twitter|voice)/tickets $v2/any_channel/push
      - also PUT $v2/suspended_tickets/({id}/recover|recover_many|bulk_recover)
  zendesk.tickets.update:
    description: Reply to a ticket or change it, which may email the customer
    card:
      Ticket: params.id query.ids
      Comment: body.ticket.comment.body body.ticket.comment.html_body
      Public: body.ticket.comment.public
      Status: body.ticket.status
    match:
      - PUT $ticket $v2/requests/{id} $v2/(deleted_tickets|suspended_tickets)$more
      - PUT,POST,DELETE $ticket/tags
      - POST $ticket/(merge|satisfaction_rating)
      - POST $ticket/task_lists $v2/approval_requests
      - POST,DELETE $v2/ticket_content_pins[/{id}]
      - also POST $v2/any_channel/push $v2/routing/tickets/{id}/instance_values
  zendesk.tickets.redact:
    description: Remove text or an attachment from a comment for good, or make it private
    match:
      - PUT $ticket/(comments|audits)$more $v2/(comment_redactions|chat_redactions|chat_file_redactions)/{id}
  zendesk.tickets.delete:
    description: Delete tickets, or mark them as spam
    card: {Tickets: params.id query.ids}
    match:
      - DELETE $ticket $v2/(deleted_tickets|suspended_tickets)$more
      - PUT $ticket/mark_as_spam $v2/tickets/mark_many_as_spam
  zendesk.attachments.write:
    description: Upload or delete an attachment
    match:
      - POST,DELETE $v2/uploads[/{token}]
      - PUT,DELETE $v2/attachments/{id}
      - POST $v2/suspended_tickets/attachments
  zendesk.side_conversations.read:
    description: Read side conversations
    default: ALWAYS
    match:
      - GET $ticket/side_conversations[$more] $v2/tickets/side_conversations$more
  zendesk.side_conversations.write:
    description: Start or answer a side conversation, which sends an email or a message
    card: {To: body.message.to, Subject: body.message.subject, Message: body.message.body}
    match:
      - POST,PUT,DELETE $ticket/side_conversations[$more] $v2/tickets/side_conversations$more

  # People
  zendesk.users.read:
    description: Read customers, agents and groups
    default: ALWAYS
    match:
      - GET $v2/users[/{id}[/(organizations|related|tags|groups|identities[/{identity}]|(group|organization)_memberships)]]
      - GET $v2/(groups|group_memberships|custom_roles)[$more]
      - GET $v2/(brand_agents|deleted_users)[/{id}] $v2/users/me/settings $v2/end_users/{id}/identities[/{identity}]
      - GET $v2/users/{id}/((brand_agents|groups|organizations|(group|organization)_memberships)[/{item}]|organization_subscriptions)
      - GET $v2/users/{id}/(compliance_deletion_statuses|entitlements/full|password/requirements)
  zendesk.users.write:
    description: Create or change a customer or an agent, including the role and email addresses
    card: {Name: body.user.name, Email: body.user.email, Role: body.user.role}
    match:
      - POST $v2/users[/(create_many|create_or_update|create_or_update_many|request_create)]
      - PUT $v2/users/{id}
      - POST,PUT,DELETE $v2/(users|end_users)/{id}/(identities|tags|group_memberships|organization_memberships)[$more]
      - POST,PUT,DELETE $v2/(groups|group_memberships|organization_memberships|custom_roles)[$more]
      - PUT,DELETE $v2/users/{id}/organizations$more
      - DELETE $v2/brand_agents/{id}
      # A requester who is given by name and address is made a user.
      - also POST $v2/tickets when has(body.ticket.requester)
      - also POST $v2/tickets/create_many when body.tickets.exists(one, has(one.requester))
      # Marking a ticket as spam suspends its requester.
      - also PUT $ticket/mark_as_spam $v2/tickets/mark_many_as_spam
  zendesk.users.password:
    description: Set someone's password, or sign them out
    match:
      - POST,PUT $v2/users/{id}/password $v2/users/logout_many
      - DELETE $v2/users/{id}/sessions[/{session}]
      - DELETE $v2/users/me/logout
      - POST $v2/push_notification_devices/destroy_many
  zendesk.users.delete:
    description: Delete a customer or an agent, or merge one into another
    match:
      - DELETE $v2/(users|deleted_users)/{id}
      - PUT $v2/users/{id}/merge
  zendesk.organizations.read:
    description: Read organizations, their people and tickets
    default: ALWAYS
    match:
      - GET $v2/(organizations|organization_(memberships|merges|subscriptions))[$more]
  zendesk.organizations.write:
    description: Create or change an organization
    match:
      - POST $v2/organizations[/(create_many|create_or_update)]
      - PUT $v2/organizations/{id}
      - POST,PUT,DELETE $v2/organizations/{id}/tags
      - POST,DELETE $v2/organization_subscriptions[/{id}]
  zendesk.organizations.delete:
    description: Delete an organization, or merge it into another
    match:
      - DELETE $v2/organizations/{id}
      - POST $v2/organizations/{id}/merge

  # Custom objects and assets
  zendesk.records.read:
    description: Read custom objects, assets and their records
    default: ALWAYS
    why: A search with a filter is sent by POST.
    match:
      - GET $v2/custom_objects[$more] $assets$more
      - POST ($object/records|$assets/assets)/search
  zendesk.records.write:
    description: Create or change a custom record or an asset
    match:
      - POST $object/(records|jobs) $assets/assets[/jobs]
      - PATCH ($object/records[/{id}]|$assets/assets/{id})
      - POST,PUT,DELETE $object/records/{id}/attachments[/{attachment}]
  zendesk.records.delete:
    description: Delete a custom record or an asset
    match:
      - DELETE $object/records[/{id}] $assets/assets/{id}
      - POST ($object|$assets/assets)/jobs when body.job.action.matches("(?i)delete")
  zendesk.objects.write:
    description: Create, change or delete a type of custom object or asset, its fields or who may use it
    match:
      - POST,PUT,DELETE $v2/custom_objects[/{key}] $object/(fields|access_rules|permission_policies)[/{id}]
      - POST,PUT,DELETE $assets/(asset_types|locations)[$more]

  # Content and settings
  zendesk.help_center.read:
    description: Read and search the help center and community
    default: ALWAYS
    match:
      - GET $v2/(help_center|community)$more $v2/guide/search
  zendesk.help_center.write:
    description: Publish, change or delete help center or community content
    card: {Title: body.article.title body.translation.title, Text: body.article.body body.translation.body}
    match:
      - POST,PUT,DELETE $v2/(help_center|community)$more
  zendesk.macros.read:
    description: Read macros, and preview what they would do
    default: ALWAYS
    match:
      - GET $v2/macros[$more] $ticket/macros/{macro}/apply
  zendesk.macros.write:
    description: Create, change or delete a macro
    match:
      - POST,PUT,DELETE $v2/macros[$more]
  zendesk.views.read:
    description: Read views and the tickets in them
    default: ALWAYS
    why: A view is previewed by POST.
    match:
      - GET $v2/views[/{id}[/tickets|/execute|/count|/export]]
      - POST $v2/views/preview[/count]
      - GET $v2/saved_searches
  zendesk.views.write:
    description: Create, change or delete a view
    match:
      - POST $v2/views
      - PUT,DELETE $v2/views/{id}
  zendesk.agent.write:
    description: Change an agent's bookmarks, saved searches, skipped tickets or preferences, or what their screen shows
    match:
      - POST,PUT,DELETE $v2/(bookmarks|saved_searches|skips)[/{id}]
      - PUT $v2/users/me/settings
      - POST $v2/channels/voice/agents/{agent}/(tickets|users)/{id}/display
  zendesk.ticket_fields.read:
    description: Read fields, forms, statuses and brands
    default: ALWAYS
    match:
      - GET $v2/((ticket|user|organization)_fields|ticket_forms|custom_statuses|brands|locales)[$more]
      - GET $v2/(ticket_form_statuses|dynamic_content|task_list_templates|workspaces|relationships)[$more]
  zendesk.ticket_fields.write:
    description: Create, change or delete a field, form, status, brand, template or workspace
    match:
      - POST,PUT,DELETE $v2/((ticket|user|organization)_fields|ticket_forms|custom_statuses|brands)[$more]
      - POST,PUT,DELETE $v2/(dynamic_content|task_list_templates|workspaces)[$more]
      - PUT $v2/custom_status/default
  zendesk.rules.read:
    description: Read triggers, automations, routing and service levels
    default: ALWAYS
    match:
      - GET $rules[$more]
  zendesk.rules.write:
    description: Change a trigger, automation, routing or service level, which acts on all future tickets
    match:
      - POST,PUT,DELETE $rules[$more]
      - POST,PUT,DELETE $object/triggers[/{id}]
  zendesk.webhooks.manage:
    description: Read or change webhooks, targets and installed apps
    why: A webhook comes with its address and signing secret.
    match:
      - GET,POST,PUT,DELETE $v2/(webhooks|targets|apps)[$more]
      - GET,POST,PUT,DELETE $v2/(target_failures|resource_collections)[/{id}]
      - POST $v2/any_channel/(validate_token|channelback/report_error)
  zendesk.account.manage:
    description: Read or change the account's settings, or read its audit log
    why: These reach past what an agent sees in Zendesk.
    match:
      - GET,PUT $v2/account/[email_]settings
      - GET,POST $v2/audit_logs[/{id}]
      - GET,POST,PUT,DELETE $v2/(accounts|deletion_schedules|recipient_addresses|sharing_agreements)[$more]
      - GET $v2/(remote_authentications|security_settings|sessions) $v2/users/{id}/sessions[/{session}]
      - POST $v2/suspended_tickets/export
  zendesk.tokens.manage:
    description: List, create or revoke tokens and OAuth clients
    default: DENY
    why: The sandbox would hold a credential, and could use it without the gate.
    match:
      - GET,POST,PUT,DELETE $v2/(oauth$more|api_tokens[$more]|users/me/(session[/renew]|oauth/clients)) /oauth/tokens
      - GET $v2/help_center/integration/token
