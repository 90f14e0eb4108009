BEGIN TRANSACTION;
CREATE TABLE evidence (
        hypothesisId TEXT NOT NULL REFERENCES hypotheses, status TEXT NOT NULL, text TEXT NOT NULL,
        executionIds TEXT NOT NULL, createdAt TEXT NOT NULL
    );
INSERT INTO "evidence" VALUES('hyp_b79780e89e47','confirmed','It is off','["exec_079907b2c0ee"]','2026-12-25T09:24:54.998Z');
CREATE TABLE executions (
        id TEXT PRIMARY KEY, sessionId TEXT REFERENCES sessions, label TEXT, kind TEXT NOT NULL, what TEXT,
        status TEXT NOT NULL, exitCode INTEGER, note TEXT, owner TEXT, logCount INTEGER NOT NULL DEFAULT 0,
        createdAt TEXT NOT NULL, endedAt TEXT
    );
INSERT INTO "executions" VALUES('exec_079907b2c0ee','sess_815da2d5fcc8','first','manual',NULL,'failed',NULL,NULL,NULL,1,'2026-12-25T09:24:54.998Z',NULL);
CREATE TABLE hypotheses (
        id TEXT PRIMARY KEY, sessionId TEXT NOT NULL REFERENCES sessions, statement TEXT NOT NULL,
        prediction TEXT, status TEXT NOT NULL, createdAt TEXT NOT NULL
    );
INSERT INTO "hypotheses" VALUES('hyp_b79780e89e47','sess_815da2d5fcc8','Errors are off','errors is off','confirmed','2026-12-25T09:24:54.997Z');
CREATE TABLE logs (
        id INTEGER PRIMARY KEY, execution TEXT NOT NULL, atMs INTEGER NOT NULL, origin TEXT NOT NULL,
        level TEXT NOT NULL, message TEXT NOT NULL, data TEXT, source TEXT, hypothesisId TEXT
    );
INSERT INTO "logs" VALUES(1,'exec_079907b2c0ee',1804154400000,'probe','info','settings','{"errors":"off"}','loop.py:9','hyp_b79780e89e47');
CREATE TABLE sessions (
        id TEXT PRIMARY KEY, title TEXT NOT NULL, description TEXT, status TEXT NOT NULL,
        rootCause TEXT, fix TEXT, createdAt TEXT NOT NULL, resolvedAt TEXT
    );
INSERT INTO "sessions" VALUES('sess_815da2d5fcc8','A cause is not shown','Now and then','resolved','A setting','Set it','2026-12-25T09:24:54.997Z',NULL);
CREATE INDEX logs_of_execution ON logs (execution);
CREATE INDEX logs_by_level ON logs (execution, level);
CREATE INDEX logs_by_origin ON logs (execution, origin);
CREATE INDEX logs_by_hypothesis ON logs (execution, hypothesisId) WHERE hypothesisId IS NOT NULL;
COMMIT;
PRAGMA user_version = 1;
