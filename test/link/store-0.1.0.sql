-- A dump of the store that Link 0.1.0 wrote while it could not reach a server.
BEGIN TRANSACTION;
CREATE TABLE attempts (seq integer primary key, call_id text not null, attempt integer not null,
    acknowledged integer not null default 0, unique (call_id, attempt));
CREATE TABLE cursors (capability text not null, url text not null, cursor text not null,
    primary key (capability, url));
CREATE TABLE dispatches (seq integer primary key autoincrement, request_id text not null unique, hash text not null,
    capability text, state text not null, accepted_at integer not null, expires_at integer, sent_at integer,
    ended_at integer, cancelling integer not null default 0, call_id text, error text);
INSERT INTO "dispatches" VALUES(1,'old-waiting','AnZTs6p_Xm6TJGWbqzE7MFciGK-HRNOSeaSAkN7jbug','note','waiting',1798735612891,NULL,NULL,NULL,0,NULL,'{"reason":"unreachable","message":"Link has no contact with Reach at http://127.0.0.1:49967: connect ECONNREFUSED 127.0.0.1:49967."}');
INSERT INTO "dispatches" VALUES(2,'old-cancelled','4OgGczfvnh2aU-NCddM6l2dZSuSge6XTPyGO0JhUSTE','note','cancelled',1798735612965,NULL,NULL,1798735613027,0,NULL,NULL);
CREATE TABLE identity (instance_id text not null, callback_key text not null);
INSERT INTO "identity" VALUES('fdf88247-9313-4e26-a97a-f542aad9172c','T5iLOSb6hsmkWExfvx_JJqEBwool3C-jUV07obimdEg');
CREATE TABLE requests (seq integer primary key, bytes integer not null, traceparent text, body text not null);
INSERT INTO "requests" VALUES(1,97,NULL,'{"capability":"note","request_id":"old-waiting","params":{"id":9007199254740993123,"price":1.10}}');
CREATE TABLE results (call_id text not null, attempt integer not null, late integer not null, result text not null,
    primary key (call_id, attempt, late));
CREATE TABLE waiting (dispatches integer not null, bytes integer not null);
INSERT INTO "waiting" VALUES(1,97);
CREATE INDEX dispatches_by_state on dispatches (state, seq);
CREATE TRIGGER request_added after insert on requests
    begin update waiting set dispatches = dispatches + 1, bytes = bytes + new.bytes; end;
CREATE TRIGGER request_removed after delete on requests
    begin update waiting set dispatches = dispatches - 1, bytes = bytes - old.bytes; end;
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('dispatches',2);
COMMIT;
PRAGMA user_version = 1;
