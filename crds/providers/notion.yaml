displayName: Notion
urls: [https://api.notion.com/*]
auth: {headers: {Authorization: "Bearer {access_token}"}}
credentialPlaces: {headers: [Authorization]}
env: [NOTION_TOKEN, NOTION_API_KEY]
oauth:
  authorizeUrl: https://api.notion.com/v1/oauth/authorize
  tokenUrl: https://api.notion.com/v1/oauth/token
  pkce: false
  authorizeParameters: {owner: user}
  clientAuth: basic
  tokenFormat: json
  tokenHeaders: {Notion-Version: "2025-09-03"}
  keep: {bot_id: bot_id, workspace_id: workspace_id, workspace_name: workspace_name}
define:
  trashes: has(body.in_trash) && body.in_trash != false || has(body.archived) && body.archived != false
resource: ["{id}", "{parent}"]

lookups:
  parent:
    for: [notion.(pages|databases|data_sources|comments).create]
    from: {parent: body.parent.page_id body.parent.database_id body.parent.data_source_id body.parent.block_id body.discussion_id}
  # A page and a database are blocks too.
  block:
    for: ["DELETE /v1/blocks/{id}", "PATCH /v1/(blocks|pages|databases)/{id}", "PATCH /v1/pages/{id}/markdown"]
    path: /v1/blocks/{id}
    headers: &version {Notion-Version: "2025-09-03"}
    read:
      type: type
      name: >-
        child_page.title child_database.title paragraph.rich_text.0.plain_text heading_1.rich_text.0.plain_text
        heading_2.rich_text.0.plain_text heading_3.rich_text.0.plain_text to_do.rich_text.0.plain_text
        bulleted_list_item.rich_text.0.plain_text numbered_list_item.rich_text.0.plain_text
    card: {Kind: "{type}", Name: "{name}"}
  thing_to_delete:
    for: ["DELETE /v1/(comments|views|agents)/{id}", "PATCH /v1/data_sources/{id}"]
    headers: *version
    read: {name: name rich_text.0.plain_text title.0.plain_text}
    card: {Name: "{name}"}

coverage:
  source: "`@notionhq/client`"
  operations: 75 of 75
  writes: 48 of 48

actions:
  notion.search:
    description: Search pages and databases by title
    default: ALWAYS
    why: &post The question is sent by POST, and changes nothing.
    match:
      - POST /v1/search
  notion.users.read:
    description: List the workspace's people and emoji
    default: ALWAYS
    match:
      - GET /v1/users[/{id}] /v1/custom_emojis
  notion.pages.read:
    description: Read a page and its properties
    default: ALWAYS
    match:
      - GET /v1/pages/{id}[/markdown] /v1/async_tasks/{id}
      # A property's id is random punctuation, which some readings of the path cut off or split.
      - GET /v1/pages/{id}/properties/[{property...}]
  notion.pages.create:
    description: Create a page or a database row
    card: {Under: body.parent, Properties: body.properties, Content: body.markdown}
    match:
      - POST /v1/pages
  notion.pages.update:
    description: Change a page's properties or content, or move it
    card: {Page: params.id, Properties: body.properties}
    match:
      - PATCH /v1/pages/{id}[/markdown]
      - POST /v1/pages/{id}/move
  notion.blocks.read:
    description: Read a page's content
    default: ALWAYS
    why: *post
    match:
      - GET /v1/blocks/{id}[/children]
      - POST /v1/blocks/meeting_notes/query
  notion.blocks.append:
    description: Add content to a page
    card: {Under: params.id, Content: body.children}
    match:
      - PATCH /v1/blocks/{id}/children
      - POST /v1/blocks/meeting_notes
      - also PATCH /v1/pages/{id}/markdown
      - also PATCH /v1/pages/{id} with template
  notion.blocks.update:
    description: Edit a piece of a page
    match:
      - PATCH /v1/blocks/{id}
      - also PATCH /v1/pages/{id}/markdown when body.type != "insert_content"
  # A page and a database are blocks too, so one action covers them all.
  notion.blocks.delete:
    description: Move a page, a database or a piece of content to the trash
    match:
      - DELETE /v1/blocks/{id}
      - PATCH /v1/(blocks|pages|databases|data_sources)/{id} when $trashes
      - PATCH /v1/pages/{id} with erase_content
      - PATCH /v1/pages/{id}/markdown when body.type in ["replace_content", "replace_content_range"]
  notion.databases.read:
    description: Read a database's details
    default: ALWAYS
    match:
      - GET /v1/databases/{id}
  notion.databases.create:
    description: Create a database
    match:
      - POST /v1/databases
      - also POST /v1/views with create_database
  notion.databases.update:
    description: Rename, move or change a database
    match:
      - PATCH /v1/databases/{id}
  notion.data_sources.read:
    description: Read a table's columns and templates
    default: ALWAYS
    match:
      - GET /v1/data_sources/{id}[/templates]
  notion.data_sources.query:
    description: Read a table's rows
    default: ALWAYS
    why: The question is sent by POST. A view's query keeps its result for a while, and DELETE drops that.
    match:
      - POST /v1/(data_sources|databases)/{id}/query /v1/views/{id}/queries
      - GET,DELETE /v1/views/{id}/queries/{query}
  notion.data_sources.create:
    description: Add a table to a database
    match:
      - POST /v1/data_sources
      - also POST /v1/databases with initial_data_source
  notion.data_sources.update:
    description: Add, change or remove a table's columns
    card: {Columns: body.properties}
    match:
      - PATCH /v1/data_sources/{id}
      # Before data sources, a database had the columns itself.
      - PATCH /v1/databases/{id} with properties
  notion.views.read:
    description: Read a database's views
    default: ALWAYS
    match:
      - GET /v1/views[/{id}]
  notion.views.write:
    description: Create, change or delete a view
    match:
      - POST,PATCH,DELETE /v1/views[/{id}]
  notion.comments.read:
    description: Read comments
    default: ALWAYS
    match:
      - GET /v1/comments[/{id}]
  notion.comments.create:
    description: Post a comment
    card: &comment {Page: body.parent, Comment: body.rich_text.text.content body.markdown}
    match:
      - POST /v1/comments
  notion.comments.update:
    description: Edit a comment
    card: *comment
    match:
      - PATCH /v1/comments/{id}
  notion.comments.delete:
    description: Delete a comment
    match:
      - DELETE /v1/comments/{id}
  notion.files.read:
    description: List uploads
    default: ALWAYS
    match:
      - GET /v1/file_uploads[/{id}]
  notion.files.write:
    description: Upload a file
    match:
      - POST /v1/file_uploads[/{id}/(send|complete)]
  notion.agents.read:
    description: Read Notion's agents and their conversations
    default: ALWAYS
    why: *post
    match:
      - GET /v1/agents[/{id}[/insights|/threads]] /v1/sessions/{id} /v1/threads/{id}/messages
      - POST /v1/(agents[/{id}/threads]|sessions[/{id}/events]|threads/{id}/messages)/query
      - GET /v1/external_agent_stub/{id}/sessions/{session}/events
  notion.agents.run:
    description: Give a task to one of Notion's agents, which can change the workspace
    match:
      - POST /v1/agents/{id}/chat /v1/sessions[/{id}/cancel] /v1/threads/{id}/(continue|messages)
      - POST /v1/external_agent_stub/{id}/sessions[/{session}/messages]
  notion.agents.write:
    description: Pause or delete one of Notion's agents, or change its credit limit or vaults
    match:
      - PATCH /v1/agents/{id}/(credit_limit|status)
      - DELETE /v1/agents/{id}
      - POST /v1/agents/batch
      - POST,PATCH,DELETE /v1/external_agent_stub/{id}/vaults[/{vault}]
  notion.tokens.revoke:
    description: Revoke or look up a token
    match:
      - POST /v1/oauth/(revoke|introspect)
  notion.tokens.create:
    description: Get a new token
    default: DENY
    why: The sandbox would hold a credential, and could use it without the gate.
    match:
      - POST /v1/oauth/token
