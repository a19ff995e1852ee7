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
    revision bigint DEFAULT 0 NOT NULL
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
    expires_at timestamp with time zone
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
9f3c58ab-b7a3-4ed6-aa05-fd16e6c39052/0	9f3c58ab-b7a3-4ed6-aa05-fd16e6c39052	\\xe2f4151fb47131d2144ba2f5e815922a41bde091adb896e5c4bfb94659daa1d8c63020670ae61ac98e84d4048bc8dc5b798fb83ea521675ae2dd
\.
COPY public.approvals (id, namespace, namespace_uid, sandbox, sandbox_uid, user_name, session, session_key, target, action, rule, method, host, fingerprint, details, scopes, pre_approvable, calls, created_at, expires_at, decision, decided_via, decided_by, decided_at, reason, grant_id, consumed_at, deciders, notified, tallied, narrow_scopes, waiters, left_because, outcome, settled_at) FROM stdin;
8d21ba47-548b-45d7-9ff3-02966e6c272c	team-a	00000000-0000-4000-8000-000000000001	agent	33403a2e-bbce-4600-bef7-69a43dcdfa30	ada	run	ac41b2df-b700-4fe4-8c8f-c86fc010b19c	ExternalApp/shop	approved	shop#1	POST	api.shop.test	Ogh9chYGAH6M2VjVcG6bZjj9sKFafTBVgHEeYlX6w3k	\\xe2f4151fb47131d2320a12e2cbbbae4d24b31314d71819825fd037471d619aadb3f6774f3368acf5dd3a539c6f57bd7935115fe12de73b3921e966c889c0655fc92c0e57db6624a45c23139676a7768042880fa29ba9be620ed928916aa72f3bd6d8e80178bf3d5c59b4c91d013808a14fc1bb64213765cd4618a41d6c6e70af935c60dce2322692fbfb0ad92667e386c0667b8fe32b0c92737280f4ece86a10b6badaef8e17264dbd1117bd3f2ed060a2ef6b317be270ebfb1da0e0fe6cf56faa4366429294125049ac3ef10858859100efa88c9e8db94feba9eded9ff4aa3620219956dbd4c7122290b2a8a7fb56d96d98695cbd48c854a7e78810727f0f9afa80ab21d24fd474aaffdb9417321d	{QQm5k6y6SQCYrY686gaUrA7LX1grlfNB5Hve4dz2hMA}	t	{}	2027-01-02 13:21:17.486705+00	2027-01-02 13:31:17.393+00	APPROVED	USER	ada	2027-01-02 13:21:17.725626+00	\N	3973175c-d70c-4a0e-97fc-6ffc02c5645f	\N	[["user:ada"]]	2	f	{15vEBC_eAelUPnKzlIcJlZMl_epjA-e0cy_dXcJIQtM}	{lease/waiter}	\N	\N	\N
9f3c58ab-b7a3-4ed6-aa05-fd16e6c39052	team-a	00000000-0000-4000-8000-000000000001	agent	33403a2e-bbce-4600-bef7-69a43dcdfa30	ada	run	ac41b2df-b700-4fe4-8c8f-c86fc010b19c	ExternalApp/shop	pending	shop#1	POST	api.shop.test	ltjDiJYogSXdLmbNBI138qxPdZJBKuwo57AWs_mZw7U	\\xe2f4151fb47131d2c39068909f502c29de1a5a063e0b868f79da974e94597e3641392f6f65f4ab35c31a42348b5cd975232d345117a967d0614cd2828b81b32bda2adb5325c4a88bed714ea2f86546f88ec5fa24bb1d23d8cca76e28a07e4bc6fc1ce0af449387d8bbd68faa36c1a00e9b936a859d474274c42441165221b04465a7e7503cde338b6167f75331f26897daf3d9715c4514516ed31df5dc7e19a7353b46ba426544f5ad535a967ef017374b6c8636d3786855dd193e4e0dc9154142f2424037bec18fda4973e420f97307191297b9c734571a4320f62f930c77c39d7a72bbe68c3069985e9d1d53697264885e7ed8799859e60ae63971741b4eb8decc70ae3c7f08b8bd3b99bea640	{oVE0q5kzMY8vNz8IJITW-uKnVYS6Ca3mbzpLPP7-_NQ}	t	{}	2027-01-02 13:21:17.84577+00	2027-01-02 13:31:17.803+00	\N	\N	\N	\N	\N	\N	\N	[["user:ada"]]	1	f	{JSstksUP_F5SEv-b4s_I6dfoOGhT0BkoEd5D1mxmJ9Q}	{lease/waiter}	\N	\N	\N
\.
COPY public.audit (id, namespace_uid, "time", record) FROM stdin;
e60f8e32-2dfc-4252-95ec-22f89a6d7823	00000000-0000-4000-8000-000000000001	2027-01-02 13:21:18.17635+00	{"host": "api.shop.test", "user": "ada", "event": "egress_allow"}
\.
COPY public.continuity (only_row) FROM stdin;
t
\.
COPY public.counts (namespace_uid, key, version, sandbox, buckets, leases, marks, expires_at) FROM stdin;
00000000-0000-4000-8000-000000000001	refunds	2de98015-5ba0-44c1-ae13-070f4f20f81d	\N	[[4000000000000, 3]]	{}	[]	2096-10-02 07:06:40+00
\.
COPY public.encryption_key (only_row, id, retiring, digest_key) FROM stdin;
t	e2f4151fb47131d2	{}	\\xe2f4151fb47131d274cf48b119b19456bb8250c7787733c296153ce21d90aac3292b87c19f0133693c104100582423bd397b4512f923aa3df484d48fa495c5efa730f205f27aee323dabc218fa1685698170
\.
COPY public.grants (id, namespace_uid, session, session_key, user_name, target, actions, scopes, approval_id, granted_by, created_at, expires_at, covers) FROM stdin;
3973175c-d70c-4a0e-97fc-6ffc02c5645f	00000000-0000-4000-8000-000000000001	run	ac41b2df-b700-4fe4-8c8f-c86fc010b19c	ada	ExternalApp/shop	{approved}	{15vEBC_eAelUPnKzlIcJlZMl_epjA-e0cy_dXcJIQtM}	8d21ba47-548b-45d7-9ff3-02966e6c272c	ada	2027-01-02 13:21:17.725626+00	2027-01-02 21:21:17.725626+00	[{"action": "approved", "resources": []}]
\.
COPY public.inject_entries (owner, namespace_uid, sandbox, entries, revision, missing_since, erased_under) FROM stdin;
["00000000-0000-4000-8000-000000000001","agent","ada"]	00000000-0000-4000-8000-000000000001	agent	\\xe2f4151fb47131d2cf0560588cff60e224e2b8815062debea325841bd97a5513b63bb0b9104f6d27b5695bfa83b4f98e8999e382ad6da12fd053886ae5888b350eebb25b2e65602e43d860c5a263a131270a46554175ad979a1faffbd954dd7cfaf919fd4a800b04ffd8e72c1baea51e94d17d14306411851c1fd24df73590	2	\N	{}
\.
COPY public.key_holders (process, wanted, writing, seen_at) FROM stdin;
process	e2f4151fb47131d2	e2f4151fb47131d2	2027-01-02 13:21:18.143225+00
\.
COPY public.kysely_migration (name, "timestamp") FROM stdin;
001-encryption-key	2027-01-02T13:21:16.656Z
002-replicas	2027-01-02T13:21:16.670Z
003-sessions	2027-01-02T13:21:16.692Z
004-approvals	2027-01-02T13:21:16.733Z
005-grants	2027-01-02T13:21:16.750Z
006-inject-entries	2027-01-02T13:21:16.788Z
007-audit	2027-01-02T13:21:16.822Z
010-console	2027-01-02T13:21:16.904Z
020-key-rotation	2027-01-02T13:21:16.926Z
021-user-credentials	2027-01-02T13:21:16.979Z
022-seeded-apps	2027-01-02T13:21:16.993Z
030-mcp	2027-01-02T13:21:17.023Z
040-notifications	2027-01-02T13:21:17.060Z
041-tallies	2027-01-02T13:21:17.075Z
050-wanted-scopes	2027-01-02T13:21:17.077Z
060-restore	2027-01-02T13:21:17.103Z
070-narrow-grants	2027-01-02T13:21:17.108Z
071-outcomes	2027-01-02T13:21:17.126Z
075-ended-connections	2027-01-02T13:21:17.129Z
080-rewinds	2027-01-02T13:21:17.151Z
081-erased-under	2027-01-02T13:21:17.162Z
090-counts	2027-01-02T13:21:17.178Z
095-mcp-tools	2027-01-02T13:21:17.192Z
\.
COPY public.mcp_continuations (id, key, questions, approval_id, expires_at) FROM stdin;
1	key	{q}	8d21ba47-548b-45d7-9ff3-02966e6c272c	2027-01-02 13:21:18.222636+00
\.
COPY public.mcp_replies (id, stream, sandbox_uid, replies, expires_at) FROM stdin;
1	stream	33403a2e-bbce-4600-bef7-69a43dcdfa30	\\xe2f4151fb47131d2d39a4af338c50a60a9b669565ffe99bf942ed6f69e86f14568eabd815c7bcd63f8415bfbda	2027-01-02 13:22:17.994469+00
\.
COPY public.mcp_tools (namespace_uid, owner, known, texts, revision) FROM stdin;
00000000-0000-4000-8000-000000000001	server	{"firstUntil":0,"tools":[["find",{"accepted":["1"]}]]}	{"1":"{}"}	1
\.
COPY public.namespaces (uid, name, installation, first_uid, missing_since, checked_at) FROM stdin;
00000000-0000-4000-8000-000000000001	team-a	first-cluster	\N	\N	2027-01-02 13:21:17.251082+00
\.
COPY public.notifications (id, channel, approval_id, type, attempts, created_at, due_at, outcome) FROM stdin;
8714301c-c7c9-44a2-8138-b809024c95d3	00000000-0000-4000-8000-000000000001/slack/team	9f3c58ab-b7a3-4ed6-aa05-fd16e6c39052	approval.requested	0	2027-01-02 13:21:17.92291+00	2027-01-02 13:21:17.92291+00	\N
\.
COPY public.oauth_attempts (id, namespace_uid, user_name, target, attempt, used, expires_at) FROM stdin;
Of6KT2NYKio-cnUfX_P3Ani4QJB0FRHlcXrNRwnJTXo	00000000-0000-4000-8000-000000000001	ada	ExternalApp/shop	\\xe2f4151fb47131d26ec7a6c8a701c0972e94bedfff7a6f4fa41a81c31b6e6a43c63b174395ce8720f7b855c9c0a72f360c1dc5f127b000d2ada048459c107cd780e855146d60a59e6a3d1faabc2788c984d87b1b2108dfebfa6d51f9807e23c14599a753ec539345b22598549ad02a62f1f2c34936385789a116ed5f13040345d17ca1a24d6432c81372c840f5665718d15cd0cded7dad76200ee2eb7ff3048216863c978efbbcdb45d5f90d253c58142814d88715cf3b2f31656b5d98ba2a4fdd0cedb13be2e8b057d92e29a854f4ac7a6838c3e9ebff04cd993e1868edf504ecca8088b934cbfa190bdf21bbf5d3dd5c1fd3f5f60ac06d1c3350278cac26c43edb7f3d	f	2027-01-02 13:31:18.04524+00
\.
COPY public.oauth_clients (id, namespace_uid, client, expires_at) FROM stdin;
cI8yoFUW6FTZNlaLSgKhn6ePiH2hr-s_UY0Zys6bR0s	00000000-0000-4000-8000-000000000001	\\xe2f4151fb47131d2242504a3296ba012c8eaaad73e199c112566db5b87b06328c28a9a57427d55604282dd4b6ee1e0566bb623af7e27dbbc3e	\N
\.
COPY public.replicas (name, serving, seen_at, revision) FROM stdin;
dataplane-0	{"team-a": "digest"}	2027-01-02 13:21:18.132489+00	0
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
COPY public.sessions (namespace_uid, id, key, user_name, pre_approved, expires_at) FROM stdin;
00000000-0000-4000-8000-000000000001	run	ac41b2df-b700-4fe4-8c8f-c86fc010b19c	ada	{ExternalApp/crm}	\N
\.
COPY public.sightings (id, pod_uids, identity, seen_by, asked_at) FROM stdin;
ad623500-39cb-4266-abc4-11629f66e973	{pod}	identity	{}	2027-01-02 13:21:18.214176+00
\.
COPY public.sign_ins (digest, kind, namespace_uid, user_name, identity, expires_at) FROM stdin;
TgUfiicCNz-Sy7Pm4IiFMze1p23LOzPtCb2c63TdtEg	link	00000000-0000-4000-8000-000000000001	ada	\\xe2f4151fb47131d2b4a36cadeaa64c5137ce4ab7f79be0e6e7c380db6b750a980a6e052e5a98b46c3cd8a592314336d1b0713d5d9915c5b25ac1bc30a67a51f92ee8df189661ccb71dd8081d1040afcdf04f4f0b0a1252943a7aa5d1c05b916b7dfc24e9c172bfa12994796703ad35dab0d601869b3c8d24b18b32c992f8de7fb066899b4e465ca16c4e	2027-01-02 13:36:17.983802+00
\.
COPY public.tallies (namespace_uid, scope, name, allowed, spliced, approved, granted, rejected, expired, denied, first_at, last_at) FROM stdin;
00000000-0000-4000-8000-000000000001	ExternalApp/shop	refund	0	0	0	0	0	0	3	2027-01-02 13:21:18.103+00	2027-01-02 13:21:18.103+00
\.
COPY public.usage (namespace_uid, name, user_name, sandbox, host, used_at) FROM stdin;
00000000-0000-4000-8000-000000000001	app:shop	ada	agent	api.shop.test	2027-01-02 13:21:18.180882+00
\.
COPY public.user_credentials (owner, namespace_uid, user_name, target, credential, revision, connection_revision, changed_at, lease, lease_until, wanted_scopes, ended_because, erased_under) FROM stdin;
["00000000-0000-4000-8000-000000000001","ada","ExternalApp","shop"]	00000000-0000-4000-8000-000000000001	ada	ExternalApp/shop	\\xe2f4151fb47131d252dda0c3c2048e1742f70ca2c19091c022e071e53cd71ae2b6b23c400a7fa9b171e9222e34b40c1dbfaa7453325fe7325172a1f905cceae41360198077b0a61264ca75695b57e664e57b447591c6f6c0f5b7ef79d108cf5e61835e6db75f7dbd	1	1	2027-01-02 13:21:17.263798+00	\N	\N	{}	\N	{}
\.
COPY public.waiter_leases (id, expires_at) FROM stdin;
lease	2027-01-02 13:21:47.37928+00
\.
COPY public.witnesses (process, beat, seen_at) FROM stdin;
7d1e8257-40f2-4bd7-a5c1-aae3e2f02898	1	2027-01-02 13:21:18.186488+00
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
CREATE INDEX user_credentials_by_change ON public.user_credentials USING btree (namespace_uid, connection_revision);
CREATE INDEX user_credentials_by_name ON public.user_credentials USING btree (user_name);
CREATE INDEX user_credentials_by_revision ON public.user_credentials USING btree (revision, owner);
CREATE INDEX user_credentials_by_user ON public.user_credentials USING btree (namespace_uid, user_name);
ALTER TABLE ONLY public.approval_bodies
    ADD CONSTRAINT approval_bodies_approval_id_fkey FOREIGN KEY (approval_id) REFERENCES public.approvals(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.notifications
    ADD CONSTRAINT notifications_approval_id_fkey FOREIGN KEY (approval_id) REFERENCES public.approvals(id) ON DELETE CASCADE;
