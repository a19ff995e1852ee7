SELECT pg_catalog.set_config('search_path', '', false);
CREATE TABLE public.approval_bodies (
    id text NOT NULL,
    approval_id text NOT NULL,
    content bytea NOT NULL
);
CREATE TABLE public.approvals (
    id text NOT NULL,
    namespace text NOT NULL,
    namespace_uid text NOT NULL,
    sandbox text NOT NULL,
    sandbox_uid text NOT NULL,
    user_name text,
    session text NOT NULL,
    session_key text NOT NULL,
    target text NOT NULL,
    action text NOT NULL,
    rule text NOT NULL,
    method text NOT NULL,
    host text,
    fingerprint text NOT NULL,
    details bytea NOT NULL,
    scopes text[],
    pre_approvable boolean NOT NULL,
    calls text[] NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    decision text,
    decided_via text,
    decided_by text,
    decided_at timestamp with time zone,
    reason text,
    grant_id text,
    consumed_at timestamp with time zone,
    deciders jsonb DEFAULT '[[]]'::jsonb NOT NULL,
    notified smallint DEFAULT 0 NOT NULL,
    tallied boolean DEFAULT false NOT NULL,
    narrow_scopes text[],
    waiters text[],
    left_because text,
    outcome jsonb,
    settled_at timestamp with time zone,
    CONSTRAINT approvals_decision_check CHECK ((decision = ANY (ARRAY['APPROVED'::text, 'REJECTED'::text, 'EXPIRED'::text]))),
    CONSTRAINT approvals_scopes_check CHECK ((scopes <> '{}'::text[]))
);
CREATE VIEW public.approvals_to_notify AS
 SELECT approvals.id,
    approvals.namespace,
    approvals.namespace_uid,
    approvals.notified,
    approvals.decision,
    approvals.decided_at
   FROM public.approvals
  WHERE ((approvals.notified <
        CASE
            WHEN (approvals.decision IS NULL) THEN 1
            ELSE 2
        END) AND ((approvals.decision IS NULL) OR (approvals.decided_at > approvals.created_at) OR (approvals.decided_via <> ALL (ARRAY['SESSION_GRANT'::text, 'PRE_APPROVAL'::text]))));
CREATE TABLE public.audit (
    id uuid NOT NULL,
    namespace_uid text NOT NULL,
    "time" timestamp with time zone NOT NULL,
    record jsonb NOT NULL
);
CREATE UNLOGGED TABLE public.continuity (
    only_row boolean DEFAULT true NOT NULL,
    CONSTRAINT continuity_only_row_check CHECK (only_row)
);
CREATE TABLE public.counts (
    namespace_uid text NOT NULL,
    key text NOT NULL,
    version uuid NOT NULL,
    sandbox text,
    buckets jsonb NOT NULL,
    leases jsonb NOT NULL,
    marks jsonb NOT NULL,
    expires_at timestamp with time zone NOT NULL
)
WITH (fillfactor='70');
CREATE TABLE public.encryption_key (
    only_row boolean DEFAULT true NOT NULL,
    id text NOT NULL,
    retiring text[] DEFAULT '{}'::text[] NOT NULL,
    digest_key bytea NOT NULL,
    CONSTRAINT encryption_key_only_row_check CHECK (only_row)
);
CREATE TABLE public.grants (
    id text NOT NULL,
    namespace_uid text NOT NULL,
    session text NOT NULL,
    session_key text NOT NULL,
    user_name text,
    target text NOT NULL,
    actions text[] NOT NULL,
    scopes text[] NOT NULL,
    approval_id text NOT NULL,
    granted_by text NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    covers jsonb
);
CREATE TABLE public.inject_entries (
    owner text NOT NULL,
    namespace_uid text NOT NULL,
    sandbox text NOT NULL,
    entries bytea NOT NULL,
    revision bigint NOT NULL,
    missing_since timestamp with time zone,
    erased_under text[] DEFAULT '{}'::text[] NOT NULL
);
CREATE TABLE public.key_holders (
    process text NOT NULL,
    wanted text NOT NULL,
    writing text NOT NULL,
    seen_at timestamp with time zone NOT NULL
);
CREATE TABLE public.kysely_migration (
    name character varying(255) NOT NULL,
    "timestamp" character varying(255) NOT NULL
);
CREATE TABLE public.mcp_continuations (
    id bigint NOT NULL,
    key text NOT NULL,
    questions text[] NOT NULL,
    approval_id text NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
ALTER TABLE public.mcp_continuations ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.mcp_continuations_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.mcp_replies (
    id bigint NOT NULL,
    stream text NOT NULL,
    sandbox_uid text NOT NULL,
    replies bytea NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
ALTER TABLE public.mcp_replies ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.mcp_replies_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.mcp_tools (
    namespace_uid text NOT NULL,
    owner text NOT NULL,
    known text NOT NULL,
    texts text NOT NULL,
    revision bigint NOT NULL
);
CREATE TABLE public.namespaces (
    uid text NOT NULL,
    name text NOT NULL,
    installation text NOT NULL,
    first_uid text,
    missing_since timestamp with time zone,
    checked_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.notifications (
    id text NOT NULL,
    channel text NOT NULL,
    approval_id text NOT NULL,
    type text NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    due_at timestamp with time zone DEFAULT now() NOT NULL,
    outcome jsonb,
    CONSTRAINT notifications_type_check CHECK ((type = ANY (ARRAY['approval.requested'::text, 'approval.decided'::text, 'approval.settled'::text])))
);
CREATE TABLE public.oauth_attempts (
    id text NOT NULL,
    namespace_uid text NOT NULL,
    user_name text NOT NULL,
    target text NOT NULL,
    attempt bytea NOT NULL,
    used boolean DEFAULT false NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.oauth_clients (
    id text NOT NULL,
    namespace_uid text NOT NULL,
    client bytea NOT NULL,
    expires_at timestamp with time zone
);
CREATE TABLE public.replicas (
    name text NOT NULL,
    serving jsonb NOT NULL,
    seen_at timestamp with time zone NOT NULL,
    revision bigint DEFAULT 0 NOT NULL,
    follows_stops boolean DEFAULT false NOT NULL
);
CREATE TABLE public.revision (
    only_row boolean DEFAULT true NOT NULL,
    latest bigint DEFAULT 0 NOT NULL,
    pruned bigint DEFAULT 0 NOT NULL,
    rewound_at timestamp with time zone,
    CONSTRAINT revision_only_row_check CHECK (only_row)
);
CREATE TABLE public.schema_state (
    only_row boolean DEFAULT true NOT NULL,
    version integer NOT NULL,
    written_by text NOT NULL,
    CONSTRAINT schema_state_only_row_check CHECK (only_row)
);
CREATE TABLE public.seeded_apps (
    namespace_uid text NOT NULL,
    provider text NOT NULL
);
CREATE TABLE public.sessions (
    namespace_uid text NOT NULL,
    id text NOT NULL,
    key text NOT NULL,
    user_name text NOT NULL,
    pre_approved text[] NOT NULL,
    expires_at timestamp with time zone,
    put_by text
);
CREATE TABLE public.sightings (
    id uuid NOT NULL,
    pod_uids text[] NOT NULL,
    identity text NOT NULL,
    seen_by text[] DEFAULT '{}'::text[] NOT NULL,
    asked_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.sign_ins (
    digest text NOT NULL,
    kind text NOT NULL,
    namespace_uid text,
    user_name text,
    identity bytea NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    CONSTRAINT sign_ins_kind_check CHECK ((kind = ANY (ARRAY['link'::text, 'session'::text])))
);
CREATE TABLE public.stops (
    id uuid NOT NULL,
    namespace_uid text NOT NULL,
    namespace text NOT NULL,
    kind text NOT NULL,
    names text[] NOT NULL,
    via text NOT NULL,
    platform boolean NOT NULL,
    stopped_by text,
    reason text,
    stopped_at timestamp with time zone DEFAULT now() NOT NULL,
    resumed_at timestamp with time zone,
    revision bigint NOT NULL
);
CREATE TABLE public.tallies (
    namespace_uid text NOT NULL,
    scope text NOT NULL,
    name text NOT NULL,
    allowed bigint NOT NULL,
    spliced bigint NOT NULL,
    approved bigint NOT NULL,
    granted bigint NOT NULL,
    rejected bigint NOT NULL,
    expired bigint NOT NULL,
    denied bigint NOT NULL,
    first_at timestamp with time zone NOT NULL,
    last_at timestamp with time zone NOT NULL
);
CREATE TABLE public.usage (
    namespace_uid text NOT NULL,
    name text NOT NULL,
    user_name text NOT NULL,
    sandbox text NOT NULL,
    host text NOT NULL,
    used_at timestamp with time zone NOT NULL
);
CREATE TABLE public.user_credentials (
    owner text NOT NULL,
    namespace_uid text NOT NULL,
    user_name text NOT NULL,
    target text NOT NULL,
    credential bytea,
    revision bigint NOT NULL,
    connection_revision bigint NOT NULL,
    changed_at timestamp with time zone NOT NULL,
    lease text,
    lease_until timestamp with time zone,
    wanted_scopes text[] DEFAULT '{}'::text[] NOT NULL,
    ended_because text,
    erased_under text[] DEFAULT '{}'::text[] NOT NULL
);
CREATE TABLE public.waiter_leases (
    id text NOT NULL,
    expires_at timestamp with time zone NOT NULL
);
CREATE TABLE public.witnesses (
    process uuid NOT NULL,
    beat bigint NOT NULL,
    seen_at timestamp with time zone DEFAULT now() NOT NULL
);
COPY public.approval_bodies (id, approval_id, content) FROM stdin;
ab90f7a4-37e6-4e35-9493-074ce0cf2386/0	ab90f7a4-37e6-4e35-9493-074ce0cf2386	\\xe2f4151fb47131d294df01fc174a544c25381dd9adff4e7fb6805a237fa82d0a2bca88cabd24e204d57ad5d037770e8dcf0867d84773ecdd8ed3
\.
COPY public.approvals (id, namespace, namespace_uid, sandbox, sandbox_uid, user_name, session, session_key, target, action, rule, method, host, fingerprint, details, scopes, pre_approvable, calls, created_at, expires_at, decision, decided_via, decided_by, decided_at, reason, grant_id, consumed_at, deciders, notified, tallied, narrow_scopes, waiters, left_because, outcome, settled_at) FROM stdin;
67112f8f-b4a7-4887-9a10-b5cd55a1b1ff	team-a	00000000-0000-4000-8000-000000000001	agent	12d2fef7-4b2f-4b25-a924-7fdc89e890ba	ada	run	aa948451-5c7e-4a25-862e-d6ce6c461401	ExternalApp/shop	approved	shop#1	POST	api.shop.test	Ogh9chYGAH6M2VjVcG6bZjj9sKFafTBVgHEeYlX6w3k	\\xe2f4151fb47131d241e330289bcfdeb0b8569d3058fe944abaa1bef3b554492b5ea6e7fceb1f2773294dc2ef3f95195b282cf5f0fcf5922548c758a761816e0084db3a90eee7681a43d9a85b0536e6700a9188b00bfe582a189f0ca6d8008957987049663575a0d97f6255d735ae3a58e4a1c33f19ae79cef298437fffce5a2de0e457a0e014e3e34175fd770b06a6cdc31fd375df3a8e6bb963f764a08f639b02b47d413933ccea63fd754031d292b0a39c34e70f8ec016c9551c230374de23833266ef08ccf833aa4fca6576ca58307be43389e9cf56a5c7662e4df8f4ad85e8b6c69b840c55d5e216f045bf14866c64c61d169f2dc6707b44b69f1fb940f7d09a5114136fff9edd872e593f991c	{QQm5k6y6SQCYrY686gaUrA7LX1grlfNB5Hve4dz2hMA}	t	{}	2027-01-02 13:28:50.661539+00	2027-01-02 13:38:50.628+00	APPROVED	USER	ada	2027-01-02 13:28:50.738893+00	\N	50ce369f-21b9-4947-96f2-8ef3f96ffa25	\N	[["user:ada"]]	2	f	{15vEBC_eAelUPnKzlIcJlZMl_epjA-e0cy_dXcJIQtM}	{lease/waiter}	\N	\N	\N
ab90f7a4-37e6-4e35-9493-074ce0cf2386	team-a	00000000-0000-4000-8000-000000000001	agent	12d2fef7-4b2f-4b25-a924-7fdc89e890ba	ada	run	aa948451-5c7e-4a25-862e-d6ce6c461401	ExternalApp/shop	pending	shop#1	POST	api.shop.test	ltjDiJYogSXdLmbNBI138qxPdZJBKuwo57AWs_mZw7U	\\xe2f4151fb47131d24be878c20b1d8c6bde06ba6eef52db80819463eea4e4f61c836d006ede65ca28f5ae0955bc86a20b3dd39c5f5c6c7bc4559269524addbf2593c8a90fc088545136d74c21791fa3171d0f3fae358cdf2dea4bfb6321e82b1f050923b3a2545c480e4294b1698bd2d10213e54586986a3cbccc7d0a8b6dc94e74584c174b301b5c41295818b4af5063e8c9728fc1f3a0a44f8f2891fc893e5bfaa68596822e5afc3cffa740b38c7767781a94910cccb7da22de1951f0225a895bab07a44a2e7aab6f15751c0d180eb05a1ecfd2e81bc0d9506d1706933b00f1b701b5517cd2314f6098e575127f1ed5235fadc2cf667afc6e853be65eec78f3dbd09d7572c8ef5d3815bb5afa6b	{oVE0q5kzMY8vNz8IJITW-uKnVYS6Ca3mbzpLPP7-_NQ}	t	{}	2027-01-02 13:28:50.805752+00	2027-01-02 13:38:50.783+00	\N	\N	\N	\N	\N	\N	\N	[["user:ada"]]	1	f	{JSstksUP_F5SEv-b4s_I6dfoOGhT0BkoEd5D1mxmJ9Q}	{lease/waiter}	\N	\N	\N
\.
COPY public.audit (id, namespace_uid, "time", record) FROM stdin;
cec74676-5b83-4e19-85b2-00296470811a	00000000-0000-4000-8000-000000000001	2027-01-02 13:28:50.926126+00	{"host": "api.shop.test", "user": "ada", "event": "egress_allow"}
\.
COPY public.continuity (only_row) FROM stdin;
t
\.
COPY public.counts (namespace_uid, key, version, sandbox, buckets, leases, marks, expires_at) FROM stdin;
00000000-0000-4000-8000-000000000001	refunds	e1b3027a-5e64-4da6-b101-2d9f370f81bd	\N	[[4000000000000, 3]]	{}	[]	2096-10-02 07:06:40+00
\.
COPY public.encryption_key (only_row, id, retiring, digest_key) FROM stdin;
t	e2f4151fb47131d2	{}	\\xe2f4151fb47131d204356648bd57e40d39c0e604537ca5a40fc9af32f2ef97b71bb609c0e03a00322a16edff5ce2b49d677dce0eaab0649290b56861727a34dbef3c79ed27194e0fa78ec7c676a3cb810c64
\.
COPY public.grants (id, namespace_uid, session, session_key, user_name, target, actions, scopes, approval_id, granted_by, created_at, expires_at, covers) FROM stdin;
50ce369f-21b9-4947-96f2-8ef3f96ffa25	00000000-0000-4000-8000-000000000001	run	aa948451-5c7e-4a25-862e-d6ce6c461401	ada	ExternalApp/shop	{approved}	{15vEBC_eAelUPnKzlIcJlZMl_epjA-e0cy_dXcJIQtM}	67112f8f-b4a7-4887-9a10-b5cd55a1b1ff	ada	2027-01-02 13:28:50.738893+00	2027-01-02 21:28:50.738893+00	[{"action": "approved", "resources": []}]
\.
COPY public.inject_entries (owner, namespace_uid, sandbox, entries, revision, missing_since, erased_under) FROM stdin;
["00000000-0000-4000-8000-000000000001","agent","ada"]	00000000-0000-4000-8000-000000000001	agent	\\xe2f4151fb47131d2d09a2ddac547e325a1fd8323bed6c02703af408ce40c0b65f6048c26e6986d6523470a96e62be0934859baf02e7228d40ddf2e52dcf58f1bbf02da50e552cf64e0522701b125941fb2a508aecc157f35a471022c1476d4d504e19f0f94c30bc0cef90d70cb264bee7defab85c5645f0da05e406cd72d1f	2	\N	{}
\.
COPY public.key_holders (process, wanted, writing, seen_at) FROM stdin;
process	e2f4151fb47131d2	e2f4151fb47131d2	2027-01-02 13:28:50.920025+00
\.
COPY public.kysely_migration (name, "timestamp") FROM stdin;
001-encryption-key	2027-01-02T13:28:50.208Z
002-replicas	2027-01-02T13:28:50.216Z
003-sessions	2027-01-02T13:28:50.227Z
004-approvals	2027-01-02T13:28:50.253Z
005-grants	2027-01-02T13:28:50.258Z
006-inject-entries	2027-01-02T13:28:50.285Z
007-audit	2027-01-02T13:28:50.299Z
010-console	2027-01-02T13:28:50.331Z
020-key-rotation	2027-01-02T13:28:50.341Z
021-user-credentials	2027-01-02T13:28:50.376Z
022-seeded-apps	2027-01-02T13:28:50.378Z
030-mcp	2027-01-02T13:28:50.390Z
040-notifications	2027-01-02T13:28:50.412Z
041-tallies	2027-01-02T13:28:50.420Z
050-wanted-scopes	2027-01-02T13:28:50.424Z
060-restore	2027-01-02T13:28:50.446Z
070-narrow-grants	2027-01-02T13:28:50.455Z
071-outcomes	2027-01-02T13:28:50.474Z
075-ended-connections	2027-01-02T13:28:50.475Z
080-rewinds	2027-01-02T13:28:50.490Z
081-erased-under	2027-01-02T13:28:50.497Z
090-counts	2027-01-02T13:28:50.504Z
091-stops	2027-01-02T13:28:50.526Z
095-mcp-tools	2027-01-02T13:28:50.535Z
\.
COPY public.mcp_continuations (id, key, questions, approval_id, expires_at) FROM stdin;
1	key	{q}	67112f8f-b4a7-4887-9a10-b5cd55a1b1ff	2027-01-02 13:28:50.932773+00
\.
COPY public.mcp_replies (id, stream, sandbox_uid, replies, expires_at) FROM stdin;
1	stream	12d2fef7-4b2f-4b25-a924-7fdc89e890ba	\\xe2f4151fb47131d2fa4a31d507f9cfc5839fe38b055f2388115bc878274c6a7dd33831990aa7ff69f0aaf7c973	2027-01-02 13:29:50.864461+00
\.
COPY public.mcp_tools (namespace_uid, owner, known, texts, revision) FROM stdin;
00000000-0000-4000-8000-000000000001	server	{"firstUntil":0,"tools":[["find",{"accepted":["1"]}]]}	{"1":"{}"}	1
\.
COPY public.namespaces (uid, name, installation, first_uid, missing_since, checked_at) FROM stdin;
00000000-0000-4000-8000-000000000001	team-a	first-cluster	\N	\N	2027-01-02 13:28:50.573902+00
\.
COPY public.notifications (id, channel, approval_id, type, attempts, created_at, due_at, outcome) FROM stdin;
7025dd6e-d471-424d-b19a-fd9fb8e7c56c	00000000-0000-4000-8000-000000000001/slack/team	ab90f7a4-37e6-4e35-9493-074ce0cf2386	approval.requested	0	2027-01-02 13:28:50.829967+00	2027-01-02 13:28:50.829967+00	\N
\.
COPY public.oauth_attempts (id, namespace_uid, user_name, target, attempt, used, expires_at) FROM stdin;
mzhRbZaB2GZcaht-vfdkrWket9LebpUW5ie7qK9ujls	00000000-0000-4000-8000-000000000001	ada	ExternalApp/shop	\\xe2f4151fb47131d2be4a1d8a66c835c60b432c467668efa9a756fe82cc94d13662697ff174339bf286855cb4788175bfd06a9b2bb12fbe024d0a99760e07b21d64b7ea5360cd799e804f9316aec5125e3227832f312368553d42975b68b010980c43cc757ee5df4f07cee330d09ca46d56a747af5cb5d694e329ded2c13cc244ccd4c97b95848106fd5d38b005cb7893773217cc82ad354b9ee99cb2d325fa0f457ae38d12ecbecbfdee804c985f3fc52ca3c0003b10a4de0f8a6e4911c35058796f9c7fd1243a886b1ffe002692b872278fe4f3ece4b327eb86a2d228f00266617ce1e2d7d34b19b59e07b886a51911a83729221157a585a821adea50385e039c38ba71	f	2027-01-02 13:38:50.879081+00
\.
COPY public.oauth_clients (id, namespace_uid, client, expires_at) FROM stdin;
cI8yoFUW6FTZNlaLSgKhn6ePiH2hr-s_UY0Zys6bR0s	00000000-0000-4000-8000-000000000001	\\xe2f4151fb47131d27f41b8eda2669a30eaef1d8b64010b6d4edce69bb34a219e453ccbad7ff8ab6ced1dc6de7b4d4fb72dd501a66fa0dbc569	\N
\.
COPY public.replicas (name, serving, seen_at, revision, follows_stops) FROM stdin;
dataplane-0	{"team-a": "digest"}	2027-01-02 13:28:50.9172+00	0	f
\.
COPY public.revision (only_row, latest, pruned, rewound_at) FROM stdin;
t	2	0	\N
\.
COPY public.schema_state (only_row, version, written_by) FROM stdin;
t	2	725
\.
COPY public.seeded_apps (namespace_uid, provider) FROM stdin;
00000000-0000-4000-8000-000000000001	github
\.
COPY public.sessions (namespace_uid, id, key, user_name, pre_approved, expires_at, put_by) FROM stdin;
00000000-0000-4000-8000-000000000001	run	aa948451-5c7e-4a25-862e-d6ce6c461401	ada	{ExternalApp/crm}	\N	\N
\.
COPY public.sightings (id, pod_uids, identity, seen_by, asked_at) FROM stdin;
eeb4cfc8-0d23-456d-b99c-fd825808f5a3	{pod}	identity	{}	2027-01-02 13:28:50.930628+00
\.
COPY public.sign_ins (digest, kind, namespace_uid, user_name, identity, expires_at) FROM stdin;
8vouL8B1YrCGk6r3yyTes6xxRtxjGDGjgOJFXsxyp-o	link	00000000-0000-4000-8000-000000000001	ada	\\xe2f4151fb47131d2ae634e98ed3de974332da9fd72bea23fc619b3241a968daf7340b74b053527a27739091dbb9c863cd6fe919928162efdbf6d62ddd4857f5488430408ca7d56afd123de51e146bd9b3993b021c95ec819515e6000abebe86a49706dfe863857a90bec9152e2e4f916b803688a3301928fd8d942018832c728cbcaa578bd7177497184	2027-01-02 13:43:50.853175+00
\.
COPY public.stops (id, namespace_uid, namespace, kind, names, via, platform, stopped_by, reason, stopped_at, resumed_at, revision) FROM stdin;
8d798801-da00-4ce3-a439-8d1418dc9406	00000000-0000-4000-8000-000000000001	team-a	user	{mallory}	api	f	\N	\N	2027-01-02 13:28:50.927867+00	\N	0
\.
COPY public.tallies (namespace_uid, scope, name, allowed, spliced, approved, granted, rejected, expired, denied, first_at, last_at) FROM stdin;
00000000-0000-4000-8000-000000000001	ExternalApp/shop	refund	0	0	0	0	0	0	3	2027-01-02 13:28:50.903+00	2027-01-02 13:28:50.903+00
\.
COPY public.usage (namespace_uid, name, user_name, sandbox, host, used_at) FROM stdin;
00000000-0000-4000-8000-000000000001	app:shop	ada	agent	api.shop.test	2027-01-02 13:28:50.927096+00
\.
COPY public.user_credentials (owner, namespace_uid, user_name, target, credential, revision, connection_revision, changed_at, lease, lease_until, wanted_scopes, ended_because, erased_under) FROM stdin;
["00000000-0000-4000-8000-000000000001","ada","ExternalApp","shop"]	00000000-0000-4000-8000-000000000001	ada	ExternalApp/shop	\\xe2f4151fb47131d226f9ec949ede2a082bd2272f358d90aed8a474357344b62072602521e35c167c38c0db5dfafcd0c967d7449eefc3e0197eaca9c51a06d16515db2f43eac8351f1348678f5ea9e2fa1fdebea7e2897d037ab3f67166e64da6826a8cdf6d60828b	1	1	2027-01-02 13:28:50.583144+00	\N	\N	{}	\N	{}
\.
COPY public.waiter_leases (id, expires_at) FROM stdin;
lease	2027-01-02 13:29:20.624294+00
\.
COPY public.witnesses (process, beat, seen_at) FROM stdin;
e94e80b0-1250-48a4-b591-07e4bd3cdf97	1	2027-01-02 13:28:50.92869+00
\.
SELECT pg_catalog.setval('public.mcp_continuations_id_seq', 1, true);
SELECT pg_catalog.setval('public.mcp_replies_id_seq', 1, true);
ALTER TABLE ONLY public.approval_bodies
    ADD CONSTRAINT approval_bodies_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.approvals
    ADD CONSTRAINT approvals_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.continuity
    ADD CONSTRAINT continuity_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY public.counts
    ADD CONSTRAINT counts_pkey PRIMARY KEY (namespace_uid, key);
ALTER TABLE ONLY public.encryption_key
    ADD CONSTRAINT encryption_key_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY public.grants
    ADD CONSTRAINT grants_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.inject_entries
    ADD CONSTRAINT inject_entries_pkey PRIMARY KEY (owner);
ALTER TABLE ONLY public.key_holders
    ADD CONSTRAINT key_holders_pkey PRIMARY KEY (process);
ALTER TABLE ONLY public.kysely_migration
    ADD CONSTRAINT kysely_migration_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.mcp_continuations
    ADD CONSTRAINT mcp_continuations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.mcp_replies
    ADD CONSTRAINT mcp_replies_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.mcp_tools
    ADD CONSTRAINT mcp_tools_pkey PRIMARY KEY (namespace_uid, owner);
ALTER TABLE ONLY public.namespaces
    ADD CONSTRAINT namespaces_pkey PRIMARY KEY (uid);
ALTER TABLE ONLY public.notifications
    ADD CONSTRAINT notifications_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.oauth_attempts
    ADD CONSTRAINT oauth_attempts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.oauth_clients
    ADD CONSTRAINT oauth_clients_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.replicas
    ADD CONSTRAINT replicas_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.revision
    ADD CONSTRAINT revision_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY public.schema_state
    ADD CONSTRAINT schema_state_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY public.seeded_apps
    ADD CONSTRAINT seeded_apps_pkey PRIMARY KEY (namespace_uid, provider);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_key_key UNIQUE (key);
ALTER TABLE ONLY public.sessions
    ADD CONSTRAINT sessions_pkey PRIMARY KEY (namespace_uid, id);
ALTER TABLE ONLY public.sightings
    ADD CONSTRAINT sightings_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.sign_ins
    ADD CONSTRAINT sign_ins_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.stops
    ADD CONSTRAINT stops_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.tallies
    ADD CONSTRAINT tallies_pkey PRIMARY KEY (namespace_uid, scope, name);
ALTER TABLE ONLY public.usage
    ADD CONSTRAINT usage_pkey PRIMARY KEY (namespace_uid, name, user_name, sandbox);
ALTER TABLE ONLY public.user_credentials
    ADD CONSTRAINT user_credentials_pkey PRIMARY KEY (owner);
ALTER TABLE ONLY public.waiter_leases
    ADD CONSTRAINT waiter_leases_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.witnesses
    ADD CONSTRAINT witnesses_pkey PRIMARY KEY (process);
CREATE INDEX approval_bodies_by_approval ON public.approval_bodies USING btree (approval_id);
CREATE INDEX approvals_by_creation ON public.approvals USING btree (namespace_uid, created_at, id);
CREATE INDEX approvals_by_decision ON public.approvals USING btree (namespace_uid, decided_at);
CREATE INDEX approvals_by_request ON public.approvals USING btree (sandbox_uid, fingerprint);
CREATE INDEX approvals_by_settlement ON public.approvals USING btree (namespace_uid, settled_at) WHERE (settled_at IS NOT NULL);
CREATE INDEX approvals_by_user ON public.approvals USING btree (namespace_uid, user_name, created_at);
CREATE INDEX approvals_outcome_unnotified ON public.approvals USING btree (id) WHERE ((notified = 2) AND (outcome IS NOT NULL));
CREATE UNIQUE INDEX approvals_pending ON public.approvals USING btree (namespace_uid, sandbox_uid, session_key, fingerprint) WHERE (decision IS NULL);
CREATE INDEX approvals_unnotified ON public.approvals USING btree (id) WHERE ((notified <
CASE
    WHEN (decision IS NULL) THEN 1
    ELSE 2
END) AND ((decision IS NULL) OR (decided_at > created_at) OR (decided_via <> ALL (ARRAY['SESSION_GRANT'::text, 'PRE_APPROVAL'::text]))));
CREATE INDEX approvals_unsettled ON public.approvals USING btree (namespace_uid) WHERE ((decision = 'APPROVED'::text) AND (outcome IS NULL) AND (waiters IS NOT NULL));
CREATE INDEX approvals_untallied ON public.approvals USING btree (namespace_uid) WHERE ((decision IS NOT NULL) AND (NOT tallied));
CREATE INDEX audit_by_namespace ON public.audit USING btree (namespace_uid, id);
CREATE INDEX audit_by_sandbox ON public.audit USING btree (namespace_uid, ((record ->> 'sandbox'::text)), id);
CREATE INDEX audit_by_user ON public.audit USING btree (namespace_uid, ((record ->> 'user'::text)), id);
CREATE INDEX grants_by_session ON public.grants USING btree (namespace_uid, session_key);
CREATE INDEX inject_entries_by_id ON public.inject_entries USING btree (sandbox);
CREATE INDEX inject_entries_by_revision ON public.inject_entries USING btree (revision, owner);
CREATE INDEX inject_entries_by_sandbox ON public.inject_entries USING btree (namespace_uid, sandbox);
CREATE INDEX mcp_continuations_by_key ON public.mcp_continuations USING btree (key);
CREATE INDEX mcp_tools_by_revision ON public.mcp_tools USING btree (revision, owner);
CREATE INDEX notifications_by_approval ON public.notifications USING btree (approval_id);
CREATE INDEX notifications_by_channel ON public.notifications USING btree (channel, due_at);
CREATE INDEX oauth_attempts_by_user ON public.oauth_attempts USING btree (namespace_uid, user_name);
CREATE INDEX sign_ins_by_expiry ON public.sign_ins USING btree (expires_at);
CREATE INDEX stops_by_revision ON public.stops USING btree (revision);
CREATE INDEX stops_in_force ON public.stops USING btree (namespace_uid) WHERE (resumed_at IS NULL);
CREATE INDEX user_credentials_by_change ON public.user_credentials USING btree (namespace_uid, connection_revision);
CREATE INDEX user_credentials_by_name ON public.user_credentials USING btree (user_name);
CREATE INDEX user_credentials_by_revision ON public.user_credentials USING btree (revision, owner);
CREATE INDEX user_credentials_by_user ON public.user_credentials USING btree (namespace_uid, user_name);
ALTER TABLE ONLY public.approval_bodies
    ADD CONSTRAINT approval_bodies_approval_id_fkey FOREIGN KEY (approval_id) REFERENCES public.approvals(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.notifications
    ADD CONSTRAINT notifications_approval_id_fkey FOREIGN KEY (approval_id) REFERENCES public.approvals(id) ON DELETE CASCADE;
