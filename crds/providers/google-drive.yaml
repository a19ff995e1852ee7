displayName: Google Drive
urls:
  - https://www.googleapis.com/drive/*
  - https://www.googleapis.com/upload/drive/*
  - https://www.googleapis.com/resumable/upload/drive/*
  - https://www.googleapis.com/download/drive/*
  - https://www.googleapis.com/batch/drive/*
  - https://docs.googleapis.com/*
  - https://sheets.googleapis.com/*
  - https://slides.googleapis.com/*
auth: {headers: {Authorization: "Bearer {access_token}"}}
# System parameters. $httpHeaders holds headers, and an upload_id alone opens its upload.
credentialPlaces:
  headers: [X-Goog-Api-Key, X-Goog-Iam-Authorization-Token]
  parameters: [access_token, oauth_token, bearer_token, key, $httpHeaders, upload_id]
oauth:
  authorizeUrl: https://accounts.google.com/o/oauth2/v2/auth
  tokenUrl: https://oauth2.googleapis.com/token
  scopes: [https://www.googleapis.com/auth/drive]
  pkce: false
  authorizeParameters: {access_type: offline, prompt: consent}
  keep: {id_token: id_token}
matching: {verbs: true}
define:
  drive: /drive/(v3|v2)
  file: $drive/files/{id}
  v2: /drive/v2/files/{id}
  v3: /drive/v3/files/{id}
  # A resumable upload goes on with PUT at the path where it began.
  upload: "[/resumable]/upload$drive/files"
  sheet: /v4/spreadsheets/{id}
  trashes: has(body.trashed) || has(body.labels) && has(body.labels.trashed)
resource: ["{id}"]

lookups:
  file:
    for: [gdrive.files.(update|trash|delete), gdrive.sharing.write]
    path: /drive/v3/files/{id}?supportsAllDrives=true&fields=name,mimeType
    read: {name: name, type: mimeType}
    card: {File: "{name} ({type})"}
  comment:
    for: ["DELETE $file/comments/{rest...}"]
    path: /drive/v3/files/{id}/comments/{rest}?fields=content
    read: {text: content}
    card: {Deletes: "{text}"}
  shared_drive:
    for: [gdrive.drives.delete]
    read: {name: name}
    card: {Deletes: "{name}"}

coverage:
  source: "`@googleapis/drive` (v2 and v3), `docs`, `sheets`, `slides`"
  operations: 168 of 168
  writes: 101 of 101
notes:
  - >-
    A multipart upload that replaces a file also counts as `gdrive.files.trash`, because its metadata is not read.

actions:
  gdrive.files.read:
    description: Search, read and download files and their history
    default: ALWAYS
    why: A long download is started by POST.
    match:
      - GET $drive/files[/{id}[/listLabels|/revisions[/{revision}]]] $drive/changes[/{change}]
      - GET $v2/(children|parents|properties)[/{item}] /drive/v3/operations/{name}
      - POST $v3/download
      # Google's Java client downloads here.
      - GET /download$file[/revisions/{revision}]
  gdrive.files.export:
    description: Download a document in another format
    default: ALWAYS
    match:
      - GET [/download]$file/export
  gdrive.files.create:
    description: Create, upload or copy a file or folder
    card: &file {Name: body.name body.title, Type: body.mimeType, Folder: body.parents query.addParents}
    match:
      - POST $drive/files $file/copy
      - POST,PUT $upload
  gdrive.files.update:
    description: Rename, move or overwrite a file
    card: *file
    match:
      - PUT,PATCH $file $upload/{id} $file/revisions/{revision}
      - POST $file/modifyLabels $v2/(touch|untrash)
      - POST,PUT,PATCH,DELETE $v2/(children|parents|properties)[/{item}]
  gdrive.files.trash:
    description: Move a file to the trash
    match:
      - POST $v2/trash
      - PUT,PATCH $file when $trashes
      # A multipart upload has metadata that the gate does not read.
      - PUT,PATCH $upload/{id} when query.uploadType != "media" && (query.uploadType != "resumable" || !has(query.upload_id) && ($trashes))
  gdrive.files.delete:
    description: Delete a file or a version for good, or empty the trash
    match:
      - DELETE $file[/revisions/{revision}]
      - also DELETE $drive/drives/{id} with allowItemDeletion
  gdrive.sharing.read:
    description: See who a file is shared with, and who has asked for access
    default: ALWAYS
    match:
      - GET $file/permissions[/{permission}] $v3/accessproposals[/{proposal}] /drive/v2/permissionIds/{email}
  gdrive.sharing.write:
    description: Share or publish a file, stop sharing it, or hand it to a new owner
    card: {With: body.emailAddress body.domain body.value, Kind: body.type, Role: body.role}
    match:
      - POST,PUT,PATCH,DELETE $file/permissions[/{permission}]
      - POST $v3/accessproposals/{proposal}:resolve
      - PUT,PATCH $file/revisions/{revision} with published publishAuto publishedOutsideDomain
      - also PUT,PATCH $file with writersCanShare copyRequiresWriterPermission inheritedPermissionsDisabled
      - also PUT,PATCH $drive/(drives|teamdrives)/{id} with restrictions
  gdrive.comments.read:
    description: Read comments and approvals
    default: ALWAYS
    match:
      - GET $file/comments[/{rest...}] $v3/approvals[/{approval}]
  gdrive.comments.write:
    description: Post, edit, resolve or delete a comment
    card: {Comment: body.content}
    match:
      - POST,PUT,PATCH,DELETE $file/comments[/{rest...}]
  gdrive.approvals.write:
    description: Ask for, give or decline the approval of a file
    match:
      - POST $v3/approvals:start $v3/approvals/{approval}:(approve|cancel|comment|decline|reassign)
  gdrive.drives.read:
    description: List shared drives, and read the account's quota and apps
    default: ALWAYS
    match:
      - GET $drive/(drives|teamdrives|apps)[/{id}] $drive/about
  gdrive.drives.write:
    description: Create, change or hide a shared drive
    match:
      - POST $drive/(drives|teamdrives) $drive/drives/{id}/(hide|unhide)
      - PUT,PATCH $drive/(drives|teamdrives)/{id}
  gdrive.drives.delete:
    description: Delete a shared drive
    match:
      - DELETE $drive/(drives|teamdrives)/{id}
  gdrive.watch:
    description: Start or stop sending notice of changes to an outside address
    card: {Address: body.address}
    match:
      - POST ($file|$drive/changes)/watch $drive/channels/stop
  gdrive.keys.reveal:
    description: Get a token for a file's encryption key
    why: The key service takes the token as permission to use the key.
    match:
      - GET $drive/files/generateCseToken
  gdrive.docs.read:
    description: Read a document
    default: ALWAYS
    match:
      - GET /v1/documents/{id}
  gdrive.docs.create:
    description: Create a document
    card: {Title: body.title}
    match:
      - POST /v1/documents
  gdrive.docs.update:
    description: Edit a document
    card: &edits {Edits: body.requests}
    match:
      - POST /v1/documents/{id}:batchUpdate
  gdrive.sheets.read:
    description: Read a spreadsheet
    default: ALWAYS
    why: A read with a filter is sent by POST.
    match:
      # A sheet's name may hold slashes.
      - GET $sheet[/values/{range...}|/values:batchGet|/developerMetadata/{item}]
      - POST $sheet(:getByDataFilter|/values:batchGetByDataFilter|/developerMetadata:search)
  gdrive.sheets.create:
    description: Create a spreadsheet
    card: {Title: body.properties.title}
    match:
      - POST /v4/spreadsheets
  gdrive.sheets.update:
    description: Write or clear cells, or change a spreadsheet's sheets
    card: {Range: params.range, Values: body.values body.data, Edits: body.requests}
    match:
      - PUT $sheet/values/{range...}
      - POST $sheet:batchUpdate $sheet/values/{range}:(append|clear) $sheet/values:batch(Update|Clear)[ByDataFilter]
      - POST $sheet/sheets/{sheet}:copyTo
  gdrive.slides.read:
    description: Read a presentation
    default: ALWAYS
    match:
      - GET /v1/presentations/{id}[/pages/{page}[/thumbnail]]
  gdrive.slides.create:
    description: Create a presentation
    card: {Title: body.title}
    match:
      - POST /v1/presentations
  gdrive.slides.update:
    description: Edit a presentation
    card: *edits
    match:
      - POST /v1/presentations/{id}:batchUpdate
  gdrive.batch:
    description: Send a batch of Drive requests that the gate cannot read
    match:
      - batch /batch[$drive]
