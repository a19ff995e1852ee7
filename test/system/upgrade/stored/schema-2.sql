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
aad2d13c-edb4-445a-8747-8efe74396ca4/0	aad2d13c-edb4-445a-8747-8efe74396ca4	\\xe2f4151fb47131d2d06fe4db88da42ee5d995b700585af27d5a9544cf6dfc1d502a391871ece1a9d0be709e5402a2a003feef52340fc7c74223a
\.
COPY public.approvals (id, namespace, namespace_uid, sandbox, sandbox_uid, user_name, session, session_key, target, action, rule, method, host, fingerprint, details, scopes, pre_approvable, calls, created_at, expires_at, decision, decided_via, decided_by, decided_at, reason, grant_id, consumed_at, deciders, notified, tallied, narrow_scopes, waiters, left_because, outcome, settled_at) FROM stdin;
a92cbd68-6cb3-4801-9b7e-7e84406f0dd4	team-a	00000000-0000-4000-8000-000000000001	agent	6fc33197-78a6-450a-875f-414e7ef493fb	ada	run	ae5077c8-f1a3-4546-a0df-777dd2011a29	ExternalApp/shop	approved	shop#1	POST	api.shop.test	Ogh9chYGAH6M2VjVcG6bZjj9sKFafTBVgHEeYlX6w3k	\\xe2f4151fb47131d2fcee2b3d3502de050b4277557b7a1c370dfbf23aff5bb105a02ca687b2534a42a9a613db750132f553886db372a03351912f1faa0fdae8b88fefd83f2a572857d6bc1b96be1498de8484ad96b612c2fb3031e14dea9959a46819a4fac301b14985df98608235fa44c2537daf6901b935220ea439f63a4a6d92725332cd277dd5494f53270e702b90109e87c0ed2a3f69c9814936eea5c3c8bf1997fce39e6fe3f50a6305a3521acbd7461397c3ded0ec8a6143bdd4223735919f58ff01ec595577ea172d51ea67179f74c234193a80059aec17db47601d5df6a6d4931f3d671c5cb31362af319ff05e048b3944174645c426a03e552ac2f242c7fd80fbb305a71f3583c6ee213a	{QQm5k6y6SQCYrY686gaUrA7LX1grlfNB5Hve4dz2hMA}	t	{}	2027-01-02 13:06:27.261425+00	2027-01-02 13:16:27.252+00	APPROVED	USER	ada	2027-01-02 13:06:27.301127+00	\N	4370a674-66c4-4f4f-9c8a-16aaa83d7cc6	\N	[["user:ada"]]	2	f	{15vEBC_eAelUPnKzlIcJlZMl_epjA-e0cy_dXcJIQtM}	{lease/waiter}	\N	\N	\N
aad2d13c-edb4-445a-8747-8efe74396ca4	team-a	00000000-0000-4000-8000-000000000001	agent	6fc33197-78a6-450a-875f-414e7ef493fb	ada	run	ae5077c8-f1a3-4546-a0df-777dd2011a29	ExternalApp/shop	pending	shop#1	POST	api.shop.test	ltjDiJYogSXdLmbNBI138qxPdZJBKuwo57AWs_mZw7U	\\xe2f4151fb47131d23ace1b6bc8c5149857e9fbd2c806e562e77027dbb30ad311aa7e5412769e1774871a89c4102d9c2d863d7a3e3bd15be4f3993374e2ba5058e59b7c69c2529cfea7e63a8b5e3becbffe8dfc14ded8630190609d4693e8ebcd96dc65a31ff2e6be9a5ff53ffd4d16b53f92c0d2d0dd7f931fb116562f1ca54472d3ec3c23c96f6249d523da764b4ae81309fb33b3e6ad9bbac97df13223346ce49878576f32a8e19a34148eae9d5d22f64e3806fd807239d9d0334c48edc9c1d21df44b62c86be1126024491a8aef602d1a584b0dac6e53cf7ce80e46b656bc120a49990a812b18794e167e0474d3b167862b1bc622df0099c04abe1e63754db7ba7075106f3e64bb8cf6d00860	{oVE0q5kzMY8vNz8IJITW-uKnVYS6Ca3mbzpLPP7-_NQ}	t	{}	2027-01-02 13:06:27.338686+00	2027-01-02 13:16:27.331+00	\N	\N	\N	\N	\N	\N	\N	[["user:ada"]]	1	f	{JSstksUP_F5SEv-b4s_I6dfoOGhT0BkoEd5D1mxmJ9Q}	{lease/waiter}	\N	\N	\N
\.
COPY public.audit (id, namespace_uid, "time", record) FROM stdin;
c3242327-6c20-4850-8cb5-04f6e24aa948	00000000-0000-4000-8000-000000000001	2027-01-02 13:06:27.436002+00	{"host": "api.shop.test", "user": "ada", "event": "egress_allow"}
\.
COPY public.continuity (only_row) FROM stdin;
t
\.
COPY public.counts (namespace_uid, key, version, sandbox, buckets, leases, marks, expires_at) FROM stdin;
00000000-0000-4000-8000-000000000001	refunds	1308ba11-de54-4984-9447-f3e570e96032	\N	[[4000000000000, 3]]	{}	[]	2096-10-02 07:06:40+00
\.
COPY public.encryption_key (only_row, id, retiring, digest_key) FROM stdin;
t	e2f4151fb47131d2	{}	\\xe2f4151fb47131d270a25581d29061b471825185853f353eb7a50b080430808f6f0f777858eaa01947f523cfba8879e20d7ae35237cd5e803b81364c775a6e0e7210cf47160d05134406beaa2aba1e032301
\.
COPY public.grants (id, namespace_uid, session, session_key, user_name, target, actions, scopes, approval_id, granted_by, created_at, expires_at, covers) FROM stdin;
4370a674-66c4-4f4f-9c8a-16aaa83d7cc6	00000000-0000-4000-8000-000000000001	run	ae5077c8-f1a3-4546-a0df-777dd2011a29	ada	ExternalApp/shop	{approved}	{15vEBC_eAelUPnKzlIcJlZMl_epjA-e0cy_dXcJIQtM}	a92cbd68-6cb3-4801-9b7e-7e84406f0dd4	ada	2027-01-02 13:06:27.301127+00	2027-01-02 21:06:27.301127+00	[{"action": "approved", "resources": []}]
\.
COPY public.inject_entries (owner, namespace_uid, sandbox, entries, revision, missing_since, erased_under) FROM stdin;
["00000000-0000-4000-8000-000000000001","agent","ada"]	00000000-0000-4000-8000-000000000001	agent	\\xe2f4151fb47131d2698025fce7fecd56b770023de259935e6e1ed813795e5bbaf8fcd79358bae20213e81f6f8ace1a3eb6873f026c0e27188409453be5f6d27a9bbaf6a104dcf04a01f2a65ecf1bdcbefb5aaeccd2f04a56233349dafab742f1880657e39790e00c2f6c9b613645154ad6d68ef573712432f76ff73f4cab6d	2	\N	{}
\.
COPY public.key_holders (process, wanted, writing, seen_at) FROM stdin;
process	e2f4151fb47131d2	e2f4151fb47131d2	2027-01-02 13:06:27.434096+00
\.
COPY public.kysely_migration (name, "timestamp") FROM stdin;
001-encryption-key	2027-01-02T13:06:27.078Z
002-replicas	2027-01-02T13:06:27.080Z
003-sessions	2027-01-02T13:06:27.083Z
004-approvals	2027-01-02T13:06:27.095Z
005-grants	2027-01-02T13:06:27.098Z
006-inject-entries	2027-01-02T13:06:27.110Z
007-audit	2027-01-02T13:06:27.118Z
010-console	2027-01-02T13:06:27.133Z
020-key-rotation	2027-01-02T13:06:27.138Z
021-user-credentials	2027-01-02T13:06:27.149Z
022-seeded-apps	2027-01-02T13:06:27.152Z
030-mcp	2027-01-02T13:06:27.159Z
040-notifications	2027-01-02T13:06:27.173Z
041-tallies	2027-01-02T13:06:27.180Z
050-wanted-scopes	2027-01-02T13:06:27.181Z
060-restore	2027-01-02T13:06:27.192Z
070-narrow-grants	2027-01-02T13:06:27.193Z
071-outcomes	2027-01-02T13:06:27.202Z
075-ended-connections	2027-01-02T13:06:27.203Z
080-rewinds	2027-01-02T13:06:27.208Z
081-erased-under	2027-01-02T13:06:27.211Z
090-counts	2027-01-02T13:06:27.214Z
\.
COPY public.mcp_continuations (id, key, questions, approval_id, expires_at) FROM stdin;
1	key	{q}	a92cbd68-6cb3-4801-9b7e-7e84406f0dd4	2027-01-02 13:06:27.439668+00
\.
COPY public.mcp_replies (id, stream, sandbox_uid, replies, expires_at) FROM stdin;
1	stream	6fc33197-78a6-450a-875f-414e7ef493fb	\\xe2f4151fb47131d2eb7dd62e58c51cb6fbb58ad41000d8a6f3c3a0ff6ea7523047017e4f7b22cd0351cb983773	2027-01-02 13:07:27.386766+00
\.
COPY public.namespaces (uid, name, installation, first_uid, missing_since, checked_at) FROM stdin;
00000000-0000-4000-8000-000000000001	team-a	first-cluster	\N	\N	2027-01-02 13:06:27.228821+00
\.
COPY public.notifications (id, channel, approval_id, type, attempts, created_at, due_at, outcome) FROM stdin;
9e144f54-5612-4938-ae4e-91b98cb21c40	00000000-0000-4000-8000-000000000001/slack/team	aad2d13c-edb4-445a-8747-8efe74396ca4	approval.requested	0	2027-01-02 13:06:27.368253+00	2027-01-02 13:06:27.368253+00	\N
\.
COPY public.oauth_attempts (id, namespace_uid, user_name, target, attempt, used, expires_at) FROM stdin;
HPH_phpz85QEUZGuo9NRsASzA0UVMBF1kPXXKgw7zWY	00000000-0000-4000-8000-000000000001	ada	ExternalApp/shop	\\xe2f4151fb47131d295b4e5ed55f41dac105f62491f26c5ca0de1df77977c1457f74b6dfaa074acd00274d5862a5802595f3f5f1b9ba44a0b23c7b9c107036683ef1c304fe3895d01fc75a63a88bb9b93f362fde0068d36611b9bd9a700c35ace409be833117b7a507eba5dacd9b2b229b01ec376547cee379bc3518822eae9881dceb941267ee53f1e64c171173675b86a5bf3823b7b580b3146210f0231acdd871880e41f746997c8f63359c2bbf716fe8f74ac347539984e2462e4c406a6d58f3ddd0b5454bd284dff319823c33c9df49f27e3530bacf39f78952a893509d91d8b3798f08a69e0a31bc8e7ccf271a657b80559c15660bd9dde5a6bfb74d22db2774c28	f	2027-01-02 13:16:27.391288+00
\.
COPY public.oauth_clients (id, namespace_uid, client, expires_at) FROM stdin;
cI8yoFUW6FTZNlaLSgKhn6ePiH2hr-s_UY0Zys6bR0s	00000000-0000-4000-8000-000000000001	\\xe2f4151fb47131d2b7b55c65f62bb0a7f06b8aee5d4cae10c79df502cc96f39f8a91ba9f10478d08899c7ea1cacd03e30a3e8d64c07380bad9	\N
\.
COPY public.replicas (name, serving, seen_at, revision) FROM stdin;
dataplane-0	{"team-a": "digest"}	2027-01-02 13:06:27.432286+00	0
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
00000000-0000-4000-8000-000000000001	run	ae5077c8-f1a3-4546-a0df-777dd2011a29	ada	{ExternalApp/crm}	\N
\.
COPY public.sightings (id, pod_uids, identity, seen_by, asked_at) FROM stdin;
7627065e-64cc-483c-9dd3-5d4db1c79267	{pod}	identity	{}	2027-01-02 13:06:27.439065+00
\.
COPY public.sign_ins (digest, kind, namespace_uid, user_name, identity, expires_at) FROM stdin;
RRyDSnpiUmU6A0_jgSn_7mZXJVHr49UahYJXXxQVYKw	link	00000000-0000-4000-8000-000000000001	ada	\\xe2f4151fb47131d2c6b47c397aad38064a6844939309ebd1b406d869666b1c0a60f06a7cb36d2757bdcdf5e28fde944c3560aee6c854868fb136dfa528cc6a22b93e798c88fc27b2adb4a625ff2be136cbb10f7e0bd117bc6fb5748e182c9f2c39d0c15832296dab64019dafdadccd39e2593cb89605e0415a6563d171882b63aedc7a60da2fb99a03f2	2027-01-02 13:21:27.382247+00
\.
COPY public.tallies (namespace_uid, scope, name, allowed, spliced, approved, granted, rejected, expired, denied, first_at, last_at) FROM stdin;
00000000-0000-4000-8000-000000000001	ExternalApp/shop	refund	0	0	0	0	0	0	3	2027-01-02 13:06:27.427+00	2027-01-02 13:06:27.427+00
\.
COPY public.usage (namespace_uid, name, user_name, sandbox, host, used_at) FROM stdin;
00000000-0000-4000-8000-000000000001	app:shop	ada	agent	api.shop.test	2027-01-02 13:06:27.437178+00
\.
COPY public.user_credentials (owner, namespace_uid, user_name, target, credential, revision, connection_revision, changed_at, lease, lease_until, wanted_scopes, ended_because, erased_under) FROM stdin;
["00000000-0000-4000-8000-000000000001","ada","ExternalApp","shop"]	00000000-0000-4000-8000-000000000001	ada	ExternalApp/shop	\\xe2f4151fb47131d2e89551a9a0aff8c48f02e8230528fb2606065540de2ae24fb9b5654edd6269614e5f0756133460d8dd3401f88fd888bf5b81180b2ff134659aed641e67df15fe72b85f0e1d0d180e33a8908dbb033f10336370ed6cdbe54190524e796594af5c	1	1	2027-01-02 13:06:27.230064+00	\N	\N	{}	\N	{}
\.
COPY public.waiter_leases (id, expires_at) FROM stdin;
lease	2027-01-02 13:06:57.251643+00
\.
COPY public.witnesses (process, beat, seen_at) FROM stdin;
91c0cf64-b0cc-401e-98be-cb3693b30cef	1	2027-01-02 13:06:27.437831+00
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
